"""What a user can choose about training."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

NetworkName = Literal["default", "taiga", "cta"]
DeviceName = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "float32", "bfloat16"]
EnergyTarget = Literal["ratio", "direct"]

DEFAULT_HALO_RINGS = 5
_ALL_PIXELS = -1  # as in science.images, which is too slow to import here


@dataclass(frozen=True)
class TrainingSettings:
    """None leaves the choice to the network's recipe, which for the default network follows the sample size."""

    network: NetworkName = "default"
    seed: int = 0
    max_epochs: int | None = None
    patience: int | None = None
    """Stop after this many epochs with no better validation loss."""
    keep_best_epoch: bool = True
    """False keeps the last epoch, whatever its validation loss."""
    batch_size: int | None = None
    learning_rate_factor: float = 1.0
    """Multiplies the recipe's learning rate; fine-tuning wants less than 1."""
    width_factor: float = 1.0
    """Multiplies the number of channels of the default and CTA networks."""
    cleaned: bool | None = None
    """True shows the network only the pixels that survived cleaning."""
    rotations: bool | None = None
    """Whether training images are turned at random (for the default network, mirrored)."""
    energy_target: EnergyTarget = "ratio"
    """What the TAIGA network learns: energy divided by image size, or energy itself."""
    source_dependent_energy: bool = False
    """If all training gammas come from one place in the camera, images that point there get an energy that uses it.

    It makes the background differ between that place and the OFF regions, so counts and DL3 never use it.
    """
    varied_skies: bool | None = None
    """Also trains on copies with more noise and less light. Unset, it does if the simulations span zenith angles."""
    pretrain: bool = True
    """With few labelled images of LST or TAIGA, the default network first learns from our simulator."""
    device: DeviceName = "auto"
    precision: Precision = "auto"
    """Of training steps. Prediction on a CPU is always in float32."""
    compile_on_gpu: bool = False
    """Passes a paper's convolutions through torch.compile, which takes about half a minute."""
    progress_bar: bool = True

    def __post_init__(self) -> None:
        choices = {"network": NetworkName, "device": DeviceName, "precision": Precision, "energy_target": EnergyTarget}
        for name, allowed in choices.items():
            if getattr(self, name) not in get_args(allowed):
                raise ValueError(f"{name} is {getattr(self, name)!r}; choose one of {', '.join(get_args(allowed))}")
        for name in ("max_epochs", "patience", "batch_size"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise ValueError(f"{name} is {count}; it must be at least 1, or left unset")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"seed is {self.seed}; it must be from 0 to {2**32 - 1}")
        if not 0 < self.learning_rate_factor < math.inf:
            raise ValueError(f"learning_rate_factor is {self.learning_rate_factor}; it must be positive")
        if not 0 < self.width_factor <= 8:
            raise ValueError(f"width_factor is {self.width_factor}; it must be above 0 and at most 8")

    @property
    def halo_rings(self) -> int:
        """Rings of pixels around the cleaned image that this network reads, or -1 for the whole camera."""
        cleaned = self.network == "taiga" if self.cleaned is None else self.cleaned
        if cleaned:
            return 0
        return DEFAULT_HALO_RINGS if self.network == "default" else _ALL_PIXELS
