"""Camera images from an HDF5 table, in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from iact_assets.readers.hdf5_tables import Table
from iact_assets.readers.limits import rows_per_batch
from iact_assets.science.arrays import Columns, FloatArray

ID_COLUMNS = ("obs_id", "event_id", "tel_id")


@dataclass(frozen=True)
class ImageBlock:
    ids: Columns
    charge_pe: FloatArray
    peak_time_ns: FloatArray | None


def is_rounded(table: Table) -> bool:
    return table.dtype[table.require("image")].base.kind in "iu"


def image_blocks(table: Table) -> Iterator[ImageBlock]:
    shape = table.dtype[table.require("image")].shape
    time_column = table.first_of("peak_time", "pulse_time")
    if len(shape) not in (1, 2) or (time_column and table.dtype[time_column].shape != shape):
        raise ValueError(f"{table.name} does not hold one charge and one peak time for each pixel")
    step = rows_per_batch(table.dtype.itemsize // 9)
    for start in range(0, table.n_rows, step):
        rows = table.read(start, start + step)
        yield ImageBlock(
            {name: rows[name].astype(np.int64) for name in ID_COLUMNS if name in table},
            _pixel_values(table, rows, "image"),
            _pixel_values(table, rows, time_column) if time_column else None,
        )


def _pixel_values(table: Table, rows: np.ndarray, column: str) -> FloatArray:
    """Float32. Of two gains, which only calibration runs keep, the high one."""
    stored = rows[column] if rows[column].ndim == 2 else rows[column][:, 0]
    values = stored.astype(np.float32, order="C")
    if stored.dtype.kind in "iu" and (scale := table.column_attribute(column, "TRANSFORM_SCALE")):
        values -= np.float32(table.column_attribute(column, "TRANSFORM_OFFSET") or 0)
        values /= np.float32(scale)
        low, high = np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max
        markers = (high - 2, high - 1, high) if low == 0 else (low, low + 1, high)
        for marker, meaning in zip(markers, (-np.inf, np.nan, np.inf), strict=True):
            values[stored == marker] = meaning
    return values
