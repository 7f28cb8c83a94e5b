"""The default network: gammaness, energy and direction, with uncertainties, from the pixels around the shower."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.muon import Muon
from iact_assets.learning.loop.network import Network, Recipe
from iact_assets.learning.loop.targets import ENERGY_TEV, FOV_LAT_DEG, FOV_LON_DEG, IS_GAMMA, WEIGHT
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.shower import inputs
from iact_assets.learning.shower import outputs as out
from iact_assets.learning.shower.kernels import N_PIXEL_INPUTS, PIXEL_INPUTS_ODD_IN_MIRROR
from iact_assets.learning.shower.layers import N_OUTPUTS, Member, Size
from iact_assets.learning.shower.pixel_operations import PixelGroups
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet
from iact_assets.science.sources import is_point_like

_LOSS_WEIGHT = {"gammaness": 4.0, "energy": 1.0, "direction": 1.0}
_HIDDEN_SHARE = 0.015
"""Of the training images, for each of: no halo, no times, neither, and a halo of one ring."""
_WRONG_SOURCE_SHARE = 0.1
_DECAYS_WITH_SOURCE = {"decay": 0.1, "other_decay": 0.1}


class ShowerNetwork(Network):
    """With `source_deg`, it also knows where each image lies from that place, which is for energy only."""

    input_mean: Tensor
    input_gain: Tensor
    shared_mask: Tensor
    energy_line: Tensor
    disp_deg: Tensor
    is_mirror: Tensor
    odd_pixel_inputs: Tensor
    odd_image_inputs: Tensor
    odd_outputs: Tensor
    prediction_batch_size = 256

    def __init__(
        self,
        camera: Camera,
        tasks: tuple[str, ...],
        settings: TrainingSettings,
        size: Size,
        source_deg: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(camera, tasks, settings.halo_rings != 0, [0] if settings.rotations is False else [0, -1])
        if source_deg is not None:
            size = replace(size, input_noise=0.0, dropout=0.0)  # they would blur the distance that it is given
        self.size, self.source_deg, self.halo_rings = size, source_deg, settings.halo_rings
        self.members = nn.ModuleList(Member(size) for _ in range(size.members))
        self.register_buffer("input_mean", torch.zeros(inputs.N_IMAGE_INPUTS))
        self.register_buffer("input_gain", torch.ones(inputs.N_IMAGE_INPUTS))
        self.register_buffer("shared_mask", torch.ones(inputs.N_SHAPE + inputs.N_PLACE))
        self.register_buffer("energy_line", torch.zeros(2))
        self.register_buffer("disp_deg", torch.tensor(1.0))
        # The extra last one is for training: a shower's mirror image is as likely as itself, whatever the camera.
        is_mirror = [*(symmetry.is_mirror for symmetry in symmetries(camera)), True]
        self.register_buffer("is_mirror", torch.tensor(is_mirror).float(), persistent=False)
        for name, length, odd in (
            ("odd_pixel_inputs", N_PIXEL_INPUTS, list(PIXEL_INPUTS_ODD_IN_MIRROR)),
            ("odd_image_inputs", inputs.N_IMAGE_INPUTS, [inputs.PLACE_ACROSS]),
            ("odd_outputs", N_OUTPUTS, out.ACROSS),
        ):
            self.register_buffer(name, torch.zeros(length), persistent=False)
            getattr(self, name)[odd] = 1

    def adapt(self, images: ImageSet, rows: IntArray, targets: FloatArray) -> None:
        described = self.encode(images, rows, np.random.default_rng(0)).image_values.numpy().astype(np.float64)
        known = np.ma.masked_invalid(described[:, inputs.N_FRAME :])
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        mean[inputs.PLACE_ACROSS] = 0
        self.input_mean.copy_(torch.from_numpy(mean))
        # What did not vary in training cannot have been learnt, and is ignored later.
        self.input_gain.copy_(torch.from_numpy((spread > 2e-3) / np.maximum(spread, 0.05)))
        if self.source_deg is None:
            self.input_gain[inputs.AXIS_IN_CAMERA] = 0
        if (has_energy := targets[:, WEIGHT["energy"]] > 0).any():
            log_size, log_energy = described[has_energy, inputs.LOG_SIZE], np.log(targets[has_energy, ENERGY_TEV])
            self.energy_line.copy_(torch.from_numpy(np.linalg.lstsq(np.vander(log_size, 2), log_energy)[0]))
        if (has_direction := targets[:, WEIGHT["direction"]] > 0).any():
            source = targets[has_direction][:, [FOV_LON_DEG, FOV_LAT_DEG]]
            disp_deg = np.median(np.linalg.norm(source - described[has_direction, :2], axis=1))
            self.disp_deg.fill_(max(float(disp_deg), 0.01))
            if is_point_like(source):
                self.shared_mask[inputs.N_SHAPE :] = 0

    def recipe(self, n_images: int, device: torch.device) -> Recipe:
        """Larger samples get larger batches, fewer epochs and less weight decay."""
        epochs = round(30 * (2800 / n_images) ** 0.12)
        decay = min(0.2, 0.2 * (2800 / n_images) ** 0.33)
        # Decay in the norms and heads shrinks the rare large answers, such as a TeV shower's distance to its source.
        decays = {"decay": decay, "other_decay": decay / 5} if self.source_deg is None else _DECAYS_WITH_SOURCE
        return Recipe(
            partial(Muon, **decays),
            learning_rate=1e-2,
            batch_size=2 ** round(math.log2(min(1024, max(32, 1.2 * math.sqrt(n_images))))),
            max_epochs=epochs,
            patience=epochs // 2,
            schedule=_warm_up_and_decay,
            averaged_share=0.08,
            max_gradient_norm=1.0,
        )

    def encode(self, images: ImageSet, rows: IntArray, rng: np.random.Generator | None = None) -> Batch:
        """In training, a few images lose halo or times, or get a wrong source, so that the network can cope."""
        uses_halo, uses_times = self.detail
        rings, with_times = np.full(len(rows), self.halo_rings * uses_halo), np.full(len(rows), uses_times)
        source = np.full(len(rows), complex(*self.source_deg or (np.nan, np.nan)))
        if rng is not None:
            case = (rng.random(len(rows)) / _HIDDEN_SHARE).astype(int)
            rings = np.where(case < 3, np.minimum(rings, case == 0), rings)
            with_times &= (case != 2) & (case != 3)
            if self.source_deg is not None:
                source *= np.exp(2j * np.pi * rng.random(len(rows)) * (rng.random(len(rows)) < _WRONG_SOURCE_SHARE))
        view = inputs.View(rings, with_times, np.column_stack([source.real, source.imag]))
        return inputs.encode_showers(images, rows, view)

    def forward(self, batch: Batch, symmetry: Tensor | None) -> tuple[Tensor, Tensor]:
        """Outputs have shape (members, n_images, 13). A turn changes nothing, since the inputs turn with the image."""
        pixel_inputs = batch.pixel_values[:, :N_PIXEL_INPUTS]
        weights = batch.pixel_values[:, N_PIXEL_INPUTS:].T.contiguous()
        scaled = (batch.image_values[:, inputs.N_FRAME :] - self.input_mean) * self.input_gain
        image_inputs = scaled.nan_to_num(0, 0, 0).clamp(-8, 8)
        if self.training and self.size.input_noise:
            image_inputs = image_inputs + torch.randn_like(scaled) * (self.size.input_noise * (self.input_gain > 0))
        if symmetry is not None:
            flip = -2 * self.is_mirror[symmetry][:, None]
            pixel_inputs = (1 + flip * self.odd_pixel_inputs).index_select(0, batch.image_of_pixel).mul_(pixel_inputs)
            image_inputs = image_inputs * (1 + flip * self.odd_image_inputs)
        shared_inputs, groups = image_inputs[:, : len(self.shared_mask)] * self.shared_mask, PixelGroups(batch)
        results = [member(groups, pixel_inputs, weights, shared_inputs, image_inputs) for member in self.members]
        outputs = torch.stack([output for output, _ in results])
        return outputs if symmetry is None else outputs * (1 + flip * self.odd_outputs), results[0][1]

    def losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        """In training each member answers for itself. In validation their mean does, as it will in use."""
        outputs, losses = outputs if self.training else outputs.mean(dim=0, keepdim=True), {}
        if "gammaness" in self.tasks:
            losses["gammaness"] = out.cross_entropy(outputs[..., out.CLASS_LOGIT], batch.targets[:, IS_GAMMA])
        if "energy" in self.tasks:
            miss = self._log_energy(batch, outputs) - batch.targets[:, ENERGY_TEV].log()
            losses["energy"] = out.surprise(miss, outputs[..., out.LOG_ENERGY_ERROR])
        if "direction" in self.tasks:
            lon, lat, cos, sin = batch.image_values[:, : inputs.N_FRAME].T
            to_lon = (batch.targets[:, FOV_LON_DEG] - lon) / self.disp_deg
            to_lat = (batch.targets[:, FOV_LAT_DEG] - lat) / self.disp_deg
            losses["direction"] = out.direction_loss(outputs, to_lon * cos + to_lat * sin, to_lat * cos - to_lon * sin)
        return {task: _LOSS_WEIGHT[task] * loss for task, loss in losses.items()}

    def answers(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        outputs, answers = outputs.mean(dim=0), {}
        if "gammaness" in self.tasks:
            answers["gammaness"] = outputs[:, out.CLASS_LOGIT]
        if "energy" in self.tasks:
            answers["reco_energy"] = self._log_energy(batch, outputs).clamp(-30, 30).exp()
            answers["reco_energy_uncert"] = answers["reco_energy"] * out.error_from(outputs[:, out.LOG_ENERGY_ERROR])
        if "direction" in self.tasks:
            along, across = (self.disp_deg * step for step in out.step_to_source(outputs))
            lon, lat, cos, sin = batch.image_values[:, : inputs.N_FRAME].T
            answers["reco_fov_lon"] = lon + along * cos - across * sin
            answers["reco_fov_lat"] = lat + along * sin + across * cos
            answers["reco_direction_uncert"] = self.disp_deg * out.error_from(outputs[:, out.LOG_RADIUS])
        return answers

    def _log_energy(self, batch: Batch, outputs: Tensor) -> Tensor:
        expected = self.energy_line[0] * batch.image_values[:, inputs.LOG_SIZE] + self.energy_line[1]
        return expected + outputs[..., out.LOG_ENERGY]


def _warm_up_and_decay(epochs_done: float, max_epochs: int) -> float:
    progress = epochs_done / max_epochs
    return min(0.05 + progress / 0.05, 1.02 - progress, 1.0)
