"""What a user can choose about a reproduction, and the sample that it then needs."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, get_args

from iact_assets.learning.settings import TrainingSettings

DataName = Literal["simulated", "store"]

TAIGA_IMAGES = 56_000
TAIGA_SPLITS = (0.6, 0.15, 0.25)
CTA_FEW_IMAGES, CTA_BRIGHT_IMAGES, CTA_ALL_IMAGES = 74_945, 541_911, 1_519_741
CTA_BRIGHT_PE, CTA_LOWEST_PE = 1000, 300
CTA_PROTONS_PER_GAMMA = 2
"""Among held-out images."""


class Wanted(NamedTuple):
    """Numbers of training, validation and test images."""

    gammas: tuple[int, ...]
    hadrons: tuple[int, ...]


@dataclass(frozen=True)
class PaperSettings:
    paper: ClassVar[Literal["taiga", "cta"]]
    smallest_size: ClassVar[float]
    lowest_intensity_pe: ClassVar[int]

    size: float
    """Share of the paper's number of images."""
    epochs: int
    """The most for the largest sample. With 0, only the paper's stopping rule ends a training."""
    seed: int = 0
    data: DataName = "simulated"
    camera: str | None = None
    """The telescope type to take from the store."""

    def __post_init__(self) -> None:
        if not self.smallest_size <= self.size <= 1:
            raise ValueError(f"size is {self.size}; it must be from {self.smallest_size} to 1, the paper's own")
        if self.epochs < 0:
            raise ValueError(f"epochs is {self.epochs}; it must be positive, or 0 for no limit")
        if not 0 <= self.seed < 2**31:
            raise ValueError(f"seed is {self.seed}; it must be from 0 to {2**31 - 1}")
        if self.data not in get_args(DataName):
            raise ValueError(f"data is {self.data!r}; choose one of {', '.join(get_args(DataName))}")
        if self.camera is not None and self.data != "store":
            raise ValueError("camera chooses among the store's telescope types; it goes with --store")

    @property
    def wanted(self) -> Wanted:
        raise NotImplementedError


@dataclass(frozen=True)
class TaigaSettings(PaperSettings):
    paper = "taiga"
    smallest_size = 0.015
    lowest_intensity_pe = 0

    size: float = 0.3
    epochs: int = 18

    @property
    def wanted(self) -> Wanted:
        each = tuple(round(self.size * TAIGA_IMAGES * share / 2) for share in TAIGA_SPLITS)
        return Wanted(each, each)


@dataclass(frozen=True)
class CtaSettings(PaperSettings):
    paper = "cta"
    smallest_size = 0.0005
    lowest_intensity_pe = CTA_LOWEST_PE

    size: float = 0.008
    epochs: int = 8
    width_factor: float = 0.125
    """Multiplies the convolutions' channels; 1 is the paper's network."""

    def __post_init__(self) -> None:
        super().__post_init__()
        TrainingSettings(width_factor=self.width_factor)

    @property
    def wanted(self) -> Wanted:
        n_train = round(self.size * CTA_ALL_IMAGES / 2)
        held_out = (min(max(n_train // 8, 120), 10_000), min(max(n_train // 3, 120), 50_000))
        return Wanted((n_train, *held_out), (n_train, *(CTA_PROTONS_PER_GAMMA * count for count in held_out)))
