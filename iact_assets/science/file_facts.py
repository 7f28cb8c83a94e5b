"""Facts about a whole file. The ledger stores them, so a new field needs a default. Quick to import."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NotRequired, TypedDict

Role = Literal["train", "test"]
"""Keeps a production for training and validation, or for test and response."""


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
    pointing_alt_deg: float | None = None
    pointing_az_deg: float | None = None
    """Of the telescopes, rounded so that runs with one pointing compare equal."""

    @property
    def pointing_deg(self) -> tuple[float | None, float | None]:
        return self.pointing_alt_deg, self.pointing_az_deg

    def pointing_at(self, alt_deg: float, az_deg: float) -> "Production":
        """Unchanged if that direction is unknown."""
        if not math.isfinite(alt_deg + az_deg):
            return self
        alt_deg, az_deg = round(float(alt_deg), 3), round(round(float(az_deg), 3) % 360, 3)
        return replace(self, pointing_alt_deg=alt_deg, pointing_az_deg=az_deg)


@dataclass(frozen=True)
class ArrayTelescope:
    """One telescope of a file's array, whether or not it triggered."""

    tel_id: int
    camera: str
    """Its name in the file."""
    type_id: int
    """The lowest `tel_id` in the file with the same pixels and optics."""
    x_m: float | None = None
    y_m: float | None = None
    z_m: float | None = None
    """In ctapipe's ground frame, as the true cores are: north, west and up."""


def n_telescopes_like(telescopes: Sequence[ArrayTelescope], tel_ids: Collection[int]) -> int:
    """How many telescopes are of the type of those given. At least those, for a file that lists none."""
    types = {telescope.type_id for telescope in telescopes if telescope.tel_id in tel_ids}
    return len({*tel_ids, *(telescope.tel_id for telescope in telescopes if telescope.type_id in types)})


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
    telescopes: list[ArrayTelescope] = field(default_factory=list)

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
    dark_level: NotRequired[list[float] | None]
    """The fields of a DarkLevel."""
    pedestal_quantile95_pe: NotRequired[float | None]
