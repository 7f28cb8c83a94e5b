"""How long a telescope was able to trigger, from the times at which it did."""

from typing import NamedTuple

import numpy as np

from iact_assets.science.arrays import FloatArray

_GAP_IN_MEAN_WAITS = 25  # A Poisson process waits that long once in 7e10 triggers.


class Exposure(NamedTuple):
    """`intervals_s` are the Unix start and stop times of data taking, shape (n_intervals, 2)."""

    intervals_s: FloatArray
    live_time_s: float

    @property
    def on_time_s(self) -> float:
        return float(np.diff(self.intervals_s).sum())


def exposure_of(trigger_times_s: FloatArray) -> Exposure:
    """From all of one telescope's triggers, before any cut and in any order.

    Pauses do not count. Each trigger blinds the camera for a fixed time, which is the shortest wait between two.
    """
    times = np.sort(trigger_times_s[np.isfinite(trigger_times_s)])
    waits = np.diff(times)
    if not waits.any():
        return Exposure(np.empty((0, 2)), 0.0)
    is_gap = waits > _GAP_IN_MEAN_WAITS * np.median(waits[waits > 0]) / np.log(2)
    intervals = np.column_stack([times[np.r_[True, is_gap]], times[np.r_[is_gap, True]]])
    return Exposure(intervals[intervals[:, 1] > intervals[:, 0]], float(np.sum(waits[~is_gap] - waits.min())))
