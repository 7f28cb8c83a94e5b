"""The layers of the default network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.pixel_operations import PixelGraph
from iact_assets.learning.shower_inputs import N_IMAGE_INPUTS, N_PIXEL_INPUTS, N_PLACE, N_SHAPE

N_CLASS_OUTPUTS, N_ENERGY_OUTPUTS, N_DIRECTION_OUTPUTS = 1, 2, 10


@dataclass(frozen=True)
class Size:
    members: int
    pixel_channels: int
    image_channels: int
    blocks: int
    dropout: float
    neighbors: bool = True
    deep: int = 1
    smooth: bool = False


class Member(nn.Module):
    """One network of the ensemble. It keeps a vector for each pixel and one for the image, which update each other."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        pixel, image = size.pixel_channels, size.image_channels
        self.size = size
        self.embed_pixels = nn.Linear(N_PIXEL_INPUTS, pixel)
        self.embed_image = nn.Linear(N_SHAPE + N_PLACE, image)
        self.blocks = nn.ModuleList(_Block(size) for _ in range(size.blocks))
        self.gather = _Gather(size)
        self.mix = nn.Sequential(*(_Residual(size) for _ in range(size.deep)), nn.LayerNorm(image))
        self.class_and_direction = nn.Linear(image, N_CLASS_OUTPUTS + N_DIRECTION_OUTPUTS)
        self.energy = nn.Sequential(
            nn.Linear(image + N_IMAGE_INPUTS, image), nn.SiLU(), nn.Linear(image, N_ENERGY_OUTPUTS)
        )

    def forward(
        self, graph: PixelGraph, pixel_inputs: Tensor, weights: Tensor, shared_inputs: Tensor, energy_inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        pixels = self.embed_pixels(pixel_inputs)
        pixels = functional.silu(pixels) if self.size.smooth else pixels.relu_()
        image = self.embed_image(shared_inputs)
        for block in self.blocks:
            pixels, image = block(graph, weights, pixels, image)
        latent = self.mix(self.gather(graph, weights, pixels, image))
        with torch.autocast(latent.device.type, enabled=False):
            latent = latent.float()
            energy = self.energy(torch.cat([latent, energy_inputs], dim=1))
            return torch.cat([self.class_and_direction(latent), energy], dim=1), latent


class _Residual(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width = size.image_channels
        self.layers = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Dropout(size.dropout), nn.Linear(width, width)
        )

    def forward(self, image: Tensor) -> Tensor:
        return image + self.layers(image)


class _Gather(nn.Module):
    """Adds to the image's vector what its pixels hold, summed evenly and by charge."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * size.pixel_channels, size.image_channels)
        self.residual = _Residual(size)

    def forward(self, graph: PixelGraph, weights: Tensor, pixels: Tensor, image: Tensor) -> Tensor:
        sums = torch.cat([graph.sum_over_image(pixels, weight) for weight in weights], dim=1)
        return self.residual(image + self.linear(sums))


class _Block(nn.Module):
    """A convolution on the camera's lattice, steered by the image's vector."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self.gather = _Gather(size)
        self.from_image = nn.Linear(size.image_channels, size.pixel_channels)
        self.from_pixel = nn.Linear(size.pixel_channels, size.pixel_channels, bias=False)
        self.from_neighbors = (
            nn.Linear(size.pixel_channels, size.pixel_channels, bias=False) if size.neighbors else None
        )

    def forward(self, graph: PixelGraph, weights: Tensor, pixels: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        image = self.gather(graph, weights, pixels, image)
        update = graph.spread_over_image(self.from_image(image))
        update = torch.addmm(update, pixels, self.from_pixel.weight.T)
        if self.from_neighbors is not None:
            update = torch.addmm(update, graph.sum_of_neighbors(pixels), self.from_neighbors.weight.T, alpha=1 / 6)
        return pixels + (functional.silu(update) if self.size.smooth else update.relu_()), image
