"""The cosmic-ray rate of a clear sky, over the simulated one, from all the runs. Quick to import."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from statistics import fmean, median

_STEP = math.log(1.015)
_SCATTER = 0.015
"""Of the rates of equally clear runs, beyond counting."""
_OUTLIER_FACTOR = 3.0
_MOST_RATIOS = 16


class Standing(IntEnum):
    """Only the best that there is counts."""

    NAMED_CLEAR = 0
    SOUND = 1
    FAULTY = 2


@dataclass(frozen=True)
class Witnesses:
    """A few runs that stand for many: each one's `log_ratio` with its error."""

    standing: Standing = Standing.FAULTY
    ratios: list[tuple[float, float]] = field(default_factory=list)

    @classmethod
    def among(cls, runs: Sequence[tuple[Standing, float, float]]) -> Witnesses:
        best = min((standing for standing, _, _ in runs), default=Standing.FAULTY)
        ratios = sorted((round(value, 4), round(error, 4)) for standing, value, error in runs if standing == best)
        places = sorted({(2 * place + 1) * len(ratios) // (2 * _MOST_RATIOS) for place in range(_MOST_RATIOS)})
        return cls(best, [ratios[place] for place in places if ratios])


def clear_level(witnesses: Iterable[Witnesses], at_least_simulated: bool) -> float:
    """The `log_ratio` of a clear sky: the mean of the runs that are, within their errors, as clear as the clearest.

    So the cosmic rays need not be the simulated ones. They do include protons, so that simulated protons bound the
    level from below. It comes in steps, which one more run seldom changes.
    """
    if not (witnesses := [some for some in witnesses if some.ratios]):
        return 0.0
    best = min(some.standing for some in witnesses)
    runs = [(v, math.hypot(e, _SCATTER)) for some in witnesses if some.standing == best for v, e in some.ratios]
    if best != Standing.NAMED_CLEAR:
        if len(runs) >= 3:
            limit = median(value for value, _ in runs) + math.log(_OUTLIER_FACTOR)
            runs = [(value, error) for value, error in runs if value < limit]
        highest = sorted(value - error for value, error in runs)[math.ceil(0.95 * (len(runs) - 1))]
        runs = [(value, error) for value, error in runs if value + error >= highest]
    level = fmean([value for value, _ in runs], [error**-2 for _, error in runs])
    if at_least_simulated and best != Standing.NAMED_CLEAR and level < -min(error for _, error in runs):
        return 0.0
    return round(level / _STEP) * _STEP
