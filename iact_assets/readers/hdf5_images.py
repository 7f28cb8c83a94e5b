"""Camera images from an HDF5 table, in blocks that are unpacked ahead on other threads."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np

from iact_assets.readers.hdf5_chunks import pieces
from iact_assets.readers.hdf5_tables import Table
from iact_assets.readers.limits import rows_per_batch
from iact_assets.science.arrays import Columns, FloatArray

ID_COLUMNS = ("obs_id", "event_id", "tel_id")
_MOST_THREADS = 6


@dataclass(frozen=True)
class ImageBlock:
    ids: Columns
    charge_pe: FloatArray
    peak_time_ns: FloatArray | None


def is_rounded(table: Table) -> bool:
    return table.dtype[table.require("image")].base.kind in "iu"


def image_blocks(table: Table) -> Iterator[ImageBlock]:
    """Uses as many threads as the numba kernels do, up to 6."""
    shape = table.dtype[table.require("image")].shape
    time_column = table.first_of("peak_time", "pulse_time")
    if len(shape) not in (1, 2) or (time_column and table.dtype[time_column].shape != shape):
        raise ValueError(f"{table.name} does not hold one charge and one peak time for each pixel")
    step = rows_per_batch(max(shape[-1], table.dtype.itemsize // 16))
    if table.dataset.chunks and table.dataset.chunks[0] < step:
        step -= step % table.dataset.chunks[0]
    n_threads = min(numba.get_num_threads(), _MOST_THREADS)
    ahead: deque[Future[ImageBlock]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for start in range(0, table.n_rows, step):
            ahead.append(pool.submit(_read_block, table, start, min(start + step, table.n_rows), time_column))
            if len(ahead) > n_threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def _read_block(table: Table, start: int, stop: int, time_column: str | None) -> ImageBlock:
    ids: Columns = {name: np.empty(stop - start, np.int64) for name in ID_COLUMNS if name in table}
    shape = (stop - start, table.dtype["image"].shape[-1])
    pixels: Columns = {name: np.empty(shape, np.float32) for name in ("image", time_column) if name}
    done = 0
    for rows in pieces(table, start, stop):
        for name, values in ids.items():
            values[done : done + len(rows)] = rows[name]
        for name, values in pixels.items():
            _decode(table, name, rows[name], values[done : done + len(rows)])
        done += len(rows)
    return ImageBlock(ids, pixels["image"], pixels.get(time_column or ""))


def _decode(table: Table, column: str, stored: np.ndarray, out: FloatArray) -> None:
    """Of two gains, which only calibration runs keep, the high one. Fixed-point values reserve three markers."""
    stored = stored if stored.ndim == 2 else stored[:, 0]
    out[:] = stored
    if stored.dtype.kind not in "iu" or not (scale := table.column_attribute(column, "TRANSFORM_SCALE")):
        return
    low, high = np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max
    markers = (high - 2, high - 1, high) if low == 0 else (low, low + 1, high)
    may_have_markers = out.max() >= np.float32(high - 2) or (low < 0 and out.min() <= np.float32(low + 1))
    if offset := table.column_attribute(column, "TRANSFORM_OFFSET"):
        out -= np.float32(offset)
    out /= np.float32(scale)
    if may_have_markers:
        for marker, meaning in zip(markers, (-np.inf, np.nan, np.inf), strict=True):
            out[stored == marker] = meaning
