"""The TAIGA network's first convolution, ReLU and pooling, computed only near the pixels that hold light."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class SparseStage(nn.Module):
    """The same function and gradients as the dense layers, for one input channel and a padded 3x3 kernel.

    Everywhere else the result is relu(bias). A cleaned image reaches about one cell in ten.
    """

    steps: Tensor
    windows: Tensor
    shares: Tensor

    def __init__(self, shape: tuple[int, int], pool: nn.AvgPool2d) -> None:
        super().__init__()
        n_columns = shape[1]
        # Pooling is separable, so each axis's weights follow from pooling an identity matrix.
        by_row, by_column = (pool(torch.eye(side)[:, :, None].expand(-1, -1, 3))[:, :, 0] for side in shape)
        self.pooled_shape = (by_row.shape[1], by_column.shape[1])
        (row_shares, rows), (column_shares, columns) = (
            functional.pad(weights, (0, 0, 1, 1)).topk(2, dim=1) for weights in (by_row, by_column)
        )
        # For each cell of the padded grid, the four windows that it may lie in.
        windows = rows[:, None, :, None] * self.pooled_shape[1] + columns[None, :, None, :]
        shares = row_shares[:, None, :, None] * column_shares[None, :, None, :]
        steps = [row * (n_columns + 2) + column for row in (-1, 0, 1) for column in (-1, 0, 1)]
        self.register_buffer("steps", torch.tensor(steps), persistent=False)
        self.register_buffer("windows", windows.reshape(-1, 4), persistent=False)
        self.register_buffer("shares", shares.reshape(-1, 4), persistent=False)

    def forward(self, grids: Tensor, convolution: nn.Conv2d) -> Tensor:
        padded, n_cells = functional.pad(grids[:, 0], (1, 1, 1, 1)).flatten(), len(self.windows)
        is_reached = torch.zeros(len(padded), dtype=torch.bool)
        is_reached[padded.nonzero() + self.steps] = True
        reached = (is_reached.view(-1, n_cells) & (self.shares[:, 0] > 0)).flatten().nonzero()[:, 0]
        image, cell = reached // n_cells, reached % n_cells
        entry, corner = self.shares[cell].nonzero().T
        n_windows = self.pooled_shape[0] * self.pooled_shape[1]

        assert convolution.bias is not None
        lit = functional.linear(padded[reached[:, None] + self.steps], convolution.weight.flatten(1), convolution.bias)
        dark = convolution.bias.relu().to(lit.dtype)
        change = (lit.relu() - dark).index_select(0, entry) * self.shares[cell[entry], corner, None].to(lit.dtype)
        pooled = dark.expand(len(grids) * n_windows, -1).contiguous()
        pooled.index_add_(0, image[entry] * n_windows + self.windows[cell[entry], corner], change)
        return pooled.view(len(grids), *self.pooled_shape, len(dark)).permute(0, 3, 1, 2)
