"""Trigger times and telescope pointing in ctapipe's files."""

from functools import cache

import h5py
import numpy as np

from iact_assets.readers.hdf5_tables import Table, find_table
from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.file_facts import FileInfo

_UNIX_EPOCH_MJD = 40587
_MAX_TRACK_POINTS = 200_000
_ROWS_PER_READ = 100_000
_ALTAZ_FRAME = 0


def unix_times(table: Table, rows: np.ndarray, column: str) -> FloatArray:
    """UTC. Data model 7 has seconds and quarter nanoseconds; earlier ones have a modified Julian date."""
    stored = rows[column]
    if stored.ndim == 2:
        seconds, scale = np.where(stored[:, 0] > 0, stored[:, 0] + stored[:, 1] * 0.25e-9, np.nan), "tai"
    else:
        time_format = table.column_attribute(column, "TIME_FORMAT") or "mjd"
        if time_format not in ("mjd", "unix", "unix_tai"):
            raise ValueError(f"`{column}` of {table.name} has the time format {time_format}; expected mjd or unix")
        seconds = (
            (stored.astype(np.float64) - _UNIX_EPOCH_MJD) * 86400 if time_format == "mjd" else stored.astype(np.float64)
        )
        scale = {"unix": "utc", "unix_tai": "tai"}.get(time_format) or table.column_attribute(column, "TIME_SCALE")
    return utc_from_tai(seconds) if str(scale).lower() == "tai" else seconds


def utc_from_tai(unix_tai: FloatArray) -> FloatArray:
    import erfa

    leaps = erfa.leap_seconds.get()
    starts = (sum(erfa.cal2jd(leaps["year"], leaps["month"], 1)[1:]) - _UNIX_EPOCH_MJD) * 86400 + leaps["tai_utc"]
    return unix_tai - leaps["tai_utc"][np.maximum(np.searchsorted(starts, unix_tai, "right") - 1, 0)]


class Pointing:
    """From the first that the file has: a fixed direction for each run, a track in time, the observation block."""

    def __init__(self, file: h5py.File, info: FileInfo, is_simulation: bool) -> None:
        self._file, self._info, self._is_simulation = file, info, is_simulation
        self._fixed, self._track = cache(self._read_fixed), cache(self._read_track)

    def columns(self, ids: Columns, times: FloatArray) -> Columns:
        alt_az = np.full((2, len(times)), np.nan)
        for tel_id in np.unique(ids["tel_id"]).tolist():
            rows = ids["tel_id"] == tel_id
            alt_az[:, rows] = self._of_telescope(tel_id, ids["obs_id"][rows], times[rows])
        if np.isnan(alt_az).any():
            self._info.note("The pointing of some or all events is not recorded.")
        return {"pointing_alt": alt_az[0], "pointing_az": alt_az[1]}

    def _of_telescope(self, tel_id: int, obs_ids: IntArray, times: FloatArray) -> FloatArray:
        by_run = self._fixed(f"configuration/telescope/pointing/tel_{tel_id:03d}")
        if not by_run and (track := self._track(tel_id)) is not None:
            if self._is_simulation or track.shape[1] == 1:
                # A simulation's pointing does not move: it has a row for each change.
                return track[1:, np.maximum(np.searchsorted(track[0], times + 1e-3, "right") - 1, 0)]
            alt, az = np.interp(times, track[0], track[1]), np.interp(times, track[0], track[2])
            return np.array([alt, az % 360])
        by_run = by_run or self._fixed("configuration/observation/observation_block")
        runs, run_of_row = np.unique(obs_ids, return_inverse=True)
        return np.array([by_run.get(run, (np.nan, np.nan)) for run in runs.tolist()])[run_of_row].T

    def _read_fixed(self, path: str) -> dict[int, tuple[float, float]]:
        if (table := find_table(self._file, path)) is None:
            return {}
        rows = table.read()
        if "subarray_pointing_frame" in table:
            rows = rows[rows["subarray_pointing_frame"] == _ALTAZ_FRAME]
        return dict(zip(rows[table.require("obs_id")].tolist(), zip(*_alt_az(table, rows), strict=True), strict=True))

    def _read_track(self, tel_id: int) -> FloatArray | None:
        """Rows of time, altitude and azimuth, in order of time. Very long tracks are thinned."""
        paths = [f"{level}/monitoring/telescope/pointing/tel_{tel_id:03d}" for level in ("dl0", "dl1")]
        table = find_table(self._file, *paths, "dl1/monitoring/subarray/pointing")
        if table is None or not table.n_rows:
            return None
        time_column, stride = table.require("time", "telescopetrigger_time"), 1 + table.n_rows // _MAX_TRACK_POINTS
        blocks = (
            table.read(start, start + _ROWS_PER_READ)[::stride] for start in range(0, table.n_rows, _ROWS_PER_READ)
        )
        track = np.hstack([[unix_times(table, rows, time_column), *_alt_az(table, rows)] for rows in blocks])
        track = track[:, np.isfinite(track[1:]).all(axis=0)]
        track = track[:, np.argsort(track[0], kind="stable")]
        if not self._is_simulation:
            track[2] = np.unwrap(track[2], period=360)
        return track if track.size else None


def _alt_az(table: Table, rows: np.ndarray) -> tuple[FloatArray, FloatArray]:
    alt = table.require("telescope_pointing_altitude", "altitude", "array_altitude", "subarray_pointing_lat")
    az = table.require("telescope_pointing_azimuth", "azimuth", "array_azimuth", "subarray_pointing_lon")
    return table.quantity(rows, alt, "deg", assumed="rad"), table.quantity(rows, az, "deg", assumed="rad")
