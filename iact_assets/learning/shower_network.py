"""The default network: gammaness, energy and direction, with uncertainties, from the pixels around the shower."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning import shower_inputs as inputs
from iact_assets.learning.batches import Batch
from iact_assets.learning.network import Network, Recipe, adam
from iact_assets.learning.pixel_operations import PixelGraph
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.shower_layers import Member, Size
from iact_assets.learning.targets import ENERGY_TEV, FOV_LAT_DEG, FOV_LON_DEG, IS_GAMMA, WEIGHT, is_point_like
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet
from iact_assets.science.metrics import CONTAINMENT

# A member's outputs. The source lies ahead of the image or behind it, and each pair holds one value for each case.
_CLASS_LOGIT, _AHEAD_LOGIT, _LOG_RADIUS = 0, 1, 2
_ALONG, _ACROSS, _LOG_ALONG_ERROR, _LOG_ACROSS_ERROR = slice(3, 5), slice(5, 7), slice(7, 9), slice(9, 11)
_LOG_ENERGY, _LOG_ENERGY_ERROR = 11, 12

K: dict = {
    "hidden": 0.05,
    "rate": 5e-3,
    "decay": 0.1,
    "batch": None,
    "avg": 0.1,
    "cw": 4.0,
    "ew": 1.0,
    "dw": 0.5,
    "beta": 0.0,
    "place": None,
    "clip": 1.0,
}


def size_for(n_images: int, width_factor: float) -> Size:
    return Size(1, round(32 * width_factor), round(96 * width_factor), 2, 0.0)


class ShowerNetwork(Network):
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

    def __init__(self, camera: Camera, tasks: tuple[str, ...], settings: TrainingSettings, size: Size) -> None:
        is_mirror = [symmetry.is_mirror for symmetry in symmetries(camera)]
        super().__init__(camera, tasks, settings.halo_rings != 0, [0] if settings.rotations is False else [0, -1])
        self.size = size
        self.members = nn.ModuleList(Member(size) for _ in range(size.members))
        self.register_buffer("input_mean", torch.zeros(inputs.N_IMAGE_INPUTS))
        self.register_buffer("input_gain", torch.ones(inputs.N_IMAGE_INPUTS))
        self.register_buffer("shared_mask", torch.ones(inputs.N_SHAPE + inputs.N_PLACE))
        self.register_buffer("energy_line", torch.zeros(2))
        self.register_buffer("disp_deg", torch.tensor(1.0))
        # A shower's mirror image is as likely as itself, even in a camera that has no mirror symmetry.
        self.register_buffer("is_mirror", torch.tensor([*is_mirror, True]).float(), persistent=False)
        for name, length, odd in (
            ("odd_pixel_inputs", inputs.N_PIXEL_INPUTS, list(inputs.PIXEL_INPUTS_ODD_IN_MIRROR)),
            ("odd_image_inputs", inputs.N_IMAGE_INPUTS, [inputs.PLACE_ACROSS]),
            ("odd_outputs", _LOG_ENERGY_ERROR + 1, _ACROSS),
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
        if (has_energy := targets[:, WEIGHT["energy"]] > 0).any():
            log_size, log_energy = described[has_energy, inputs.LOG_SIZE], np.log(targets[has_energy, ENERGY_TEV])
            line = np.linalg.lstsq(np.vander(log_size, 2), log_energy)[0]
            self.energy_line.copy_(torch.from_numpy(line))
        if (has_direction := targets[:, WEIGHT["direction"]] > 0).any():
            source = targets[has_direction][:, [FOV_LON_DEG, FOV_LAT_DEG]]
            disp_deg = np.median(np.linalg.norm(source - described[has_direction, :2], axis=1))
            self.disp_deg.fill_(max(float(disp_deg), 0.01))
            if is_point_like(source) and not K["place"]:
                self.shared_mask[inputs.N_SHAPE :] = 0

    def recipe(self, n_images: int, device: torch.device) -> Recipe:
        epochs = min(300, max(10, round(150 * (2800 / n_images) ** 0.42)))
        batch_size = 2 ** round(math.log2(min(1024, max(32, math.sqrt(n_images)))))
        return Recipe(
            adam(weight_decay=K["decay"], square_decay=0.99),
            learning_rate=K["rate"],
            batch_size=batch_size,
            max_epochs=epochs,
            patience=max(5, epochs // 2),
            schedule=_warm_up_and_decay,
            averaged_share=K["avg"],
            max_gradient_norm=K["clip"],
        )

    def encode(self, images: ImageSet, rows: IntArray, rng: np.random.Generator | None = None) -> Batch:
        """In training, some images lose their halo or their times, so that the network can do without them."""
        with_halo, with_times = (np.full(len(rows), used) for used in self.detail)
        if rng is not None:
            luck = rng.random(len(rows)) / K["hidden"]
            with_halo &= luck > 1
            with_times &= (luck < 0.5) | (luck > 1.5)
        return inputs.encode_showers(images, rows, with_halo, with_times)

    def forward(self, batch: Batch, symmetry: Tensor | None) -> tuple[Tensor, Tensor]:
        """Outputs have shape (members, n_images, 13). A turn changes nothing, since the inputs turn with the image."""
        pixel_inputs = batch.pixel_values[:, : inputs.N_PIXEL_INPUTS]
        weights = batch.pixel_values[:, inputs.N_PIXEL_INPUTS :].T.contiguous()
        scaled = (batch.image_values[:, inputs.N_FRAME :] - self.input_mean) * self.input_gain
        image_inputs = scaled.nan_to_num(0, 0, 0).clamp(-8, 8)
        if symmetry is not None:
            flip = -2 * self.is_mirror[symmetry][:, None]
            pixel_inputs = pixel_inputs * (1 + flip * self.odd_pixel_inputs).index_select(0, batch.image_of_pixel)
            image_inputs = image_inputs * (1 + flip * self.odd_image_inputs)
        shared_inputs, graph = image_inputs[:, :-1] * self.shared_mask, PixelGraph(batch)
        results = [member(graph, pixel_inputs, weights, shared_inputs, image_inputs) for member in self.members]
        outputs = torch.stack([output for output, _ in results])
        return outputs if symmetry is None else outputs * (1 + flip * self.odd_outputs), results[0][1]

    def losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        """In training each member answers for itself. In validation their mean does, as it will in use."""
        outputs = outputs if self.training else outputs.mean(dim=0, keepdim=True)
        losses = {}
        if "gammaness" in self.tasks:
            losses["gammaness"] = K["cw"] * _cross_entropy(outputs[..., _CLASS_LOGIT], batch.targets[:, IS_GAMMA])
        if "energy" in self.tasks:
            miss = self._log_energy(batch, outputs) - batch.targets[:, ENERGY_TEV].log()
            losses["energy"] = K["ew"] * _surprise(miss, outputs[..., _LOG_ENERGY_ERROR] - 1.5)
        if "direction" in self.tasks:
            losses["direction"] = K["dw"] * self._direction_loss(batch, outputs)
        return losses

    def answers(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        outputs, answers = outputs.mean(dim=0), {}
        if "gammaness" in self.tasks:
            answers["gammaness"] = outputs[:, _CLASS_LOGIT]
        if "energy" in self.tasks:
            answers["reco_energy"] = self._log_energy(batch, outputs).clamp(-30, 30).exp()
            answers["reco_energy_uncert"] = answers["reco_energy"] * _positive(outputs[:, _LOG_ENERGY_ERROR] - 1.5)
        if "direction" in self.tasks:
            along, across = (self.disp_deg * step for step in _step_to_source(outputs, outputs[:, _AHEAD_LOGIT] > 0))
            lon, lat, cos, sin = batch.image_values[:, : inputs.N_FRAME].T
            answers["reco_fov_lon"] = lon + along * cos - across * sin
            answers["reco_fov_lat"] = lat + along * sin + across * cos
            answers["reco_direction_uncert"] = self.disp_deg * _positive(outputs[:, _LOG_RADIUS] - 1.5)
        return answers

    def _log_energy(self, batch: Batch, outputs: Tensor) -> Tensor:
        expected = self.energy_line[0] * batch.image_values[:, inputs.LOG_SIZE] + self.energy_line[1]
        return expected + outputs[..., _LOG_ENERGY]

    def _direction_loss(self, batch: Batch, outputs: Tensor) -> Tensor:
        lon, lat, cos, sin = batch.image_values[:, : inputs.N_FRAME].T
        to_lon = (batch.targets[:, FOV_LON_DEG] - lon) / self.disp_deg
        to_lat = (batch.targets[:, FOV_LAT_DEG] - lat) / self.disp_deg
        true_along, true_across = to_lon * cos + to_lat * sin, to_lat * cos - to_lon * sin
        is_ahead = true_along > 0
        along, across = _step_to_source(outputs, is_ahead)
        loss = 2 * _cross_entropy(outputs[..., _AHEAD_LOGIT], is_ahead.float())
        loss = loss + _surprise(along - true_along, _pick(outputs[..., _LOG_ALONG_ERROR], is_ahead) - 1.5)
        loss = loss + _surprise(across - true_across, _pick(outputs[..., _LOG_ACROSS_ERROR], is_ahead) - 1.5)
        # The radius is a quantile of the miss of the actual answer, wrong ends included.
        along, across = _step_to_source(outputs.detach(), outputs[..., _AHEAD_LOGIT] > 0)
        log_miss = (torch.hypot(along - true_along, across - true_across) + 1e-4).log()
        excess = log_miss - (outputs[..., _LOG_RADIUS] - 1.5)
        return loss + 0.3 * torch.maximum(CONTAINMENT * excess, (CONTAINMENT - 1) * excess)


def _warm_up_and_decay(epochs_done: float, max_epochs: int) -> float:
    progress = epochs_done / max_epochs
    return min(0.05 + progress / 0.05, 1.02 - progress, 1.0)


def _pick(pairs: Tensor, is_ahead: Tensor) -> Tensor:
    return torch.where(is_ahead, pairs[..., 0], pairs[..., 1])


def _step_to_source(outputs: Tensor, is_ahead: Tensor) -> tuple[Tensor, Tensor]:
    along = (1 + 0.5 * _pick(outputs[..., _ALONG], is_ahead)) * (2 * is_ahead - 1)
    return along, 0.2 * _pick(outputs[..., _ACROSS], is_ahead)


def _positive(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(-7, 4).exp()


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.softplus(logits * (1 - 2 * truth))


def _surprise(miss: Tensor, log_scale: Tensor) -> Tensor:
    """Negative log-likelihood of Student's t with 4 degrees of freedom, whose tails forgive hopeless images."""
    return 2.5 * torch.log1p((miss / _positive(log_scale)) ** 2 / 4) + log_scale.clamp(min=-7)
