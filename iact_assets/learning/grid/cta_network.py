"""The classifier of Riquelme et al., ICPRAM 2023, doi:10.5220/0011611500003411."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iact_assets.learning.grid.inputs import GridInputs
from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.network import Network, Recipe, adam
from iact_assets.learning.loop.targets import CLASS_ORDER, IS_GAMMA
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet

_CYCLE_EPOCHS = 4
_LOWEST_RATE_SHARE = 0.1
_IMAGES_FOR_NORMS, _BATCHES_FOR_NORMS = 512, 8


class CtaNetwork(Network):
    """`width_factor` scales the convolutions' channels; 1 is the paper's network."""

    prediction_batch_size = 32

    def __init__(self, camera: Camera, settings: TrainingSettings) -> None:
        turns = [index for index, symmetry in enumerate(symmetries(camera)) if not symmetry.is_mirror]
        super().__init__(camera, ("gammaness",), settings.halo_rings != 0, turns if settings.rotations else [0])
        self.inputs = GridInputs(camera, "shifted", with_time_and_mask=True, charge_gain=0.5)
        n_rows, n_columns = ((side - 2) // 8 for side in self.inputs.blank.shape[:2])
        if min(n_rows, n_columns) < 1:
            raise ValueError(f"{camera.name} is too small for the CTA network, which needs a grid of 10x10")
        widths = [max(1, round(channels * settings.width_factor)) for channels in (64, 128, 256, 512)]
        self.convolutions = nn.Sequential(
            nn.Sequential(nn.Conv2d(3, widths[0], 3), nn.ReLU(inplace=True)),
            *(_block(widths[index], widths[index + 1]) for index in range(3)),
            nn.Sequential(nn.Conv2d(widths[3], widths[3], 3, padding=1), nn.ReLU(inplace=True)),
        )
        self.first_dense = nn.Sequential(nn.Flatten(), nn.Linear(widths[3] * n_rows * n_columns, 128), nn.ReLU())
        self.rest = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, len(CLASS_ORDER)))
        self.convolutions.to(memory_format=torch.channels_last)

    def adapt(self, images: ImageSet, rows: IntArray, targets: FloatArray) -> None:
        """Its inputs have fixed scales."""

    def recipe(self, n_images: int, device: torch.device) -> Recipe:
        return Recipe(
            adam(), 1e-3, batch_size=64, max_epochs=100, patience=8, schedule=cyclical, gains_from_bfloat16_on_cpu=True
        )

    @torch.no_grad()
    def end_epoch(self, images: ImageSet, rows: IntArray) -> None:
        """Measures the batch norms' statistics again without dropout, which precedes them and widens what they see.

        With the statistics of training, every answer is shifted far towards one class (Li et al., arXiv:1801.05134).
        """
        norms = [layer.train() for layer in self.eval().modules() if isinstance(layer, nn.BatchNorm2d)]
        sample = np.random.default_rng(0).choice(rows, min(len(rows), _IMAGES_FOR_NORMS), replace=False)
        for number, part in enumerate(np.array_split(sample, _BATCHES_FOR_NORMS), 1):
            for norm in norms:
                norm.momentum = 1 / number
            self(self.encode(images, part).to(self.inputs.blank.device), None)
        self.eval()

    def encode(self, images: ImageSet, rows: IntArray, rng: np.random.Generator | None = None) -> Batch:
        return self.inputs.encode(images, rows, *self.detail)

    def forward(self, batch: Batch, symmetry: Tensor | None) -> tuple[Tensor, Tensor]:
        latent = self.first_dense(self.compiled(self.convolutions, self.inputs(batch, symmetry)))
        return self.rest(latent), latent

    def losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        return {"gammaness": functional.cross_entropy(outputs, batch.targets[:, IS_GAMMA].long(), reduction="none")}

    def answers(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        return {"gammaness": outputs[:, CLASS_ORDER.index("gamma")] - outputs[:, CLASS_ORDER.index("hadron")]}


def cyclical(epochs_done: float, max_epochs: int) -> float:
    """Smith's triangular cycle. A training shorter than one cycle gets a single, shorter one."""
    phase = epochs_done / min(_CYCLE_EPOCHS, max_epochs) % 1
    return _LOWEST_RATE_SHARE + (1 - _LOWEST_RATE_SHARE) * (1 - abs(2 * phase - 1))


def _block(channels_in: int, channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels, 5, padding=2),
        nn.ReLU(inplace=True),
        nn.Dropout(0.25),
        nn.Conv2d(channels, channels, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(channels),
        nn.MaxPool2d(2),
    )
