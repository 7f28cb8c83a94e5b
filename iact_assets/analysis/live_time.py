"""When and for how long a telescope took usable showers, from the times at which it triggered."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from iact_assets.science.arrays import BoolArray, FloatArray

_GAP_IN_MEAN_WAITS = 25  # A Poisson process waits that long once in 7e10 triggers.
_WINDOW = 31
_BURST_FACTOR, _LULL_FACTOR = 4.5, 3.0
"""By chance, a window's rate is this far from the usual one about once in 1e9 triggers."""
_LOW_SHARE = 0.02


class Exposure(NamedTuple):
    """`intervals_s` are the Unix start and stop of the good time intervals, in order, shape (n_intervals, 2)."""

    intervals_s: FloatArray
    live_time_s: float

    @property
    def on_time_s(self) -> float:
        return float(np.diff(self.intervals_s).sum())

    def holds(self, times_s: FloatArray) -> BoolArray:
        """An unknown time is in no interval."""
        latest = np.searchsorted(self.intervals_s[:, 0], times_s, side="right") - 1
        return times_s <= np.append(self.intervals_s[:, 1], -np.inf)[latest]


def exposure_of(times_s: FloatArray, is_usable: BoolArray | None = None, is_lost: BoolArray | None = None) -> Exposure:
    """From all of one telescope's triggers, before any cut, in the order of their files. By default all are usable.

    The good intervals are those in which usable showers came at the usual rate: pauses, lulls and bursts are left out.
    Showers that are lost within them take their share of the live time along. Other triggers only add dead time.
    """
    is_timed = np.isfinite(times_s)
    is_usable = is_timed if is_usable is None else is_usable & is_timed
    good = Exposure(_steady_intervals(np.unique(times_s[is_usable])), 0.0)
    if not good.on_time_s:
        return good
    is_inside = good.holds(times_s)
    times = np.sort(times_s[is_inside])
    waits = np.diff(times)[np.diff(np.searchsorted(good.intervals_s[:, 0], times, side="right")) == 0]
    n_usable, n_lost, n_triggers = np.sum(is_usable & is_inside), 0, int(np.count_nonzero(waits))
    if is_lost is not None:
        # A shower with no time came just after the last one that has.
        latest_s = times_s[np.maximum.accumulate(np.arange(len(times_s)) * is_timed)]
        is_lost = is_lost & good.holds(np.where(is_timed, times_s, np.nextafter(latest_s, np.inf)))
        n_lost, n_triggers = int(is_lost.sum()), n_triggers + int(np.sum(is_lost & ~is_timed))
    live_time_s = good.on_time_s - n_triggers * _dead_time_s(waits)
    return good._replace(live_time_s=float(live_time_s * n_usable / (n_usable + n_lost)))


def _steady_intervals(times_s: FloatArray) -> FloatArray:
    """Of sorted, distinct times."""
    if len(times_s) < 2:
        return np.empty((0, 2))
    waits = np.diff(times_s)
    waits /= _usual_wait_s(waits)
    is_good = waits <= _GAP_IN_MEAN_WAITS
    if len(waits) >= _WINDOW:
        local = uniform_filter1d(np.minimum(waits, 10.0), _WINDOW)
        for is_odd, belongs in ((local < 1 / _BURST_FACTOR, np.less_equal), (local > _LULL_FACTOR, np.greater_equal)):
            # The windows reach a little into the normal waits on either side, which are given back.
            for start, stop in _stretches(maximum_filter1d(is_odd, _WINDOW)):
                odd = start + np.flatnonzero(belongs(waits[start:stop], np.median(waits[start:stop])))
                is_good[odd[0] : odd[-1] + 1] = False
    return times_s[_stretches(is_good)]


def _usual_wait_s(waits_s: FloatArray) -> float:
    """The mean wait during most of the time. A burst has many waits but little time, and a pause is only one wait."""
    size = min(_WINDOW, len(waits_s))
    medians = np.median(waits_s[: len(waits_s) // size * size].reshape(-1, size), axis=1)
    return float(np.quantile(medians, 0.5, weights=medians, method="inverted_cdf") / np.log(2))


def _dead_time_s(waits_s: FloatArray) -> float:
    """Waits are the dead time plus an exponential, so two quantiles give both. 0 if the clock cannot show it."""
    if np.sum(waits_s == 0) <= max(3, 0.005 * len(waits_s)):
        waits_s = waits_s[waits_s > 0]  # repeated stamps; many more would mean a coarse clock
    if not len(waits_s):
        return 0.0
    low, middle = np.quantile(waits_s, [_LOW_SHARE, 0.5], method="weibull")
    mean_live_s = (middle - low) / np.log(2 * (1 - _LOW_SHARE))
    dead_s = float(low + mean_live_s * np.log(1 - _LOW_SHARE))
    return dead_s if 0 < dead_s < 10 * mean_live_s else 0.0


def _stretches(flags: BoolArray) -> np.ndarray:
    """The start and stop of each stretch of True, shape (n, 2)."""
    return np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)
