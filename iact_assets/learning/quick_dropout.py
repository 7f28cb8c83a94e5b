"""Dropout that spends less time on random numbers."""

import torch
from torch import Tensor, nn


class QuickDropout(nn.Dropout):
    """On a CPU, PyTorch's draws cost nearly as much as a small convolution. This gets four from each 64 random bits."""

    def forward(self, input: Tensor) -> Tensor:
        is_dense = input.is_contiguous() or input.is_contiguous(memory_format=torch.channels_last)
        if not (self.training and input.device.type == "cpu" and is_dense):
            return super().forward(input)
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16).as_strided(input.shape, input.stride())
        return input * (draws >= round(2**16 * (self.p - 0.5))).to(input.dtype).div_(1 - self.p)
