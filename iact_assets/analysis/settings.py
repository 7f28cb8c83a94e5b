"""The `[source]`, `[selection]` and `[analysis]` sections of iact.toml."""

import math
from dataclasses import dataclass, field

MAX_OFF_REGIONS = 50
_USUAL_WOBBLE_DEG = {"LST": 0.4, "TAIGA": 1.2}


class OverlappingRegionsError(ValueError):
    """Events would be counted in two regions at once."""


@dataclass(frozen=True)
class SourceSettings:
    """A source to look for, in ICRS. A run with none in its field is analysed for its own target."""

    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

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
class SelectionSettings:
    """Which observed runs are used. `exclude` and `admit` give a reason for each run number."""

    max_zenith_deg: float = 90.0
    min_transparency: float = 0.5
    max_noise_factor: float = 2.5
    """Of the pixel noise, over that of the quietest simulations. It grows with the root of the sky's brightness."""
    max_dead_share: float = 0.1
    max_node_gap_deg: float = 26.0
    """The largest step in zenith angle between two simulations that is interpolated across."""
    clear_runs: tuple[int, ...] = ()
    """Runs known to have `clear_transparency`. Unset, the clearest runs are taken to have it."""
    clear_transparency: float = 1.0
    exclude: dict[int, str] = field(default_factory=dict)
    admit: dict[int, str] = field(default_factory=dict)
    """Runs that are used whatever the limits say, if the simulations cover them."""

    def __post_init__(self) -> None:
        limits = {"max_zenith_deg": 90, "min_transparency": 1, "max_noise_factor": 10, "max_dead_share": 0.5}
        for name, most in (limits | {"max_node_gap_deg": 90}).items():
            if not 0 <= getattr(self, name) <= most:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be from 0 to {most}")
        if not 0.3 <= self.clear_transparency <= 1.2:
            raise ValueError(f"clear_transparency is {self.clear_transparency}; it must be from 0.3 to 1.2")
        if both := self.exclude.keys() & self.admit.keys():
            raise ValueError(f"run {min(both)} is both excluded and admitted; it must be one or the other")
        for obs_id, reason in (self.exclude | self.admit).items():
            if not reason.strip():
                raise ValueError(f"the reason for run {obs_id} is empty; it must be given, for the `observations` view")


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
