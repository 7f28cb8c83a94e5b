"""Telescope pointing in ctapipe's files."""

from functools import cache, cached_property

import h5py
import numpy as np

from iact_assets.readers.ctapipe_times import unix_times
from iact_assets.readers.hdf5_tables import Table, find_table
from iact_assets.readers.plausible import known_pointing
from iact_assets.readers.thrown import Direction, point_productions
from iact_assets.readers.tracks import Track
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.file_facts import FileInfo, Target
from iact_assets.science.sky import horizontal

_MAX_TRACK_POINTS = 200_000
_ROWS_PER_READ = 100_000
_ALTAZ, _ICRS, _GALACTIC = range(3)
_TRACKING, _DRIFTING = range(2)


class Pointing:
    """From the first that the file has: a fixed direction for each run, a track in time, the observation block."""

    def __init__(self, file: h5py.File, info: FileInfo, is_simulation: bool) -> None:
        self._file, self._info, self._is_simulation = file, info, is_simulation
        self._fixed, self._track = cache(self._read_fixed), cache(self._read_track)
        if info.productions:
            point_productions(info, {run: aim for run, aim in self._blocks.items() if not isinstance(aim, Target)})
        self._run_aims = {run.obs_id: run.pointing_deg for run in info.productions}

    def columns(self, ids: Columns, times: FloatArray) -> Columns:
        alt_az = np.full((2, len(times)), np.nan)
        pairs, pair_of_row = np.unique(ids["obs_id"] + 1j * ids["tel_id"], return_inverse=True)
        for number, pair in enumerate(pairs.tolist()):
            rows = pair_of_row == number
            alt_az[:, rows] = np.reshape(self._of_run(int(pair.real), int(pair.imag), times[rows]), (2, -1))
        if np.isnan(alt_az).any():
            self._info.note("The pointing of some or all events is not recorded.")
        return {"pointing_alt": alt_az[0], "pointing_az": alt_az[1]}

    def _of_run(self, obs_id: int, tel_id: int, times: FloatArray) -> FloatArray | Direction:
        if fixed := self._fixed(tel_id).get(obs_id):
            return fixed
        track, block = self._track(tel_id), self._blocks.get(obs_id, (np.nan, np.nan))
        if track is not None and self._is_simulation:
            # The clocks of merged simulations overlap, and their tracks name no run.
            alt, az = self._run_aims.get(obs_id, (None, None))
            if len(self._run_aims) > 1 and alt is not None and az is not None:
                return track.nearest_to(alt, az)
            return track.last_set_before(times)
        if track is not None and len(track.unix_s) > 1:
            return track.at(times)
        if not isinstance(block, Target):
            return block if track is None or np.isfinite(block).all() else track.at(times)
        alt_az, is_timed = np.full((2, len(times)), np.nan), np.isfinite(times)
        if self._info.site is None:
            self._info.note("The file gives the pointing on the sky, but no site to turn it into altitude and azimuth.")
        elif not self._is_simulation:
            self._info.note("The file has no pointing track; the telescope is taken to follow its observation block.")
            alt_az[:, is_timed] = horizontal(block, self._info.site, times[is_timed])
        return alt_az

    @cached_property
    def _blocks(self) -> dict[int, Direction | Target]:
        """By run: a fixed direction, or the point of the sky that was tracked."""
        table = find_table(self._file, "configuration/observation/observation_block")
        if table is None or "subarray_pointing_lat" not in table:
            return {}
        schedule = find_table(self._file, "configuration/observation/scheduling_block")
        modes = {}
        if schedule and "pointing_mode" in schedule and "sb_id" in table and not self._is_simulation:
            modes = {int(row[schedule.require("sb_id")]): row["pointing_mode"] for row in schedule.read()}
        rows = table.read()
        aims: dict[int, Direction | Target] = {}
        for row, lat, lon in zip(rows, *_alt_az(table, rows), strict=True):
            frame = row["subarray_pointing_frame"] if "subarray_pointing_frame" in table else _ALTAZ
            mode, obs_id = modes.get(int(row["sb_id"])) if modes else None, int(row[table.require("obs_id")])
            # In the other two cases the block tells where the telescope pointed at some one moment.
            if frame == _ALTAZ and mode != _TRACKING:
                aims[obs_id] = (float(lat), float(lon))
            elif frame in (_ICRS, _GALACTIC) and mode != _DRIFTING and np.isfinite(lat + lon):
                aims[obs_id] = Target("pointing", *(_icrs_deg(lon, lat) if frame == _GALACTIC else (lon, lat)))
        return aims

    def _read_fixed(self, tel_id: int) -> dict[int, Direction]:
        if (table := find_table(self._file, f"configuration/telescope/pointing/tel_{tel_id:03d}")) is None:
            return {}
        rows = table.read()
        by_run = zip(rows[table.require("obs_id")].tolist(), *_alt_az(table, rows), strict=True)
        return {obs_id: (alt, az) for obs_id, alt, az in by_run if np.isfinite(alt + az)}

    def _read_track(self, tel_id: int) -> Track | None:
        """Very long tracks are thinned."""
        paths = [f"{level}/monitoring/telescope/pointing/tel_{tel_id:03d}" for level in ("dl0", "dl1")]
        table = find_table(self._file, *paths, "dl1/monitoring/subarray/pointing")
        if table is None or not table.n_rows:
            return None
        time_column, stride = table.require("time", "telescopetrigger_time"), 1 + table.n_rows // _MAX_TRACK_POINTS
        pieces = []
        for start in range(0, table.n_rows, _ROWS_PER_READ):
            rows = table.read(start, start + _ROWS_PER_READ)
            piece = np.array([unix_times(table, rows, time_column), *known_pointing(*_alt_az(table, rows))])
            piece = piece[:, np.isfinite(piece[int(self._is_simulation) :]).all(axis=0)]
            pieces.append(piece if stride == 1 else np.hstack([piece[:, :-1:stride], piece[:, -1:]]))
        track = np.hstack(pieces)
        track = track[:, np.argsort(track[0], kind="stable")]
        return Track(track[0], track[1:]) if track.size else None


def _alt_az(table: Table, rows: np.ndarray) -> tuple[FloatArray, FloatArray]:
    alt = table.require("telescope_pointing_altitude", "altitude", "array_altitude", "subarray_pointing_lat")
    az = table.require("telescope_pointing_azimuth", "azimuth", "array_azimuth", "subarray_pointing_lon")
    return table.quantity(rows, alt, "deg", assumed="rad"), table.quantity(rows, az, "deg", assumed="rad")


def _icrs_deg(galactic_lon_deg: float, galactic_lat_deg: float) -> tuple[float, float]:
    import erfa

    ra, dec = np.degrees(erfa.g2icrs(np.radians(galactic_lon_deg), np.radians(galactic_lat_deg)))
    return float(ra), float(dec)
