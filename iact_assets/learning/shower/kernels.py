"""Kernels that describe one image, and each pixel that matters in it, in the frame of the image's main axis.

"Along" is that axis and "across" is 90 degrees further. Lengths are in pixel widths unless named otherwise.
"""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray, IntArray

N_PIXEL_INPUTS = 20
PIXEL_INPUTS_ODD_IN_MIRROR = (4, 6, 15, 17)

# Columns of the work table, which has a row for each pixel seen and a last one of zeros for all the others.
CHARGE, DELAY, RING, ALONG, ACROSS, RESIDUAL, ON_TIME, LEVEL, PAIRED, EVIDENCE = range(10)
N_WORK_COLUMNS = 10

_ZERO, _ONE, _HALF = np.float32(0), np.float32(1), np.float32(0.5)
_PER_FIT_WINDOW_NS, _PER_PAIR_WINDOW_NS = np.float32(1 / 3), np.float32(1 / 1.5)
_SLOPE_RESTRAINT = 20.0
"""In p.e. times squared pixel widths. It pulls the time gradient of a faint image towards 0."""


@njit(cache=True, inline="always", error_model="numpy")
def soften(value: float | np.floating) -> np.float32:
    """Linear near 0 and a square root far from it."""
    return np.float32(value) / np.sqrt(_ONE + abs(np.float32(value)))


@njit(cache=True, error_model="numpy")
def fit_times(work: FloatArray, n_masked: int) -> float | np.floating:
    """Counts delays from the cleaned image's mean, and holds them against a line along the axis.

    Returns the line's slope in ns per pixel, or NaN with no times. An unknown time counts as on time.
    """
    charge_sum = time_sum = moment = 0.0
    spread = _SLOPE_RESTRAINT
    for index in range(n_masked):
        if np.isfinite(work[index, DELAY]):
            charge_sum += work[index, CHARGE]
            time_sum += work[index, CHARGE] * work[index, DELAY]
            moment += work[index, CHARGE] * work[index, DELAY] * work[index, ALONG]
            spread += work[index, CHARGE] * work[index, ALONG] ** 2
    mean_ns = np.float32(time_sum / charge_sum)
    for index in range(n_masked):
        if np.isfinite(work[index, DELAY]):
            moment -= work[index, CHARGE] * mean_ns * work[index, ALONG]
    slope = np.float32(moment / spread)
    for index in range(len(work)):
        delay = work[index, DELAY] - mean_ns
        residual = delay - slope * work[index, ALONG]
        if not abs(residual) < 1e3:
            delay = residual = _ZERO
        work[index, DELAY], work[index, RESIDUAL] = delay, residual
        closeness = _ONE / (_ONE + (residual * _PER_FIT_WINDOW_NS) ** 2)
        work[index, ON_TIME] = closeness * closeness
    return slope if charge_sum > 0 else np.nan


@njit(cache=True, error_model="numpy", fastmath=True)
def weigh_evidence(work: FloatArray, pixels: IntArray, slot: IntArray, neighbors: IntArray) -> None:
    """How likely each pixel is to hold shower light: it is bright, on time, and agrees with its neighbours."""
    for index, pixel in enumerate(pixels):
        charge, delay, paired = max(work[index, CHARGE], _ZERO), work[index, DELAY], _ZERO
        for side in range(neighbors.shape[1]):
            other = slot[neighbors[pixel, side]]
            shared = min(charge, max(work[other, CHARGE], _ZERO))
            paired += shared / (_ONE + ((delay - work[other, DELAY]) * _PER_PAIR_WINDOW_NS) ** 2)
        work[index, PAIRED] = paired
        work[index, EVIDENCE] = (charge * work[index, ON_TIME] + _HALF * paired) / (5 + min(work[index, RING], 8))
        work[index, LEVEL] = np.float32(3) * soften(soften(work[index, CHARGE] * np.float32(0.1)))


@njit(cache=True, error_model="numpy", fastmath=True)
def describe_pixels(
    work: FloatArray,
    chosen: IntArray,
    pixels: IntArray,
    slot: IntArray,
    neighbors: IntArray,
    steps: FloatArray,
    frame: tuple[np.float32, np.float32, np.float32, np.float32],
    out: FloatArray,
) -> None:
    """The inputs, then two weights for sums over the image: even, and by charge.

    The neighbours enter as their mean and first two harmonics: a hexagonal kernel that turns with the image.
    `frame` is the axis's cosine and sine, and the inverses of the image's length and width.
    """
    cos, sin, per_length, per_width = frame
    cos_twice, sin_twice, share = cos * cos - sin * sin, (cos + cos) * sin, np.float32(1 / neighbors.shape[1])
    brightest = total = np.float32(1e-6)
    for index in chosen:
        brightest, total = max(brightest, work[index, CHARGE]), total + max(work[index, CHARGE], _ZERO)
    even = np.float32(1 / np.sqrt(32 * max(len(chosen), 1)))
    for row, index in enumerate(chosen):
        pixel, level, charge = pixels[index], work[index, LEVEL], max(work[index, CHARGE], _ZERO)
        ring = ring_on_time = cos1 = sin1 = cos2 = sin2 = n_outside = _ZERO
        for side in range(neighbors.shape[1]):
            other, x, y = slot[neighbors[pixel, side]], steps[pixel, side, 0], steps[pixel, side, 1]
            light = work[other, LEVEL] * (_HALF + _HALF * work[other, ON_TIME])
            ring, ring_on_time = ring + work[other, LEVEL], ring_on_time + work[other, LEVEL] * work[other, ON_TIME]
            cos1, sin1 = cos1 + light * x, sin1 + light * y
            cos2, sin2 = cos2 + light * (x * x - y * y), sin2 + light * (x + x) * y
            n_outside += np.float32(neighbors[pixel, side] < 0)
        along, across = work[index, ALONG], work[index, ACROSS]
        out[row, 0], out[row, 1] = level - 1.5, 3 * np.sqrt(charge / brightest) - 1.2
        out[row, 2] = 1 - min(work[index, RING], 2)
        out[row, 3], out[row, 4] = soften(along * 0.7), soften(across)
        out[row, 5], out[row, 6] = soften(along * per_length), soften(across * per_width)
        out[row, 7] = abs(out[row, 4]) * 2 - 2
        out[row, 8], out[row, 9] = soften(work[index, DELAY]), soften(work[index, RESIDUAL])
        out[row, 10], out[row, 11] = 3 * work[index, ON_TIME] - 2, level * work[index, ON_TIME] - 1
        out[row, 12] = work[index, PAIRED] / (charge + 1) - 1.5
        out[row, 13] = 2 * (ring * share - level)
        out[row, 14], out[row, 15] = (cos1 * cos + sin1 * sin) * _HALF, (sin1 * cos - cos1 * sin) * _HALF
        out[row, 16], out[row, 17] = cos2 * cos_twice + sin2 * sin_twice, sin2 * cos_twice - cos2 * sin_twice
        out[row, 18], out[row, 19] = n_outside, 1.5 * (ring_on_time * share - 1)
        out[row, N_PIXEL_INPUTS], out[row, N_PIXEL_INPUTS + 1] = even, charge / total
