"""The layers of the default network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.shower.inputs import N_IMAGE_INPUTS, N_PLACE, N_SHAPE
from iact_assets.learning.shower.kernels import N_PIXEL_INPUTS
from iact_assets.learning.shower.pixel_operations import PixelGroups

N_OUTPUTS, N_ENERGY_OUTPUTS = 13, 2


@dataclass(frozen=True)
class Size:
    members: int
    """Networks whose outputs are averaged. Only stored models have more than one."""
    pixel_channels: int
    image_channels: int
    pixel_layers: int
    input_noise: float
    """Added to the image inputs in training, in standard deviations. It keeps a small sample from being memorised."""
    dropout: float = 0.0
    """Of the sums over the pixels, to the same end."""


def size_for(n_images: int, width_factor: float = 1.0) -> Size:
    """Few images call for a small network, and for more noise in its training."""
    pixel_channels = 64 if n_images < 60_000 else 96
    image_channels = 64 if n_images < 10_000 else 96 if n_images < 300_000 else 160
    widths = (max(2, round(channels * width_factor)) for channels in (pixel_channels, image_channels))
    scarcity = min(1.0, 4000 / n_images)
    return Size(1, next(widths), next(widths), 2, round(0.55 * scarcity**0.5, 3), round(0.15 * scarcity**0.3, 3))


class Member(nn.Module):
    """One network of the ensemble. It keeps a vector for each pixel and one for the image, which update each other."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        pixel, image = size.pixel_channels, size.image_channels
        self.embed_pixels = nn.Linear(N_PIXEL_INPUTS, pixel)
        self.embed_image = nn.Linear(N_SHAPE + N_PLACE, image)
        self.gathers = nn.ModuleList(_Gather(size) for _ in range(size.pixel_layers))
        self.updates = nn.ModuleList(_Update(size) for _ in range(size.pixel_layers - 1))
        self.mix = nn.Sequential(_Residual(image), nn.LayerNorm(image))
        self.class_and_direction = nn.Linear(image, N_OUTPUTS - N_ENERGY_OUTPUTS)
        self.energy = nn.Sequential(
            nn.Linear(image + N_IMAGE_INPUTS, image), nn.SiLU(), nn.Linear(image, N_ENERGY_OUTPUTS)
        )

    def forward(
        self, groups: PixelGroups, pixel_inputs: Tensor, weights: Tensor, shared_inputs: Tensor, energy_inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The outputs, energy's last, and the vector that the heads read."""
        pixels = _activate(self.embed_pixels(pixel_inputs))
        image = self.gathers[0](groups, weights, pixels, self.embed_image(shared_inputs))
        for index, update in enumerate(self.updates, start=1):
            pixels = update(groups, pixels, image)
            image = self.gathers[index](groups, weights, pixels, image)
        latent = self.mix(image)
        # bfloat16 would round a direction to a good part of its error.
        with torch.autocast(latent.device.type, enabled=False):
            latent = latent.float()
            energy = self.energy(torch.cat([latent, energy_inputs], dim=1))
            return torch.cat([self.class_and_direction(latent), energy], dim=1), latent


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, image: Tensor) -> Tensor:
        return image + self.layers(image)


class _Gather(nn.Module):
    """Adds to the image's vector what its pixels hold, summed evenly and by charge."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.dropout = nn.Dropout(size.dropout)
        self.linear = nn.Linear(2 * size.pixel_channels, size.image_channels)
        self.residual = _Residual(size.image_channels)

    def forward(self, groups: PixelGroups, weights: Tensor, pixels: Tensor, image: Tensor) -> Tensor:
        return self.residual(image + self.linear(self.dropout(groups.sum_over_image(pixels, weights))))


class _Update(nn.Module):
    """Looks at each pixel again, now knowing the whole image."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.from_image = nn.Linear(size.image_channels, size.pixel_channels)
        self.from_pixel = nn.Linear(size.pixel_channels, size.pixel_channels, bias=False)

    def forward(self, groups: PixelGroups, pixels: Tensor, image: Tensor) -> Tensor:
        update = groups.spread_over_image(self.from_image(image))
        return _activate(update.addmm_(pixels, self.from_pixel.weight.T.to(pixels.dtype)))


def _activate(pixels: Tensor) -> Tensor:
    return functional.silu(pixels, inplace=not torch.is_grad_enabled())
