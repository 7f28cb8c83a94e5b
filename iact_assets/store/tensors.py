"""Training images as flat arrays on disk, memory-mapped so that they may be larger than memory."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from iact_assets.science.camera import Camera
from iact_assets.science.columns import EVENT_COLUMNS, IDENTITY_COLUMNS, PARAMETER_COLUMNS
from iact_assets.science.events import complete_columns
from iact_assets.science.images import PIXEL_ARRAYS, ImageSet, SparseImages

_DECLARED = IDENTITY_COLUMNS | EVENT_COLUMNS | PARAMETER_COLUMNS
_COLUMNS = {name: column.dtype for name, column in _DECLARED.items()}
_ARRAYS = {"offsets": "int64", **PIXEL_ARRAYS, **_COLUMNS}


def write_tensors(folder: Path, image_sets: Iterable[ImageSet]) -> None:
    with ExitStack() as closing:
        streams = {name: closing.enter_context((folder / f"{name}.bin").open("wb")) for name in _ARRAYS}
        streams["offsets"].write(np.zeros(1, np.int64).data)
        n_pixels = 0
        for image_set in image_sets:
            images = image_set.images
            pixels = {name: getattr(images, name) for name in PIXEL_ARRAYS}
            arrays = {"offsets": images.offsets[1:] + n_pixels, **pixels, **image_set.columns}
            for name, dtype in _ARRAYS.items():
                streams[name].write(np.ascontiguousarray(arrays[name], dtype).data)
            n_pixels += len(images.pixel)


def open_tensors(folder: Path, camera: Camera) -> ImageSet:
    added = {name for name in _COLUMNS if not (folder / f"{name}.bin").exists()}  # by a release after its own
    arrays = {name: _mapped(folder / f"{name}.bin", dtype) for name, dtype in _ARRAYS.items() if name not in added}
    images = SparseImages(arrays.pop("offsets"), *(arrays.pop(name) for name in PIXEL_ARRAYS))
    return ImageSet(camera, images, complete_columns(arrays, _DECLARED))


def _mapped(path: Path, dtype: str) -> NDArray[Any]:
    return np.asarray(np.memmap(path, dtype, mode="r")) if path.stat().st_size else np.empty(0, dtype)
