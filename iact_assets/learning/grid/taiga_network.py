"""The network of Postnikov et al., arXiv:1907.10480. One is trained for the class, another for the energy."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.grid.fused_stages import fused_stages
from iact_assets.learning.grid.inputs import GridInputs
from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.network import Network, Recipe, adam
from iact_assets.learning.loop.targets import ENERGY_TEV, IS_GAMMA
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet

_KERNELS = 32
_DROPPED_AFTER_POOLING = 0.1
_LEAST_ENERGY = 0.01
"""In units of the mean target. The output is linear, so nothing else keeps it positive."""


class TaigaNetwork(Network):
    target_scale: Tensor
    prediction_batch_size = 128

    def __init__(self, camera: Camera, task: str, settings: TrainingSettings) -> None:
        turns = [index for index, symmetry in enumerate(symmetries(camera)) if not symmetry.is_mirror]
        super().__init__(camera, (task,), settings.halo_rings != 0, [0] if settings.rotations is False else turns)
        self.learns_ratio = settings.energy_target == "ratio"
        # Average pooling thins out a sparse image; with smaller inputs, Adagrad takes many epochs to get going.
        self.inputs = GridInputs(camera, "oblique", with_time_and_mask=False, charge_gain=3.0)
        if min(self.inputs.blank.shape[:2]) < 8:
            raise ValueError(f"{camera.name} is too small for the TAIGA network, which needs a grid of 8x8")
        self.convolutions = nn.Sequential(*_stage(1), *_stage(_KERNELS), *_stage(_KERNELS))
        n_flat = _KERNELS * (self.inputs.blank.shape[0] // 8) * (self.inputs.blank.shape[1] // 8)
        self.first_dense = nn.Sequential(nn.Flatten(), nn.Linear(n_flat, 32), nn.ReLU())
        self.rest = nn.Sequential(nn.Dropout(0.5), nn.Linear(32, 16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 1))
        self.register_buffer("target_scale", torch.tensor(1.0))
        self.convolutions.to(memory_format=torch.channels_last)

    def adapt(self, images: ImageSet, rows: IntArray, targets: FloatArray) -> None:
        divisor = images.columns["hillas_intensity"][rows] if self.learns_ratio else 1
        self.target_scale.fill_(float(np.mean(targets[:, ENERGY_TEV] / divisor)))
        for layer in self.modules():
            # TensorFlow's start, which the paper's learning rates were chosen for.
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def recipe(self, n_images: int, device: torch.device) -> Recipe:
        optimizer, rate = (_adagrad, 0.05) if self.tasks == ("gammaness",) else (adam(), 1e-3)
        return Recipe(optimizer, rate, batch_size=128, max_epochs=150, patience=30, gains_from_bfloat16_on_cpu=True)

    def encode(self, images: ImageSet, rows: IntArray, rng: np.random.Generator | None = None) -> Batch:
        return self.inputs.encode(images, rows, *self.detail)

    def forward(self, batch: Batch, symmetry: Tensor | None) -> tuple[Tensor, Tensor]:
        grids = self.inputs(batch, symmetry)
        if grids.device.type == "cpu":
            layers = [layer for layer in self.convolutions if isinstance(layer, nn.Conv2d)]
            features = fused_stages(grids, layers, _DROPPED_AFTER_POOLING * self.training)
        else:
            features = self.compiled(self.convolutions, grids)
        latent = self.first_dense(features)
        return self.rest(latent)[:, 0], latent

    def losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        if self.tasks == ("gammaness",):
            is_gamma = batch.targets[:, IS_GAMMA]
            return {"gammaness": functional.binary_cross_entropy_with_logits(outputs, is_gamma, reduction="none")}
        return {"energy": (outputs - batch.targets[:, ENERGY_TEV] / self._unit_tev(batch)) ** 2}

    def answers(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        if self.tasks == ("gammaness",):
            return {"gammaness": outputs}
        return {"reco_energy": outputs.clamp(min=_LEAST_ENERGY) * self._unit_tev(batch)}

    def _unit_tev(self, batch: Batch) -> Tensor:
        return self.target_scale * batch.image_values[:, 0] if self.learns_ratio else self.target_scale


def _stage(channels_in: int) -> list[nn.Module]:
    convolution, pooling = nn.Conv2d(channels_in, _KERNELS, 3, padding=1), nn.AvgPool2d(3, stride=2, ceil_mode=True)
    return [convolution, nn.ReLU(inplace=True), pooling, nn.Dropout(_DROPPED_AFTER_POOLING)]


def _adagrad(parameters: Iterable[nn.Parameter], rate: float, device: torch.device) -> torch.optim.Optimizer:
    # TensorFlow's accumulator starts at 0.1; from PyTorch's 0, the first step moves every weight by the whole rate.
    return torch.optim.Adagrad(parameters, rate, initial_accumulator_value=0.1, foreach=True)
