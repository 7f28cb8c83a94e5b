"""The `[source]` and `[analysis]` sections of iact.toml."""

import math
from dataclasses import dataclass

MAX_OFF_REGIONS = 50
_USUAL_WOBBLE_DEG = {"LST": 0.4, "TAIGA": 1.2}


class OverlappingRegionsError(ValueError):
    """Events would be counted in two regions at once."""


@dataclass(frozen=True)
class SourceSettings:
    """The source to look for, in ICRS. Unset, each run's own target is used."""

    name: str = "source"
    ra_deg: float | None = None
    dec_deg: float | None = None

    def __post_init__(self) -> None:
        if (self.ra_deg is None) != (self.dec_deg is None) or (self.ra_deg is None and self.name != "source"):
            raise ValueError("give both ra_deg and dec_deg; names are not looked up")
        if self.ra_deg is not None and not 0 <= self.ra_deg <= 360:
            raise ValueError(f"ra_deg is {self.ra_deg}; it must be from 0 to 360")
        if self.dec_deg is not None and not -90 <= self.dec_deg <= 90:
            raise ValueError(f"dec_deg is {self.dec_deg}; it must be from -90 to 90")


@dataclass(frozen=True)
class AnalysisSettings:
    """How gammas are selected and counted. The efficiencies hold in each bin of reconstructed energy."""

    gamma_efficiency: float = 0.7
    theta_efficiency: float = 0.7
    n_off_regions: int = 3
    wobble_offset_deg: float | None = None
    """The source's distance from the camera centre. Unset: 0.4 for LST, 1.2 for TAIGA, else a fifth of the radius."""
    max_theta_deg: float | None = None
    """Upper limit of the theta cut. Unset: just under the radius at which the OFF regions would touch."""
    energy_bins_per_decade: int = 5
    sensitivity_hours: float = 50.0

    def __post_init__(self) -> None:
        for name in ("gamma_efficiency", "theta_efficiency"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be above 0 and at most 1")
        for name, most in (("n_off_regions", MAX_OFF_REGIONS), ("energy_bins_per_decade", 20)):
            if not 1 <= getattr(self, name) <= most:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be from 1 to {most}")
        for name, most in (("wobble_offset_deg", 20), ("max_theta_deg", 20), ("sensitivity_hours", 100_000)):
            if getattr(self, name) is not None and not 0 < getattr(self, name) <= most:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be above 0 and at most {most}")
        if self.wobble_offset_deg is not None and self.max_theta_deg is not None:
            refuse_overlap(self.n_off_regions, self.max_theta_deg, self.wobble_offset_deg)

    def wobble_offset_for(self, camera_name: str, camera_radius_deg: float) -> float:
        return self.wobble_offset_deg or _USUAL_WOBBLE_DEG.get(camera_name, round(camera_radius_deg / 5, 2))


def touching_radius_deg(n_off_regions: int, offset_deg: float) -> float:
    """The radius at which the ON region and the OFF regions, evenly spaced on one circle, touch."""
    return offset_deg * math.sin(math.pi / (n_off_regions + 1))


def refuse_overlap(n_off_regions: int, radius_deg: float, offset_deg: float) -> None:
    if radius_deg > touching_radius_deg(n_off_regions, offset_deg):
        raise OverlappingRegionsError(
            f"{n_off_regions} OFF regions of {radius_deg:.3g} deg overlap at an offset of {offset_deg:.3g} deg. "
            "Lower n_off_regions or max_theta_deg in [analysis]."
        )
