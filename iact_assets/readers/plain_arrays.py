"""NumPy .npz files, for any instrument. Arrays are streamed out of the archive and never unpickled."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from iact_assets.readers.limits import check_image_count, check_whole_array, rows_per_batch
from iact_assets.readers.naming import PRIMARY_IDS, stated_primary_id
from iact_assets.science.arrays import Columns
from iact_assets.science.camera import MAX_PIXELS, Camera
from iact_assets.science.columns import EVENT_COLUMNS, UNKNOWN
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import known_type_of

_REQUIRED = ("image", "pix_x", "pix_y", "focal_length")
_OPTIONAL = ("peak_time", *EVENT_COLUMNS)
_LARGEST_UNCHECKED_BYTES = 2**30
_MAX_COMPRESSION = 500
_MAX_REACH_DEG = 45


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
        for_all = {name: array.take(1) for name, array in arrays.items() if name in EVENT_COLUMNS and array.size == 1}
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

        step = rows_per_batch(camera.n_pixels)
        for start in range(0, n_images, step):
            shape = (min(step, n_images - start), camera.n_pixels)
            columns = {name: np.repeat(value, shape[0]) for name, value in for_all.items()}
            columns |= {name: arrays[name].take(shape[0]) for name in arrays.keys() & EVENT_COLUMNS - for_all.keys()}
            charge_pe, peak_time_ns = (
                arrays[name].take(math.prod(shape)).reshape(shape).astype(np.float32) if name in arrays else None
                for name in ("image", "peak_time")
            )
            if time_for_all is not None:
                peak_time_ns = np.tile(time_for_all.astype(np.float32), (shape[0], 1))
            yield EventBatch(
                camera, _checked(columns) or {"event_id": np.full(shape[0], UNKNOWN)}, charge_pe, peak_time_ns
            )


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
    camera = Camera.from_positions("camera", x.take(x.size), y.take(y.size), float(focal_length.take(1)[0]))
    if (reach_deg := np.hypot(camera.fov_lon_deg, camera.fov_lat_deg).max()) > _MAX_REACH_DEG:
        raise ValueError(
            f"its pixels reach {reach_deg:.0f} deg off axis; give `pix_x`, `pix_y` and `focal_length` in m"
        )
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
    for name in arrays.keys() & EVENT_COLUMNS:
        if arrays[name].size != 1 and arrays[name].shape not in (shape[:1], (shape[0], 1)):
            raise ValueError(
                f"`{name}` has the shape {arrays[name].shape}. Give one value for each of the {shape[0]} images, "
                "or one for all."
            )
    return shape[0]


def _checked(columns: Columns) -> Columns:
    for name, values in columns.items():
        if values.dtype.kind == "f" and EVENT_COLUMNS[name].dtype.startswith("int"):
            columns[name] = values = np.where(np.isnan(values), UNKNOWN, values)
            if not (np.isfinite(values) & (values == np.rint(values))).all():
                raise ValueError(f"`{name}` holds values that are not whole numbers")
    return columns
