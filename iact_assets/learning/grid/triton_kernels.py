"""ReLU, 3x3 average pooling with stride 2, and dropout, in one pass on a GPU; and their gradients.

Features have shape (n_images, rows, columns, channels) in memory. Each program takes BLOCK cells of them, counted
through the whole batch, with all their channels. Gradients of parameters are written for each program, to be summed.
"""

import triton
import triton.language as tl

TAPS = tl.constexpr(16)
"""Nine weights and the bias, padded to the smallest side that the matrix units take."""


@triton.jit
def convolve_and_pool(
    grids: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    seed: tl.tensor,
    pooled: tl.tensor,
    n_cells: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CHANNELS: tl.constexpr,
    DROPPED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`grids` has one channel. The convolution's result never reaches memory."""
    image, row, column, place, is_cell = _cells(n_cells, ROWS // 2, COLUMNS // 2, CHANNELS, BLOCK)
    matrix = _matrix(weights, bias, CHANNELS).to(pooled.dtype.element_ty)
    sums = tl.zeros((BLOCK, CHANNELS), tl.float32)
    for step in range(9):
        patches = _patches(grids, image, 2 * row + step // 3, 2 * column + step % 3, is_cell, ROWS, COLUMNS)
        sums += tl.maximum(tl.dot(patches.to(matrix.dtype), matrix, input_precision="ieee"), 0.0)
    tl.store(pooled + place, _drop(sums * _share(row, column, ROWS, COLUMNS, DROPPED), seed, place, DROPPED), is_cell)


@triton.jit
def convolve_and_pool_gradient(
    grids: tl.tensor,
    weights: tl.tensor,
    bias: tl.tensor,
    pooled: tl.tensor,
    pull: tl.tensor,
    of_matrix: tl.tensor,
    n_cells: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CHANNELS: tl.constexpr,
    DROPPED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`of_matrix` has shape (n_programs, TAPS, channels)."""
    image, row, column, place, is_cell = _cells(n_cells, ROWS // 2, COLUMNS // 2, CHANNELS, BLOCK)
    matrix = _matrix(weights, bias, CHANNELS).to(pooled.dtype.element_ty)
    passed = _undrop(pooled, pull, place, is_cell) * _share(row, column, ROWS, COLUMNS, DROPPED)
    sums = tl.zeros((TAPS, CHANNELS), tl.float32)
    for step in range(9):
        patches = _patches(grids, image, 2 * row + step // 3, 2 * column + step % 3, is_cell, ROWS, COLUMNS)
        patches = patches.to(matrix.dtype)
        pulled = tl.where(tl.dot(patches, matrix, input_precision="ieee") > 0, passed, 0.0)
        sums += tl.dot(tl.trans(patches), pulled.to(matrix.dtype), input_precision="ieee")
    taps = tl.program_id(0) * TAPS + tl.arange(0, TAPS)[:, None]
    tl.store(of_matrix + taps * CHANNELS + tl.arange(0, CHANNELS)[None, :], sums)


@triton.jit
def pool(
    features: tl.tensor,
    bias: tl.tensor,
    seed: tl.tensor,
    pooled: tl.tensor,
    n_cells: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CHANNELS: tl.constexpr,
    DROPPED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """It also adds the convolution's bias, for which PyTorch would make a pass of its own."""
    image, row, column, place, is_cell = _cells(n_cells, ROWS // 2, COLUMNS // 2, CHANNELS, BLOCK)
    offset = tl.load(bias + tl.arange(0, CHANNELS))[None, :]
    sums = tl.zeros((BLOCK, CHANNELS), tl.float32)
    for step in tl.static_range(9):
        source, exists = _place(image, 2 * row + step // 3, 2 * column + step % 3, is_cell, ROWS, COLUMNS, CHANNELS)
        sums += tl.where(exists, tl.maximum(tl.load(features + source, exists, 0.0).to(tl.float32) + offset, 0.0), 0.0)
    tl.store(pooled + place, _drop(sums * _share(row, column, ROWS, COLUMNS, DROPPED), seed, place, DROPPED), is_cell)


@triton.jit
def pool_gradient(
    features: tl.tensor,
    bias: tl.tensor,
    pooled: tl.tensor,
    pull: tl.tensor,
    of_features: tl.tensor,
    of_bias: tl.tensor,
    n_cells: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CHANNELS: tl.constexpr,
    DROPPED: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Its cells are those before pooling. One in an even row lies in two rows of windows; so with columns."""
    image, row, column, place, is_cell = _cells(n_cells, ROWS, COLUMNS, CHANNELS, BLOCK)
    sums = tl.zeros((BLOCK, CHANNELS), tl.float32)
    for step in tl.static_range(4):
        window_row, window_column = row // 2 - step // 2, column // 2 - step % 2
        covers = is_cell & (row - 2 * window_row < 3) & (column - 2 * window_column < 3)
        source, exists = _place(image, window_row, window_column, covers, ROWS // 2, COLUMNS // 2, CHANNELS)
        share = _share(window_row, window_column, ROWS, COLUMNS, DROPPED)
        sums += tl.where(exists, _undrop(pooled, pull, source, exists) * share, 0.0)
    channel = tl.arange(0, CHANNELS)
    sums = tl.where(tl.load(features + place, is_cell, 0.0).to(tl.float32) + tl.load(bias + channel) > 0, sums, 0.0)
    tl.store(of_features + place, sums, is_cell)
    tl.store(of_bias + tl.program_id(0) * CHANNELS + channel, tl.sum(sums, 0))


@triton.jit
def _cells(
    n_cells: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, CHANNELS: tl.constexpr, BLOCK: tl.constexpr
) -> tuple:
    cell = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    place = cell.to(tl.int64) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    return cell // (ROWS * COLUMNS), cell // COLUMNS % ROWS, cell % COLUMNS, place, cell < n_cells


@triton.jit
def _place(
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    is_wanted: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> tuple:
    """Where that cell's channels lie, and whether it is in the grid."""
    cell = image.to(tl.int64) * (ROWS * COLUMNS) + (row * COLUMNS + column)
    exists = is_wanted & (row >= 0) & (row < ROWS) & (column >= 0) & (column < COLUMNS)
    return cell * CHANNELS + tl.arange(0, CHANNELS)[None, :], exists


@triton.jit
def _matrix(weights: tl.tensor, bias: tl.tensor, CHANNELS: tl.constexpr) -> tl.tensor:
    tap, channel = tl.arange(0, TAPS)[:, None], tl.arange(0, CHANNELS)[None, :]
    return tl.where(tap == 9, tl.load(bias + channel), tl.load(weights + channel * 9 + tap, tap < 9, 0.0))


@triton.jit
def _patches(
    grids: tl.tensor,
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    is_cell: tl.tensor,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> tl.tensor:
    """Shape (BLOCK, TAPS): each cell's 3x3 surroundings, then a 1 for the bias. All zero for a cell off the grid."""
    tap, is_inside = tl.arange(0, TAPS)[None, :], is_cell & (row < ROWS) & (column < COLUMNS)
    source, exists = _place(image, row + tap // 3 - 1, column + tap % 3 - 1, is_inside & (tap < 9), ROWS, COLUMNS, 1)
    return tl.where(is_inside & (tap == 9), 1.0, tl.load(grids + source, exists, 0.0))


@triton.jit
def _share(
    row: tl.tensor, column: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DROPPED: tl.constexpr
) -> tl.tensor:
    """What each cell counts for in that window, dropout's gain included. An even side's last window covers two."""
    n_covered = tl.minimum(3, ROWS - 2 * row) * tl.minimum(3, COLUMNS - 2 * column)
    return 1 / (1 - DROPPED) / tl.maximum(n_covered, 1)


@triton.jit
def _drop(values: tl.tensor, seed: tl.tensor, place: tl.tensor, DROPPED: tl.constexpr) -> tl.tensor:
    if DROPPED > 0:
        values = tl.where(tl.rand(tl.load(seed), place.to(tl.int32)) < DROPPED, 0.0, values)
    return values


@triton.jit
def _undrop(pooled: tl.tensor, pull: tl.tensor, place: tl.tensor, exists: tl.tensor) -> tl.tensor:
    """A result of zero was dropped, or had no positive cell; neither passes a gradient on."""
    return tl.where(tl.load(pooled + place, exists, 0.0) != 0, tl.load(pull + place, exists, 0.0).to(tl.float32), 0.0)
