"""The TAIGA network's convolution stages on a CPU, where PyTorch spends more time between convolutions than in them."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.grid import pooling_kernels as kernels
from iact_assets.science.arrays import FloatArray


def fused_stages(grids: Tensor, convolutions: list[nn.Conv2d], dropped: float) -> Tensor:
    """Each convolution, followed by ReLU, AvgPool2d(3, 2, ceil_mode=True) and dropout of that share."""
    first, *others = convolutions
    dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
    features = _FirstStage.apply(grids, first.weight, first.bias, dropped, dtype)
    for convolution in others:
        features = _Pooling.apply(convolution(features), dropped)
    return features


class _FirstStage(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, grids: Tensor, weight: Tensor, bias: Tensor, dropped: float, dtype: torch.dtype
    ) -> Tensor:
        shares = _shares(*grids.shape[2:], dropped)
        pooled = _empty((len(grids), len(bias), *shares.shape), dtype)
        padded, weights = functional.pad(grids[:, 0], (1, 1, 1, 1)), weight.detach()[:, 0].permute(1, 2, 0).contiguous()
        inputs = (padded.numpy(), weights.numpy(), bias.detach().numpy(), shares, dropped)
        kernels.convolve_and_pool(*inputs, _seed(dropped), _array(pooled))
        context.inputs = inputs
        context.save_for_backward(pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        arrays = map(_array, (*context.saved_tensors, *pulls))
        of_weights, of_bias = map(torch.from_numpy, kernels.convolve_and_pool_gradient(*context.inputs, *arrays))
        return None, of_weights.permute(2, 0, 1)[:, None], of_bias, None, None


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, grids: Tensor, dropped: float) -> Tensor:
        context.shares = _shares(*grids.shape[2:], dropped)
        pooled = _empty((*grids.shape[:2], *context.shares.shape), grids.dtype)
        kernels.pool(_array(grids), context.shares, dropped, _seed(dropped), _array(pooled))
        context.save_for_backward(grids, pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor, None]:
        grids, pooled = context.saved_tensors
        gradient = _empty(grids.shape, grids.dtype)
        kernels.pool_gradient(_array(grids), context.shares, *map(_array, (pooled, *pulls, gradient)))
        return gradient, None


@cache
def _shares(n_rows: int, n_columns: int, dropped: float) -> FloatArray:
    """The last window of an even side covers only two cells."""
    rows, columns = (np.minimum(3, side - 2 * np.arange(side // 2)) for side in (n_rows, n_columns))
    return (1 / (1 - dropped) / np.outer(rows, columns)).astype(np.float32)


def _seed(dropped: float) -> int:
    return int(torch.randint(2**32, ())) if dropped else 0


def _empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype, memory_format=torch.channels_last)


def _array(features: Tensor) -> np.ndarray:
    channels_last = features.detach().permute(0, 2, 3, 1).contiguous()
    return (channels_last.view(torch.uint16) if features.dtype == torch.bfloat16 else channels_last).numpy()
