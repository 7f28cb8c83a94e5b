"""NumPy .npz files, for any instrument. Arrays are streamed out of the archive and never unpickled."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from iact_assets.readers.conventions import check_conventions
from iact_assets.readers.limits import check_image_count, check_whole_array, rows_per_batch
from iact_assets.readers.naming import PRIMARY_IDS, stated_primary_id
from iact_assets.readers.plausible import check_camera
from iact_assets.readers.simulations import with_true_field_position
from iact_assets.readers.telescopes import list_telescopes
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.camera import MAX_PIXELS, Camera
from iact_assets.science.columns import EVENT_COLUMNS, UNKNOWN
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import known_type_of

_REQUIRED = ("image", "pix_x", "pix_y", "focal_length")
_POSITIONS = ("tel_pos_x", "tel_pos_y", "tel_pos_z")
_PER_IMAGE = (*EVENT_COLUMNS, *_POSITIONS)
_OPTIONAL = ("peak_time", *_PER_IMAGE)
_LARGEST_UNCHECKED_BYTES = 2**30
_MAX_COMPRESSION = 500


class _Array:
    """One member of the archive, read from the front."""

    def __init__(self, name: str, member: zipfile.ZipInfo, stream: IO[bytes]) -> None:
        self.name, self._stream, self._position = name, stream, 0
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, column_major, self._dtype = read_header(stream)
        if self._dtype.kind not in "iuf":
            raise ValueError(f"`{name}` holds {self._dtype} values; save plain numbers, since pickles are never loaded")
        self.size = math.prod(self.shape)
        n_bytes = self.size * self._dtype.itemsize
        if n_bytes != member.file_size - stream.tell():
            raise ValueError(f"`{name}` declares the shape {self.shape}, but holds {member.file_size:,} bytes")
        if n_bytes > max(_LARGEST_UNCHECKED_BYTES, _MAX_COMPRESSION * member.compress_size):
            raise ValueError(f"`{name}` unpacks to {n_bytes:,} bytes, over {_MAX_COMPRESSION} times its packed size")
        self._whole: np.ndarray | None = None
        if column_major:
            check_whole_array(n_bytes, f"`{name}`, which is column-major (save np.ascontiguousarray of it),")
            self._whole = self.take(self.size).reshape(self.shape, order="F").ravel()
            self._position = 0

    def take(self, n_values: int) -> np.ndarray:
        """The next values, in row-major order."""
        self._position += n_values
        if self._whole is not None:
            return self._whole[self._position - n_values : self._position]
        return np.frombuffer(self._stream.read(n_values * self._dtype.itemsize), self._dtype, n_values)


def read_events(path: Path, info: FileInfo, particle: str | None) -> Iterator[EventBatch]:
    info.format = "npz"
    with ExitStack() as stack:
        arrays = _open_arrays(path, stack, info)
        camera = _camera(arrays)
        n_images = _check_shapes(arrays, camera)
        for_all = {name: array.take(1) for name, array in arrays.items() if name in _PER_IMAGE and array.size == 1}
        if "true_shower_primary_id" not in arrays:
            # Only a simulation takes its label from a name: observed runs are often filed under "gamma".
            primary_id = (
                stated_primary_id(path, particle) if "true_energy" in arrays else PRIMARY_IDS.get(particle or "")
            )
            if primary_id is not None:
                for_all["true_shower_primary_id"] = np.array([primary_id])
        time_for_all = None
        if "peak_time" in arrays and arrays["peak_time"].shape != arrays["image"].shape:
            time_for_all = arrays.pop("peak_time").take(camera.n_pixels)

        positions_m: dict[int, FloatArray] = {}
        step = rows_per_batch(camera.n_pixels)
        for start in range(0, n_images, step):
            shape = (min(step, n_images - start), camera.n_pixels)
            columns = {name: np.repeat(value, shape[0]) for name, value in for_all.items()}
            columns |= {name: arrays[name].take(shape[0]) for name in (arrays.keys() & _PER_IMAGE) - for_all.keys()}
            columns = with_true_field_position(_checked(columns))
            _take_positions(columns, positions_m)
            charge_pe, peak_time_ns = (
                arrays[name].take(math.prod(shape)).reshape(shape).astype(np.float32) if name in arrays else None
                for name in ("image", "peak_time")
            )
            if time_for_all is not None:
                peak_time_ns = np.tile(time_for_all.astype(np.float32), (shape[0], 1))
            batch = EventBatch(camera, columns or {"event_id": np.full(shape[0], UNKNOWN)}, charge_pe, peak_time_ns)
            if start == 0:
                check_conventions(batch)
            yield batch
        info.telescopes = list_telescopes(positions_m, lambda tel_id: camera)


def _take_positions(columns: Columns, positions_m: dict[int, FloatArray]) -> None:
    """Moves the telescopes' positions from `columns` to `positions_m`, by `tel_id`."""
    given = {name: columns.pop(name) for name in _POSITIONS if name in columns}
    if given and not {"tel_id", *_POSITIONS[:2]} <= {*columns, *given}:
        raise ValueError("telescope positions need `tel_id`, `tel_pos_x` and `tel_pos_y`; `tel_pos_z` is 0 if left out")
    if "tel_id" not in columns:
        return
    tel_ids = columns["tel_id"]
    by_image = np.column_stack([given.get(name, np.full(len(tel_ids), 0 if given else np.nan)) for name in _POSITIONS])
    for tel_id in np.unique(tel_ids[tel_ids != UNKNOWN]).tolist():
        own = by_image[tel_ids == tel_id]
        if not np.allclose(own, positions_m.setdefault(int(tel_id), own[0]), atol=0.01, equal_nan=True):
            raise ValueError(f"telescope {tel_id:g} has more than one position; give each image that of its `tel_id`")


def _open_arrays(path: Path, stack: ExitStack, info: FileInfo) -> dict[str, _Array]:
    if not zipfile.is_zipfile(path):
        raise ValueError("starts as an .npz archive but has no end; it is cut short or damaged")
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if missing := [f"`{name}`" for name in _REQUIRED if name not in members]:
        raise ValueError(
            f"is a zip archive with no array {' or '.join(missing)}; .npz files need {', '.join(_REQUIRED)}"
        )
    if unused := sorted(members.keys() - {*_REQUIRED, *_OPTIONAL}):
        info.note(f"Arrays that were not used: {', '.join(unused)[:200]}.")
    used = {name: members[name] for name in (*_REQUIRED, *_OPTIONAL) if name in members}
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in used.values()):
        raise ValueError("is packed in a way that NumPy does not write; save it with np.savez or np.savez_compressed")
    return {name: _Array(name, member, stack.enter_context(archive.open(member))) for name, member in used.items()}


def _camera(arrays: dict[str, _Array]) -> Camera:
    x, y, focal_length = arrays["pix_x"], arrays["pix_y"], arrays["focal_length"]
    if len(x.shape) != 1 or x.shape != y.shape or x.size > MAX_PIXELS:
        raise ValueError(
            f"`pix_x` has the shape {x.shape} and `pix_y` {y.shape}; give one each for up to {MAX_PIXELS} pixels"
        )
    if focal_length.size != 1:
        raise ValueError(f"`focal_length` has the shape {focal_length.shape}; give one number, in m")
    pix_x, pix_y = (array.take(array.size).astype(np.float64).tobytes() for array in (x, y))
    return _camera_at(pix_x, pix_y, float(focal_length.take(1)[0]))


@lru_cache(maxsize=8)
def _camera_at(pix_x: bytes, pix_y: bytes, focal_length_m: float) -> Camera:
    """A night's files share one camera, and with it the tables of its neighbours."""
    camera = Camera.from_positions("camera", np.frombuffer(pix_x), np.frombuffer(pix_y), focal_length_m)
    check_camera(camera)
    known = known_type_of(camera)
    return replace(camera, name=known.name if known else f"{camera.pixel_shape}{camera.n_pixels}")


def _check_shapes(arrays: dict[str, _Array], camera: Camera) -> int:
    """Returns the number of images."""
    shape = arrays["image"].shape
    if len(shape) != 2:
        raise ValueError(f"`image` has the shape {shape}. Give one row for each image and one column for each pixel.")
    if shape[1] != camera.n_pixels:
        raise ValueError(
            f"`image` has {shape[1]} pixels but `pix_x` has {camera.n_pixels}. Give one position per pixel."
        )
    check_image_count(shape[0], "`image`")
    if "peak_time" in arrays and arrays["peak_time"].shape not in (shape, shape[1:]):
        raise ValueError(f"`peak_time` has the shape {arrays['peak_time'].shape} but `image` has {shape}.")
    for name in arrays.keys() & _PER_IMAGE:
        if arrays[name].size != 1 and arrays[name].shape not in (shape[:1], (shape[0], 1)):
            raise ValueError(
                f"`{name}` has the shape {arrays[name].shape}. Give one value for each of the {shape[0]} images, "
                "or one for all."
            )
    return shape[0]


def _checked(columns: Columns) -> Columns:
    for name, values in columns.items():
        if values.dtype.kind == "f" and name in EVENT_COLUMNS and EVENT_COLUMNS[name].dtype.startswith("int"):
            columns[name] = values = np.where(np.isnan(values), UNKNOWN, values)
            if not (np.isfinite(values) & (values == np.rint(values))).all():
                raise ValueError(f"`{name}` holds values that are not whole numbers")
    return columns
