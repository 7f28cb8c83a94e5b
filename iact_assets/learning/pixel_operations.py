"""Differentiable sums between the pixels of a batch, their neighbours and their images.

PyTorch's own gradients of these scatter one row at a time on a CPU. Here both directions are gathers.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from iact_assets.learning.batches import Batch


class PixelGraph:
    """Which pixel belongs to which image and touches which other. Values have shape (n_pixels, channels)."""

    def __init__(self, batch: Batch) -> None:
        self.image_of_pixel, self.n_images = batch.image_of_pixel, batch.n_images
        self.on_cpu = batch.offsets.device.type == "cpu"
        self.starts = batch.offsets[:-1].int()
        self.pixels = torch.arange(len(batch.pixel_values), dtype=torch.int32, device=batch.offsets.device)
        # A missing neighbour is the pixel itself, which keeps the operation its own transpose.
        self.neighbors = batch.pixel_links + self.pixels[:, None]

    def sum_over_image(self, values: Tensor, weights: Tensor) -> Tensor:
        return _SumOverImage.apply(values, weights, self)

    def spread_over_image(self, by_image: Tensor) -> Tensor:
        return _SpreadOverImage.apply(by_image, self)

    def sum_of_neighbors(self, values: Tensor) -> Tensor:
        return _SumOfNeighbors.apply(values, self)

    def _sum(self, values: Tensor, weights: Tensor | None) -> Tensor:
        if self.on_cpu:
            return functional.embedding_bag(self.pixels, values, self.starts, mode="sum", per_sample_weights=weights)
        weighted = values.float() if weights is None else values * weights[:, None]
        return weighted.new_zeros(self.n_images, values.shape[1]).index_add_(0, self.image_of_pixel, weighted)

    def _sum_neighbors(self, values: Tensor) -> Tensor:
        return functional.embedding_bag(self.neighbors, values, mode="sum")


class _SumOverImage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weights: Tensor, graph: PixelGraph) -> Tensor:
        context.graph, context.weights = graph, weights
        return graph._sum(values.detach(), weights)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0].index_select(0, context.graph.image_of_pixel).mul_(context.weights[:, None]), None, None


class _SpreadOverImage(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, by_image: Tensor, graph: PixelGraph) -> Tensor:
        context.graph = graph
        return by_image.index_select(0, graph.image_of_pixel)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.graph._sum(gradients[0], None), None


class _SumOfNeighbors(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, graph: PixelGraph) -> Tensor:
        context.graph = graph
        return graph._sum_neighbors(values.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.graph._sum_neighbors(gradients[0]), None
