"""ReLU, 3x3 average pooling with stride 2, and dropout, in one pass over each image; and their gradients.

Arrays have shape (n_images, rows, columns, channels), and hold float32 or, as uint16, the bits of bfloat16.
`shares`, shape (pooled rows, pooled columns), is what each cell counts for in that window, dropout's gain included.
"""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray

_ZERO = np.float32(0)
_kernel = njit(cache=True, nogil=True, fastmath={"contract", "nsz"}, error_model="numpy")
_inlined = njit(forceinline=True, fastmath={"contract", "nsz"}, error_model="numpy")


@_kernel
def pool(grids: np.ndarray, shares: FloatArray, dropped: float, seed: int, pooled: np.ndarray) -> None:
    sums, cell = np.empty(pooled.shape[1:], np.float32), np.empty(pooled.shape[3], np.float32)
    for image, grid in enumerate(grids):
        sums[:] = 0
        for row in range(grid.shape[0]):
            for column in range(grid.shape[1]):
                for channel in range(len(cell)):
                    cell[channel] = np.maximum(_read(grid[row, column, channel]), _ZERO)
                _add_to_windows(cell, row, column, sums)
        for row, column in np.ndindex(shares.shape):
            for channel in range(len(cell)):
                sums[row, column, channel] *= shares[row, column]
        _drop(sums.ravel(), dropped, seed + image * sums.size, pooled[image].ravel())


@_kernel
def pool_gradient(
    grids: np.ndarray, shares: FloatArray, pooled: np.ndarray, pull: np.ndarray, gradient: np.ndarray
) -> None:
    passed, cell = np.empty(pooled.shape[1:], np.float32), np.empty(pooled.shape[3], np.float32)
    for image, grid in enumerate(grids):
        _undrop(pooled[image], pull[image], shares, passed)
        for row in range(grid.shape[0]):
            for column in range(grid.shape[1]):
                _sum_of_windows(passed, row, column, cell)
                for channel in range(len(cell)):
                    value = cell[channel] * np.float32(_read(grid[row, column, channel]) > 0)
                    _write(gradient, (image, row, column, channel), value)


@_kernel
def convolve_and_pool(
    padded: FloatArray,
    weights: FloatArray,
    bias: FloatArray,
    shares: FloatArray,
    dropped: float,
    seed: int,
    pooled: np.ndarray,
) -> None:
    """`padded` has no channels, and `weights` shape (3, 3, channels). Far from light, the result is relu(bias)."""
    sums, cell = np.empty(pooled.shape[1:], np.float32), np.empty(pooled.shape[3], np.float32)
    dark, gain = np.maximum(bias, _ZERO), np.float32(1 / (1 - dropped))
    for image, grid in enumerate(padded):
        sums[:] = 0
        for row, column in _near_light(grid):
            _convolve(grid, row, column, weights, bias, cell)
            for channel in range(len(cell)):
                cell[channel] = np.maximum(cell[channel], _ZERO) - dark[channel]
            _add_to_windows(cell, row, column, sums)
        for row, column in np.ndindex(shares.shape):
            for channel in range(len(cell)):
                sums[row, column, channel] = sums[row, column, channel] * shares[row, column] + dark[channel] * gain
        _drop(sums.ravel(), dropped, seed + image * sums.size, pooled[image].ravel())


@_kernel
def convolve_and_pool_gradient(
    padded: FloatArray,
    weights: FloatArray,
    bias: FloatArray,
    shares: FloatArray,
    dropped: float,
    pooled: np.ndarray,
    pull: np.ndarray,
) -> tuple[FloatArray, FloatArray]:
    of_weights, of_bias = np.zeros_like(weights), np.zeros_like(bias)
    passed = np.empty(pooled.shape[1:], np.float32)
    cell, pulled = np.empty(pooled.shape[3], np.float32), np.empty(pooled.shape[3], np.float32)
    dark_slope = (bias > 0).astype(np.float32)
    for image, grid in enumerate(padded):
        _undrop(pooled[image], pull[image], shares, passed)
        for row, column in np.ndindex(shares.shape):
            n_cells = np.float32(1 / (1 - dropped) / shares[row, column])
            for channel in range(len(cell)):
                of_bias[channel] += passed[row, column, channel] * n_cells * dark_slope[channel]
        for row, column in _near_light(grid):
            _convolve(grid, row, column, weights, bias, cell)
            _sum_of_windows(passed, row, column, pulled)
            for channel in range(len(cell)):
                cell[channel] = pulled[channel] * np.float32(cell[channel] > 0)
                of_bias[channel] += cell[channel] - pulled[channel] * dark_slope[channel]
            for down, right in np.ndindex(3, 3):
                charge = grid[row + down, column + right]
                if charge != 0:
                    for channel in range(len(cell)):
                        of_weights[down, right, channel] += charge * cell[channel]
    return of_weights, of_bias


@_kernel
def _near_light(padded: FloatArray) -> np.ndarray:
    """Row and column of each cell whose 3x3 surroundings are not all zero."""
    is_near = np.zeros((padded.shape[0] + 2, padded.shape[1] + 2), np.bool_)
    for row, column in np.ndindex(padded.shape):
        if padded[row, column]:
            for down, right in np.ndindex(3, 3):
                is_near[row + down, column + right] = True
    cells, count = np.empty((padded.size, 2), np.int64), 0
    for row in range(padded.shape[0] - 2):
        for column in range(padded.shape[1] - 2):
            cells[count, 0], cells[count, 1] = row, column
            count += is_near[row + 2, column + 2]
    return cells[:count]


@_inlined
def _convolve(grid: FloatArray, row: int, column: int, weights: FloatArray, bias: FloatArray, cell: FloatArray) -> None:
    for channel in range(len(cell)):
        cell[channel] = bias[channel]
    for down, right in np.ndindex(3, 3):
        charge = grid[row + down, column + right]
        if charge != 0:
            for channel in range(len(cell)):
                cell[channel] += charge * weights[down, right, channel]


@_inlined
def _windows(place: int, n_windows: int) -> range:
    return range(max(place - 1, 0) // 2, min(place // 2 + 1, n_windows))


@_inlined
def _add_to_windows(cell: FloatArray, row: int, column: int, sums: FloatArray) -> None:
    for window_row in _windows(row, sums.shape[0]):
        for window_column in _windows(column, sums.shape[1]):
            for channel in range(len(cell)):
                sums[window_row, window_column, channel] += cell[channel]


@_inlined
def _sum_of_windows(passed: FloatArray, row: int, column: int, cell: FloatArray) -> None:
    for channel in range(len(cell)):
        cell[channel] = 0
    for window_row in _windows(row, passed.shape[0]):
        for window_column in _windows(column, passed.shape[1]):
            for channel in range(len(cell)):
                cell[channel] += passed[window_row, window_column, channel]


@_kernel
def _drop(values: FloatArray, dropped: float, first: int, out: np.ndarray) -> None:
    """Each draw is a hash of its number, which vectorises where a generator would not."""
    least = np.uint32(dropped * 2**32)
    for place in range(len(values)):
        draw = np.uint32(np.uint32(first + place) * np.uint32(0x9E3779B1))
        draw = np.uint32((draw ^ draw >> np.uint32(16)) * np.uint32(0x85EBCA6B))
        draw = np.uint32((draw ^ draw >> np.uint32(13)) * np.uint32(0xC2B2AE35))
        _write(out, place, values[place] * np.float32(draw >= least))


@_inlined
def _undrop(pooled: np.ndarray, pull: np.ndarray, shares: FloatArray, passed: FloatArray) -> None:
    """A result of zero was dropped, or had no positive cell; neither passes a gradient on."""
    for row, column in np.ndindex(shares.shape):
        for channel in range(passed.shape[2]):
            is_kept = np.float32(_read(pooled[row, column, channel]) != 0)
            passed[row, column, channel] = _read(pull[row, column, channel]) * is_kept * shares[row, column]


@_kernel
def _read(stored: np.uint16 | np.float32) -> np.float32:
    if isinstance(stored, np.uint16):
        return np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)
    return np.float32(stored)


@_inlined
def _write(array: np.ndarray, place: int | tuple[int, ...], value: np.float32) -> None:
    if array.itemsize == 2:
        array[place] = (np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16)
    else:
        array[place] = value
