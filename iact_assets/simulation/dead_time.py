"""A readout that is blind for a fixed time after each event that it records."""

import numpy as np

from iact_assets.science.arrays import BoolArray, FloatArray


class DeadTime:
    def __init__(self, per_event_s: float) -> None:
        self._per_event_s = per_event_s
        self._last_unix_s = -np.inf

    def recorded(self, unix_s: FloatArray) -> BoolArray:
        """Which triggers are read out. Times must rise, within a call and from one call to the next."""
        is_recorded = np.zeros(len(unix_s), np.bool_)
        for row, time in enumerate(unix_s.tolist()):
            if time - self._last_unix_s >= self._per_event_s:
                is_recorded[row], self._last_unix_s = True, time
        return is_recorded

    def total_s(self, n_recorded: int, after_last_s: float) -> float:
        """The dead time of a run that ends `after_last_s` after its last event."""
        return (n_recorded - 1) * self._per_event_s + min(self._per_event_s, after_last_s) if n_recorded else 0.0
