"""Time stamps in ctapipe's files."""

import numpy as np

from iact_assets.readers.hdf5_tables import Table
from iact_assets.readers.plausible import known_times
from iact_assets.science.arrays import FloatArray

_UNIX_EPOCH_MJD = 40587


def unix_times(table: Table, rows: np.ndarray, column: str) -> FloatArray:
    """UTC, or NaN. Data model 7 has seconds and quarter nanoseconds; earlier ones have a modified Julian date."""
    stored = rows[column]
    if stored.ndim == 2:
        seconds, scale = stored[:, 0] + stored[:, 1] * 0.25e-9, "tai"
    else:
        time_format = table.column_attribute(column, "TIME_FORMAT") or "mjd"
        if time_format not in ("mjd", "unix", "unix_tai"):
            raise ValueError(f"`{column}` of {table.name} has the time format {time_format}; expected mjd or unix")
        seconds = (
            (stored.astype(np.float64) - _UNIX_EPOCH_MJD) * 86400 if time_format == "mjd" else stored.astype(np.float64)
        )
        scale = {"unix": "utc", "unix_tai": "tai"}.get(time_format) or table.column_attribute(column, "TIME_SCALE")
    return known_times(utc_from_tai(seconds) if str(scale).lower() == "tai" else seconds)


def utc_from_tai(unix_tai: FloatArray) -> FloatArray:
    import erfa

    leaps = erfa.leap_seconds.get()
    starts = (sum(erfa.cal2jd(leaps["year"], leaps["month"], 1)[1:]) - _UNIX_EPOCH_MJD) * 86400 + leaps["tai_utc"]
    return unix_tai - leaps["tai_utc"][np.maximum(np.searchsorted(starts, unix_tai, "right") - 1, 0)]
