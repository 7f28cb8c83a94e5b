"""The TAIGA network's convolution stages on a GPU, where PyTorch's ReLU, pooling and dropout cost the most.

Importing this needs Triton, which comes with PyTorch's CUDA builds for Linux.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.grid import triton_kernels as kernels

_BLOCK = 64


def triton_stages(grids: Tensor, convolutions: list[nn.Conv2d], dropped: float) -> Tensor:
    """Each convolution, followed by ReLU, AvgPool2d(3, 2, ceil_mode=True) and dropout of that share."""
    first, *others = convolutions
    place = grids.device.type
    dtype = torch.get_autocast_dtype(place) if torch.is_autocast_enabled(place) else torch.float32
    # Drawn on the card, so that each replay of a captured step drops other cells.
    seeds = grids.new_empty(len(convolutions), 2, dtype=torch.int64)
    if dropped:
        seeds.random_()
    features = _FirstStage.apply(grids.contiguous(), first.weight, first.bias, seeds[0], dropped, dtype)
    for layer, seed in zip(others, seeds[1:], strict=True):
        features = _Pooling.apply(functional.conv2d(features, layer.weight, padding=1), layer.bias, seed, dropped)
    return features


class _FirstStage(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, grids: Tensor, weight: Tensor, bias: Tensor, seed: Tensor, dropped: float, dtype: torch.dtype
    ) -> Tensor:
        pooled, weight = _empty_pooled(grids, len(bias), dtype), weight.contiguous()
        context.sizes = (*grids.shape[2:], len(bias), dropped)
        _launch(kernels.convolve_and_pool, pooled, (grids, weight, bias, seed, pooled), context.sizes)
        context.save_for_backward(grids, weight, bias, pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        grids, weight, bias, pooled = context.saved_tensors
        parts = bias.new_empty(_n_programs(pooled), kernels.TAPS.value, len(bias))
        tensors = (grids, weight, bias, pooled, _channels_last(pulls[0]), parts)
        _launch(kernels.convolve_and_pool_gradient, pooled, tensors, context.sizes)
        of_matrix = parts.sum(dim=0)
        return None, of_matrix[:9].T.reshape(weight.shape), of_matrix[9], None, None, None


class _Pooling(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, bias: Tensor, seed: Tensor, dropped: float) -> Tensor:
        features, pooled = _channels_last(features), _empty_pooled(features, len(bias), features.dtype)
        context.sizes = (*features.shape[2:], len(bias), dropped)
        _launch(kernels.pool, pooled, (features, bias, seed, pooled), context.sizes)
        context.save_for_backward(features, bias, pooled)
        return pooled

    @staticmethod
    def backward(context: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        features, bias, pooled = context.saved_tensors
        of_features, parts = torch.empty_like(features), bias.new_empty(_n_programs(features), len(bias))
        tensors = (features, bias, pooled, _channels_last(pulls[0]), of_features, parts)
        _launch(kernels.pool_gradient, features, tensors, context.sizes)
        return of_features, parts.sum(dim=0), None, None


def _empty_pooled(features: Tensor, n_channels: int, dtype: torch.dtype) -> Tensor:
    n_images, _, n_rows, n_columns = features.shape
    return features.new_empty(n_images, n_rows // 2, n_columns // 2, n_channels, dtype=dtype).permute(0, 3, 1, 2)


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def _launch(kernel: Any, covered: Tensor, tensors: tuple[Tensor, ...], sizes: tuple) -> None:
    n_cells = covered.numel() // covered.shape[1]
    kernel[(_n_programs(covered),)](*tensors, n_cells, *sizes, _BLOCK, enable_fp_fusion=True)


def _n_programs(covered: Tensor) -> int:
    return math.ceil(covered.numel() / covered.shape[1] / _BLOCK)
