"""What to simulate. Options left as None take the telescope's defaults, from telescopes.py."""

import datetime
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from iact_assets.simulation.layouts import ONE_TELESCOPE, Layout, check_layout

Particle = Literal["gamma", "proton", "helium", "electron", "observed"]
COSMIC_RAYS = ("proton", "helium", "electron")

ENERGY_LIMITS_TEV = (0.003, 1000.0)
MAX_ZENITH_DEG = 65.0
MAX_DURATION_S = 4 * 3600.0
_YEARS = (2017, 2099)  # the files' clock has no leap second in this span
_LIMITS = {
    "n_events": (1, 1e9),
    "seed": (0, 2**63 - 1),
    "obs_id": (1, 2**31 - 1),
    "spectral_index": (-5, 0),
    "zenith_deg": (0, MAX_ZENITH_DEG),
    "offset_deg": (0, 10),
    "viewcone_deg": (0.01, 15),
    "max_impact_m": (1, 5000),
    "reuse": (1, 100),
    "min_signal_pe": (0, 1e5),
    "mirror_area_m2": (0.5, 1000),
    "duration_s": (1e-3, MAX_DURATION_S),
    "flux_crab": (0, 1e5),
    "gamma_fraction": (0, 0.99),
    "pedestal_fraction": (0, 1),
    "wobble_angle_deg": (-360, 360),
    "ra_deg": (0, 360),
    "dec_deg": (-90, 90),
    "dead_time_us": (0, 1e6),
    "sky_noise_factor": (0, 30),
    "throughput": (0.05, 3),
    "blur_deg": (0, 1),
    "dead_pixel_share": (0, 0.5),
}
_OBSERVED_ONLY = (
    *("duration_s", "flux_crab", "gamma_fraction"),
    *("date", "ra_deg", "dec_deg", "source_name", "dead_time_us", "cosmic_rays"),
)


@dataclass(frozen=True)
class SimulationSettings:
    particle: Particle = "gamma"
    n_events: int = 10_000
    """Triggered showers, however many telescopes see each. Pedestal events come on top."""
    seed: int = 0
    obs_id: int | None = None
    """By default a hash of the camera and these settings, so that different runs get different numbers."""
    energy_tev: tuple[float, float] | None = None
    """Thrown range. In an observed run it is the source's; cosmic rays keep the default range."""
    spectral_index: float | None = None
    """Of dN/dE, so negative. In an observed run it is the source's, by default the Crab's."""
    zenith_deg: float | None = None
    point_like: bool = False
    offset_deg: float | None = None
    """From the camera centre to a point-like or observed source."""
    viewcone_deg: float | None = None
    max_impact_m: float | None = None
    reuse: int | None = None
    """Throws of each shower; by default 10 for gammas and electrons, and 40 for nuclei."""
    min_signal_pe: float = 0.0
    """A second trigger level, on the shower's light in the camera: a cheap way to a sample of bright images."""
    mirror_area_m2: float | None = None
    """For a camera that is not built in; by default that of a dish of f/1.2."""

    # Observed runs only.
    duration_s: float | None = None
    """On the clock. Replaces `n_events`."""
    flux_crab: float | None = None
    """At 1 TeV. With neither this nor `gamma_fraction`, the source has 1 Crab."""
    gamma_fraction: float | None = None
    """Sets the flux so that about this share of the triggered showers come from the source."""
    pedestal_fraction: float = 0.02
    """Pedestal events per triggered shower."""
    wobble_angle_deg: float = 90.0
    """Position angle of the pointing about the source, from north through east.

    It also places a production's point-like source: from the field's longitude axis towards its latitude axis.
    """

    # Mismatch against the nominal instrument.
    sky_noise_factor: float = 1.0
    throughput: float = 1.0
    blur_deg: float = 0.0
    """Gaussian sigma, added in quadrature to the optics' own."""
    dead_pixel_share: float = 0.0

    # The repr seeds a run, so these stay out of it: a seed keeps its events for as long as they are not used.
    date: str | None = field(default=None, repr=False)
    """YYYY-MM-DD of the evening on which an observed run's night begins. By default one of 60 nights of 2021/22."""
    ra_deg: float | None = field(default=None, repr=False)
    dec_deg: float | None = field(default=None, repr=False)
    """Of an observed run's source, in ICRS; by default the Crab's."""
    source_name: str | None = field(default=None, repr=False)
    dead_time_us: float = field(default=0.0, repr=False)
    """After each recorded event, pedestal events included. Events lost in it do not prolong it."""
    cosmic_rays: tuple[str, ...] = field(default=("proton",), repr=False)
    """Those of COSMIC_RAYS that an observed run holds, each at its natural flux."""
    array: Layout = field(default=ONE_TELESCOPE, repr=False)
    """All its telescopes are alike, and point the same way."""
    min_telescopes: int | None = field(default=None, repr=False)
    """How many must trigger for a shower to be recorded; by default 2 in an array."""

    @property
    def telescopes_needed(self) -> int:
        return int(self.min_telescopes or min(2, len(self.array)))

    def identity(self) -> str:
        """Differs between runs that differ in anything but their number."""
        return repr(replace(self, obs_id=None)) + "".join(f"{name}={getattr(self, name)!r}" for name in self._extras())

    def beam_settings(self, particle: str, **changes: Any) -> "SimulationSettings":
        """Those of a production of one of an observed run's particles."""
        observed_only = {each.name: each.default for each in fields(self) if each.name in _OBSERVED_ONLY}
        return replace(self, **{**observed_only, "offset_deg": None, "particle": particle, **changes})

    def _extras(self) -> list[str]:
        return [each.name for each in fields(self) if not each.repr and getattr(self, each.name) != each.default]

    def __post_init__(self) -> None:
        if self.particle not in get_args(Particle):
            raise ValueError(f"particle is {self.particle!r}; it must be gamma, proton, helium, electron or observed")
        for name, (lowest, highest) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not lowest <= value <= highest:
                raise ValueError(f"{name} is {value}; it must be from {lowest:.10g} to {highest:.10g}")
        check_layout(self.array)
        if self.min_telescopes is not None and not 1 <= self.min_telescopes <= len(self.array):
            raise ValueError(f"min_telescopes is {self.min_telescopes}, but the array has {len(self.array)}")
        for name in ("n_events", "seed", "obs_id", "reuse", "min_telescopes"):
            if (getattr(self, name) or 0) % 1:
                raise ValueError(f"{name} is {getattr(self, name)}; it must be a whole number")
        lowest, highest = ENERGY_LIMITS_TEV
        if self.energy_tev is not None and not lowest <= self.energy_tev[0] < self.energy_tev[1] <= highest:
            raise ValueError(
                f"energy_tev is {self.energy_tev}; give a minimum and a larger maximum, from {lowest:g} to {highest:g}"
            )
        if self.flux_crab is not None and self.gamma_fraction is not None:
            raise ValueError("give flux_crab or gamma_fraction, not both: each sets the other")
        for each in fields(self):
            if each.name in _OBSERVED_ONLY and getattr(self, each.name) != each.default and self.particle != "observed":
                raise ValueError(f"{each.name} applies to observed runs only, and particle is {self.particle}")
        if (self.ra_deg is None) != (self.dec_deg is None):
            raise ValueError("give both ra_deg and dec_deg, or neither")
        if not self.cosmic_rays or sorted(self.cosmic_rays) != sorted(set(self.cosmic_rays) & set(COSMIC_RAYS)):
            raise ValueError(f"cosmic_rays is {self.cosmic_rays}; name any of {', '.join(COSMIC_RAYS)}, once each")
        if self.date is not None:
            evening_of(self.date)
        if self.point_like and self.viewcone_deg is not None:
            raise ValueError("a point-like source has no view cone; give point_like or viewcone_deg, not both")
        if self.offset_deg is not None and not self.point_like and self.particle != "observed":
            raise ValueError("offset_deg applies to a point-like source or an observed run; add point_like")


def evening_of(date: str) -> datetime.date:
    try:
        evening = datetime.date.fromisoformat(date)
    except (TypeError, ValueError):
        raise ValueError(f"date is {date!r}; give it as text, YYYY-MM-DD") from None
    if not _YEARS[0] <= evening.year <= _YEARS[1]:
        raise ValueError(f"date is {date}; the year must be from {_YEARS[0]} to {_YEARS[1]}")
    return evening
