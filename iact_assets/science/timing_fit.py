"""A straight-line fit of peak time along the image axis that outliers do not move.

parameters.py compiles this in. numba does not see edits here from there: touch that file too.
"""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray

KEPT_SHARE = 0.85
MAX_STEPS = 20
_SINGULAR = 1e-12

Sums = tuple[float, float, float, float, float, float]
"""Of 1, x, y, xx, xy and yy over some points."""


@njit(cache=True, nogil=True, error_model="numpy")
def trimmed_line_fit(x: FloatArray, y: FloatArray, scratch: FloatArray) -> tuple[float, float]:
    """Slope and intercept by least trimmed squares (Rousseeuw & Van Driessen 2006), keeping 85% of the points.

    Exact up to 13 points, and a plain fit for 2 or 3. Beyond that it descends from three fixed starts, so the
    result is repeatable. `scratch` has shape (2, at least len(x)). NaN if the points fix no line.
    """
    n_points = len(x)
    n_kept = max(min(3, n_points), int(KEPT_SHARE * n_points))
    squares, ranked = scratch[0, :n_points], scratch[1, :n_points]
    squares[:] = 0
    everything = _sums_below(x, y, squares, 0.0)
    best = everything if n_kept == n_points else _best_of_all_subsets(x, y, everything, n_points - n_kept)
    plain_slope = _line(everything)[0]
    if n_points - n_kept > 2 and not np.isnan(plain_slope):
        ranked[:] = y
        median = _select(ranked, n_points // 2)
        # Stray times at the ends of the axis tilt the plain line, so the others start to either side of it.
        tilt = np.sqrt(_misfit(everything) / (everything[3] - everything[1] ** 2 / n_points))
        for slope in (plain_slope, plain_slope - tilt, plain_slope + tilt):
            best = _descend(x, y, slope, median - slope * everything[1] / n_points, n_kept, squares, ranked, best)
    return _line(best)


@njit(cache=True, nogil=True, error_model="numpy")
def _best_of_all_subsets(x: FloatArray, y: FloatArray, everything: Sums, n_dropped: int) -> Sums:
    """For one or two dropped points; with more, `everything`."""
    best, least = everything, np.inf
    for first in range(len(x) if n_dropped <= 2 else 0):
        rest = _plus(everything, x[first], y[first], -1.0)
        for second in range(first if n_dropped == 2 else 1):
            subset = _plus(rest, x[second], y[second], 1.0 - n_dropped)
            error = _misfit(subset)
            if error < least:
                best, least = subset, error
    return best


@njit(cache=True, nogil=True, error_model="numpy")
def _descend(
    x: FloatArray,
    y: FloatArray,
    slope: float,
    intercept: float,
    n_kept: int,
    squares: FloatArray,
    ranked: FloatArray,
    best: Sums,
) -> Sums:
    """Refits the points nearest the line until they stay the same. Returns the better of those and `best`."""
    subset = best
    for _ in range(MAX_STEPS):
        for point in range(len(x)):
            squares[point] = ranked[point] = (y[point] - slope * x[point] - intercept) ** 2
        previous, subset = subset, _sums_below(x, y, squares, _select(ranked, n_kept - 1))
        slope, intercept = _line(subset)
        if subset in (previous, best) or np.isnan(slope):
            break
    return subset if _misfit(subset) < _misfit(best) else best


@njit(cache=True, nogil=True)
def _sums_below(x: FloatArray, y: FloatArray, squares: FloatArray, limit: float) -> Sums:
    sums = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for point in range(len(x)):
        sums = _plus(sums, x[point], y[point], 1.0 if squares[point] <= limit else 0.0)
    return sums


@njit(cache=True, nogil=True)
def _plus(sums: Sums, x: float, y: float, weight: float) -> Sums:
    n, sum_x, sum_y, sum_xx, sum_xy, sum_yy = sums
    wx, wy = weight * x, weight * y
    return n + weight, sum_x + wx, sum_y + wy, sum_xx + wx * x, sum_xy + wx * y, sum_yy + wy * y


@njit(cache=True, nogil=True, error_model="numpy")
def _line(sums: Sums) -> tuple[float, float]:
    n, sum_x, sum_y, sum_xx, sum_xy, _ = sums
    determinant = n * sum_xx - sum_x * sum_x
    if determinant < _SINGULAR:
        return np.nan, np.nan
    slope = (n * sum_xy - sum_x * sum_y) / determinant
    return slope, (sum_y - slope * sum_x) / n


@njit(cache=True, nogil=True, error_model="numpy")
def _misfit(sums: Sums) -> float:
    """The sum of squared residuals about the points' own line; infinite if they fix none."""
    n, sum_x, sum_y, sum_xx, sum_xy, sum_yy = sums
    xx, xy, yy = n * sum_xx - sum_x * sum_x, n * sum_xy - sum_x * sum_y, n * sum_yy - sum_y * sum_y
    return max(yy * xx - xy * xy, 0.0) / (n * xx) if xx >= _SINGULAR else np.inf


@njit(cache=True, nogil=True)
def _select(values: FloatArray, rank: int) -> float:
    """The value of that rank; leaves the smaller ones before it. np.partition would allocate."""
    low, high = 0, len(values)
    while high - low > 1:
        a, b, c = values[low], values[(low + high) // 2], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        # Swapping every time is faster than a branch that cannot be predicted.
        split = low
        for place in range(low, high):
            value = values[place]
            values[place], values[split] = values[split], value
            split += value < pivot
        if split == low:
            for place in range(low, high):
                value = values[place]
                values[place], values[split] = values[split], value
                split += not value > pivot
            if rank < split:
                break
        low, high = (low, split) if rank < split else (split, high)
    return values[rank]
