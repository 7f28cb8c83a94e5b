"""Facts about a whole file. The ledger stores them, so a new field needs a default. Quick to import."""

from dataclasses import dataclass, field
from typing import TypedDict


@dataclass(frozen=True)
class Production:
    """What one simulation run threw, triggered or not. `n_thrown` counts every reuse."""

    obs_id: int
    primary_id: int
    n_thrown: int
    energy_min_tev: float
    energy_max_tev: float
    spectral_index: float
    max_impact_m: float
    viewcone_min_deg: float
    viewcone_max_deg: float


@dataclass(frozen=True)
class Site:
    longitude_deg: float
    latitude_deg: float
    height_m: float


@dataclass(frozen=True)
class Target:
    name: str
    ra_deg: float
    dec_deg: float


@dataclass
class FileInfo:
    """Facts about a whole file. Complete once its last batch has been read."""

    format: str
    productions: list[Production] = field(default_factory=list)
    site: Site | None = None
    target: Target | None = None
    from_our_simulator: bool = False
    rounded_images: bool = False
    n_interpolated: int = 0
    """Shower images in which dead pixels or NaN charges were filled in. Counted at ingest, not by a reader."""
    notes: list[str] = field(default_factory=list)
    """Fallbacks taken and oddities found, one sentence each, shown in the `files` view."""

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)


class RunSummary(TypedDict):
    """What the images of one telescope type in one file looked like. None for what the file does not tell."""

    rate_hz: float | None
    zenith_deg: float | None
    pedestal_noise_pe: float | None
    n_dead_pixels: int | None
    n_pixels: int
    n_showers: int
    intensity: list[int]
    hillas_width: list[int]
    hillas_length: list[int]
