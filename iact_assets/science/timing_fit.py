"""A straight-line fit of peak time along the image axis that outliers do not move."""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray

KEPT_SHARE = 0.85
MAX_STEPS = 20


@njit(cache=True, nogil=True, error_model="numpy")
def trimmed_line_fit(x: FloatArray, y: FloatArray, scratch: FloatArray) -> tuple[float, float]:
    """Slope and intercept by least trimmed squares (Rousseeuw & Van Driessen 2006), keeping 85% of the points.

    It starts from the plain least-squares line and from a level line at the median, so the result
    is repeatable. `scratch` has shape (2, at least len(x)). NaN if the points fix no line.
    """
    n_points = len(x)
    if n_points < 2:
        return np.nan, np.nan
    n_kept = max(2, int(KEPT_SHARE * n_points))
    squares, ranked = scratch[0, :n_points], scratch[1, :n_points]
    squares[:] = 0
    plain_slope, plain_intercept = _fit_below(x, y, squares, 0.0)
    ranked[:] = y
    median = _select(ranked, n_points // 2)
    best_error, best_slope, best_intercept = np.inf, np.nan, np.nan
    if np.isnan(plain_slope):
        return best_slope, best_intercept
    for slope, intercept in ((plain_slope, plain_intercept), (0.0, median)):
        error = np.inf
        for step in range(MAX_STEPS):
            for point in range(n_points):
                squares[point] = ranked[point] = (y[point] - slope * x[point] - intercept) ** 2
            limit = _select(ranked, n_kept - 1)
            last_error, error = error, ranked[:n_kept].sum()
            if step > 0 and error < best_error:
                best_error, best_slope, best_intercept = error, slope, intercept
            if error >= last_error - 1e-12 and step > 0:
                break
            slope, intercept = _fit_below(x, y, squares, limit)
            if np.isnan(slope):
                break
    return (plain_slope, plain_intercept) if np.isnan(best_slope) else (best_slope, best_intercept)


@njit(cache=True, nogil=True, error_model="numpy")
def _fit_below(x: FloatArray, y: FloatArray, squares: FloatArray, limit: float) -> tuple[float, float]:
    count = sum_x = sum_y = sum_xx = sum_xy = 0.0
    for point in range(len(x)):
        used = 1.0 if squares[point] <= limit else 0.0
        count += used
        sum_x += used * x[point]
        sum_y += used * y[point]
        sum_xx += used * x[point] * x[point]
        sum_xy += used * x[point] * y[point]
    determinant = count * sum_xx - sum_x * sum_x
    if determinant < 1e-12:
        return np.nan, np.nan
    slope = (count * sum_xy - sum_x * sum_y) / determinant
    return slope, (sum_y - slope * sum_x) / count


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
