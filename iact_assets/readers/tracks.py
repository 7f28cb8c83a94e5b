"""Where a telescope pointed at a given time, from its drive's reports. Never extrapolated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iact_assets.science.arrays import FloatArray
from iact_assets.science.directions import to_telescope_frame

_CLOCK_SLACK_S = 0.01
_MISSED_REPORTS = 10
_GAP_LIMITS_S = (30.0, 300.0)
_SAME_AIM_DEG = 0.01


@dataclass(frozen=True)
class Track:
    """Reports in order of time. Each method returns altitudes and azimuths in degrees, shape (2, n), NaN if unknown."""

    unix_s: FloatArray
    alt_az: FloatArray

    def at(self, unix_s: FloatArray) -> FloatArray:
        """Interpolated between reports, unless the telescope moved during a silence far longer than is usual."""
        times, (alt, az) = self.unix_s, self._unwrapped
        after = np.searchsorted(times, unix_s)
        before, after = np.maximum(after - 1, 0), np.minimum(after, len(times) - 1)
        is_beside = np.minimum(np.abs(unix_s - times[before]), np.abs(unix_s - times[after])) <= _CLOCK_SLACK_S
        is_parked = (alt[before] == alt[after]) & (az[before] == az[after])
        is_bridged = (before < after) & (is_parked | (times[after] - times[before] <= self._longest_gap_s))
        interpolated = [np.interp(unix_s, times, alt), np.interp(unix_s, times, az) % 360]
        return np.where(is_beside | is_bridged, interpolated, np.nan)

    def last_set_before(self, unix_s: FloatArray) -> FloatArray:
        """For a simulation, whose pointing does not move: it has a report for each change."""
        return self.alt_az[:, np.maximum(np.searchsorted(self.unix_s, unix_s + 1e-3, "right") - 1, 0)]

    def nearest_to(self, alt_deg: float, az_deg: float) -> FloatArray:
        """The one reported direction that is nearest, shape (2,). Unknown if two are equally near."""
        directions = np.unique(self.alt_az.round(4), axis=1, return_index=True)[1]
        candidates = self.alt_az[:, directions]
        distance_deg = np.hypot(*to_telescope_frame(candidates[0], candidates[1], alt_deg, az_deg))
        nearest = candidates[:, ~(distance_deg > distance_deg.min() + _SAME_AIM_DEG)]
        return nearest[:, 0] if nearest.shape[1] == 1 else np.full(2, np.nan)

    @cached_property
    def _unwrapped(self) -> tuple[FloatArray, FloatArray]:
        return self.alt_az[0], np.unwrap(self.alt_az[1], period=360)

    @cached_property
    def _longest_gap_s(self) -> float:
        steps_s = np.diff(np.unique(self.unix_s))
        return float(np.clip(_MISSED_REPORTS * np.median(steps_s), *_GAP_LIMITS_S)) if len(steps_s) else 0.0
