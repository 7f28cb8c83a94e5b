"""Differentiable sums between the pixels of a batch and their images.

PyTorch's own gradients of these scatter one row at a time on a CPU. Here both directions are gathers.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from iact_assets.learning.loop.batches import Batch


class PixelGroups:
    """Which pixel belongs to which image. Pixel values have shape (n_pixels, channels)."""

    def __init__(self, batch: Batch) -> None:
        self.image_of_pixel, self.n_images = batch.image_of_pixel, batch.n_images
        self.on_cpu = batch.offsets.device.type == "cpu"
        if self.on_cpu:
            self.starts, self.pixels = batch.offsets[:-1], torch.arange(len(batch.pixel_values))

    def sum_over_image(self, values: Tensor, weights: Tensor) -> Tensor:
        """Shape (n_images, n_weightings * channels), for weights of shape (n_weightings, n_pixels)."""
        return _SumOverImage.apply(values, weights, self)

    def spread_over_image(self, by_image: Tensor) -> Tensor:
        return _SpreadOverImage.apply(by_image, self)

    def _sum(self, values: Tensor, weights: Tensor | None) -> Tensor:
        if self.on_cpu:
            return functional.embedding_bag(self.pixels, values, self.starts, mode="sum", per_sample_weights=weights)
        weighted = values.float() if weights is None else values * weights[:, None]
        return weighted.new_zeros(self.n_images, values.shape[1]).index_add_(0, self.image_of_pixel, weighted)


class _SumOverImage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weights: Tensor, groups: PixelGroups) -> Tensor:
        context.groups, context.weights = groups, weights
        return torch.cat([groups._sum(values.detach(), weighting) for weighting in weights], dim=1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        weights, image = context.weights.T, context.groups.image_of_pixel
        parts = gradients[0].reshape(len(gradients[0]) * weights.shape[1], -1)
        sources = image[:, None] * weights.shape[1] + torch.arange(weights.shape[1], device=image.device)
        return functional.embedding_bag(sources, parts, mode="sum", per_sample_weights=weights.contiguous()), None, None


class _SpreadOverImage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, by_image: Tensor, groups: PixelGroups) -> Tensor:
        context.groups = groups
        return by_image.index_select(0, groups.image_of_pixel)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.groups._sum(gradients[0], None), None
