"""TAIGA's Monte Carlo text files: for each image a header of 11 numbers, then one line of 5 for each pixel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from iact_assets.readers.conventions import check_conventions
from iact_assets.readers.limits import rows_per_batch
from iact_assets.readers.naming import stated_primary_id
from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.camera import MAX_PIXELS, SAME_POSITION_M, Camera
from iact_assets.science.directions import to_telescope_frame
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import taiga_595_camera, taiga_camera

_HEADER_FIELDS, _PIXEL_FIELDS = 11, 5
_COUNT_FIELD = {"cleaned": 3, "uncleaned": 2}
_MAX_LINE_CHARACTERS = 1000
_FEWEST_PIXELS, _LEAST_PITCH_M = 400, 0.025
_PIXEL_LINES_PER_BLOCK = 200_000


@dataclass(frozen=True)
class _Block:
    """Whole images. `image` is each pixel line's row in `headers`."""

    headers: FloatArray
    header_lines: IntArray
    pixels: FloatArray
    pixel_lines: IntArray
    image: IntArray

    @property
    def positions_m(self) -> FloatArray:
        return self.pixels[:, 2:4] / 100


def read_events(path: Path, info: FileInfo, particle: str | None) -> Iterator[EventBatch]:
    """Two passes: the first checks the whole file, and finds its layout and camera."""
    layout, camera = _survey(path, info)
    info.format = f"TAIGA text, {layout}"
    primary_id = stated_primary_id(path, particle)
    if primary_id is None:
        info.note("Nothing names the particle, so these images have no class label.")
    tree = KDTree(camera.positions_m)
    for number, block in enumerate(_blocks(path)):
        columns = (_cleaned_columns if layout == "cleaned" else _uncleaned_columns)(block.headers, camera)
        if primary_id is not None:
            columns["true_shower_primary_id"] = np.full(len(block.headers), primary_id)
        cells = block.image * camera.n_pixels + tree.query(block.positions_m)[1]
        _refuse_first(np.bincount(cells)[cells] > 1, block.pixel_lines, "this pixel is listed twice in its image")
        charge_pe = np.zeros((len(block.headers), camera.n_pixels), np.float32)
        charge_pe.ravel()[cells] = block.pixels[:, 4]
        batch = EventBatch(camera, columns, charge_pe, already_cleaned=layout == "cleaned")
        if number == 0:
            check_conventions(batch)
        yield batch


def _cleaned_columns(headers: FloatArray, camera: Camera) -> Columns:
    number, shower, _, _, energy_tev, source_x_cm, source_y_cm, core_x_m, core_y_m = headers.T[:9]
    return {
        "event_id": number.astype(np.int64),
        "shower_id": shower.astype(np.int64),
        "true_energy": energy_tev,
        "true_fov_lon": source_y_cm / 100 * camera.deg_per_m,
        "true_fov_lat": source_x_cm / 100 * camera.deg_per_m,
        "true_core_x": core_x_m,
        "true_core_y": core_y_m,
    }


def _uncleaned_columns(headers: FloatArray, camera: Camera) -> Columns:
    shower, reuse, _, energy_tev, core_x_m, core_y_m = headers.T[:6]
    tel_zenith, tel_azimuth, zenith, azimuth = np.degrees(headers.T[6:10])
    # TAIGA's camera x follows its azimuth and y the altitude, the other way round from ctapipe's.
    # The images stay as they are, so a horizontal direction cannot be had from them and no azimuth is given.
    along_x, along_y = to_telescope_frame(90 - zenith, azimuth, 90 - tel_zenith, tel_azimuth)
    return {
        "event_id": (100 * shower + reuse).astype(np.int64),
        "shower_id": shower.astype(np.int64),
        "true_energy": energy_tev,
        "pointing_alt": 90 - tel_zenith,
        "true_fov_lon": along_y,
        "true_fov_lat": along_x,
        "true_core_x": core_x_m,
        "true_core_y": core_y_m,
    }


def _survey(path: Path, info: FileInfo) -> tuple[str, Camera]:
    layouts, positions_m = list(_COUNT_FIELD), np.empty(0, np.complex128)
    for block in _blocks(path):
        counts = np.bincount(block.image, minlength=len(block.headers))
        misfits = {layout: np.flatnonzero(block.headers[:, _COUNT_FIELD[layout]] != counts) for layout in layouts}
        layouts = [layout for layout in layouts if not len(misfits[layout])]
        if not layouts:
            row, layout = max((rows[0], layout) for layout, rows in misfits.items())
            raise ValueError(
                f"line {block.header_lines[row]}: the header announces {block.headers[row, _COUNT_FIELD[layout]]:g} "
                f"pixels, but {counts[row]} follow; the file is cut short or damaged"
            )
        ids = block.headers[:, :3]
        _refuse_first(
            np.any((ids != np.rint(ids)) | (ids < 0) | (ids > 2**53 / 100), axis=1),
            block.header_lines,
            "a header starts with three whole numbers",
        )
        _refuse_first(~np.isfinite(block.positions_m).all(axis=1), block.pixel_lines, "the position is not finite")
        positions_m = np.union1d(positions_m, block.positions_m.round(5) @ np.array([1, 1j]))
        if len(positions_m) > MAX_PIXELS:
            raise ValueError(f"lists more than {MAX_PIXELS} different pixel positions")
    if not len(positions_m):
        raise ValueError("is text with no images in it")
    if len(layouts) > 1:
        raise ValueError("its headers fit both the cleaned and the uncleaned TAIGA layout; more images would settle it")
    return layouts[0], _camera_with(np.column_stack([positions_m.real, positions_m.imag]), info)


def _camera_with(positions_m: FloatArray, info: FileInfo) -> Camera:
    """Only lit pixels are listed, so a known camera supplies the rest wherever one fits."""
    for known in (taiga_camera(), taiga_595_camera()):
        is_unknown = KDTree(known.positions_m).query(positions_m)[0] > SAME_POSITION_M
        if not is_unknown.any():
            return known
    if len(positions_m) < _FEWEST_PIXELS or KDTree(positions_m).query(positions_m, k=2)[0][:, 1].min() < _LEAST_PITCH_M:
        x_cm, y_cm = 100 * positions_m[is_unknown][0]
        raise ValueError(
            f"the pixel at ({x_cm:g}, {y_cm:g}) cm fits no known TAIGA camera, and those listed do not make one. "
            "Give images from other cameras as .npz, with all their pixel positions"
        )
    info.note(
        f"The pixels fit no known TAIGA camera; the camera is taken to be the {len(positions_m)} that are listed."
    )
    return Camera.from_positions(
        f"TAIGA-{len(positions_m)}", positions_m[:, 0], positions_m[:, 1], known.equivalent_focal_length_m
    )


def _blocks(path: Path) -> Iterator[_Block]:
    headers: dict[int, str] = {}
    pixels: dict[int, str] = {}
    most_images = rows_per_batch(taiga_camera().n_pixels)
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        for number, line in enumerate(iter(partial(stream.readline, _MAX_LINE_CHARACTERS), ""), start=1):
            if len(line) == _MAX_LINE_CHARACTERS:
                raise ValueError(f"is not TAIGA text: line {number} is over {_MAX_LINE_CHARACTERS} characters long")
            n_fields = len(line.partition("#")[0].split())
            if n_fields == _PIXEL_FIELDS and headers and len(pixels) < _PIXEL_LINES_PER_BLOCK + MAX_PIXELS:
                pixels[number] = line
            elif n_fields == _HEADER_FIELDS:
                if len(headers) == most_images or len(pixels) >= _PIXEL_LINES_PER_BLOCK:
                    yield _parse(headers, pixels)
                    headers, pixels = {}, {}
                headers[number] = line
            elif n_fields and headers and not line.endswith("\n"):
                raise ValueError(f"is cut short in line {number}")
            elif n_fields:
                raise ValueError(
                    f"is text, but line {number} ({line.strip()[:40]!r}) is not TAIGA's: each image is a header of "
                    f"{_HEADER_FIELDS} numbers and then its pixels, {_PIXEL_FIELDS} numbers each, separated by blanks"
                )
    if headers:
        yield _parse(headers, pixels)


def _parse(headers: dict[int, str], pixels: dict[int, str]) -> _Block:
    header_lines, pixel_lines = (np.fromiter(lines, np.int64, len(lines)) for lines in (headers, pixels))
    image = np.searchsorted(header_lines, pixel_lines) - 1
    return _Block(_numbers(headers, _HEADER_FIELDS), header_lines, _numbers(pixels, _PIXEL_FIELDS), pixel_lines, image)


def _numbers(lines: dict[int, str], n_fields: int) -> FloatArray:
    try:
        return np.loadtxt(lines.values(), ndmin=2) if lines else np.empty((0, n_fields))
    except ValueError:
        for number, line in lines.items():
            try:
                np.loadtxt([line])
            except ValueError:
                raise ValueError(
                    f"line {number} ({line.strip()[:60]!r}) holds something other than numbers such as 12.5 or 1e-3"
                ) from None
        raise


def _refuse_first(is_bad: np.ndarray | np.bool_, line_numbers: IntArray, cause: str) -> None:
    if is_bad.any():
        raise ValueError(f"line {line_numbers[np.argmax(is_bad)]}: {cause}")
