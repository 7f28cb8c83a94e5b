"""What the training loop and a model need from any network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.targets import IS_GAMMA, WEIGHT
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.images import ImageSet

_SHARE_NEEDED = 0.98


@dataclass(frozen=True)
class Recipe:
    """How a network is trained, unless the settings say otherwise."""

    optimizer: Callable[[Iterable[nn.Parameter], float, torch.device], torch.optim.Optimizer]
    """From the parameters, the learning rate and their device."""
    learning_rate: float
    batch_size: int
    max_epochs: int
    patience: int
    schedule: Callable[[float, int], float] | None = None
    """From the epochs done (with fractions) and the most there will be, the factor on the learning rate."""
    averaged_share: float = 0.0
    """If above 0, the weights kept are a running mean over about this share of the steps."""
    max_gradient_norm: float | None = None
    gains_from_bfloat16_on_cpu: bool = False


class Network(nn.Module, ABC):
    """Raw answers are a logit for "gammaness", and the SCORE_COLUMNS for the other tasks."""

    uses_halo: Tensor
    uses_times: Tensor
    training_symmetries: Tensor
    prediction_batch_size: int
    compiles = False

    def __init__(self, camera: Camera, tasks: tuple[str, ...], uses_halo: bool, training_symmetries: list[int]) -> None:
        super().__init__()
        self.camera, self.tasks = camera, tasks
        self.register_buffer("uses_halo", torch.tensor(uses_halo))
        self.register_buffer("uses_times", torch.tensor(True))
        self.register_buffer("training_symmetries", torch.tensor(training_symmetries), persistent=False)
        self._detail = (uses_halo, True)

    @property
    def detail(self) -> tuple[bool, bool]:
        """`uses_halo` and `uses_times`, without waiting for a GPU."""
        if self.uses_halo.device.type == "cpu":
            self._detail = (bool(self.uses_halo), bool(self.uses_times))
        return self._detail

    def ignore_uneven_detail(self, images: ImageSet, rows: IntArray, targets: FloatArray) -> None:
        """Stop reading halos or times unless both classes have them, since having them would give the class away."""
        sparse = images.images
        has_halo = ~sparse.in_mask[sparse.offsets[rows + 1] - 1]
        has_times = np.isfinite(sparse.peak_time_ns[sparse.offsets[rows]])
        classes = [targets[:, IS_GAMMA] == value for value in np.unique(targets[:, IS_GAMMA])]
        for flag, present in ((self.uses_halo, has_halo), (self.uses_times, has_times)):
            flag &= all(present[members].mean() >= _SHARE_NEEDED for members in classes)
        self._detail = self.detail

    @abstractmethod
    def adapt(self, images: ImageSet, rows: IntArray, targets: FloatArray) -> None:
        """Set the scales of inputs and outputs from a sample of the training rows, before the first step."""

    @abstractmethod
    def recipe(self, n_images: int, device: torch.device) -> Recipe: ...

    @abstractmethod
    def encode(self, images: ImageSet, rows: IntArray, rng: np.random.Generator | None = None) -> Batch:
        """The inputs, on the CPU. `rng` is given in training only."""

    @abstractmethod
    def forward(self, batch: Batch, symmetry: Tensor | None) -> tuple[Tensor, Tensor]:
        """Outputs and the latent vector. `symmetry` holds each image's index in the camera's symmetries."""

    @abstractmethod
    def losses(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]:
        """Each image's loss, by task."""

    @abstractmethod
    def answers(self, batch: Batch, outputs: Tensor) -> dict[str, Tensor]: ...

    def end_epoch(self, images: ImageSet, rows: IntArray) -> None:
        """Called with the training rows, before the network is validated."""

    def compiled(self, layers: nn.Module, grids: Tensor) -> Tensor:
        """Runs layers whose shapes never change in training, through torch.compile if that was asked for."""
        return _compiled_call()(layers, grids) if self.compiles and self.training else layers(grids)

    def loss(self, batch: Batch, outputs: Tensor) -> Tensor:
        by_task = self.losses(batch, outputs.float())
        return torch.stack([(loss * batch.targets[:, WEIGHT[task]]).mean() for task, loss in by_task.items()]).sum()


@cache
def _compiled_call() -> Callable[[nn.Module, Tensor], Tensor]:
    return torch.compile(lambda layers, grids: layers(grids), dynamic=False)


def adam(weight_decay: float = 0.0, square_decay: float = 0.999) -> Callable[..., torch.optim.Optimizer]:
    """For a recipe. On a GPU the rate is a tensor, so that it can change under a captured graph."""

    def build(parameters: Iterable[nn.Parameter], rate: float, device: torch.device) -> torch.optim.Optimizer:
        on_gpu = device.type == "cuda"
        return torch.optim.AdamW(
            parameters,
            lr=torch.tensor(rate, device=device) if on_gpu else rate,
            betas=(0.9, square_decay),
            weight_decay=weight_decay,
            fused=True,
            capturable=on_gpu,
        )

    return build
