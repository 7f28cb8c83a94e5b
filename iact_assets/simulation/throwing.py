"""Draws primaries, and turns those that trigger into rows of events."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from iact_assets.science.arrays import BoolArray, Columns, FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.columns import ELECTRON, GAMMA, HELIUM, PROTON
from iact_assets.science.directions import from_telescope_frame
from iact_assets.simulation import shower as kinds
from iact_assets.simulation.exposure import expose, pedestal_images
from iact_assets.simulation.ground import cores_m, field_axes
from iact_assets.simulation.instrument import Electronics, Optics
from iact_assets.simulation.layouts import radius_m
from iact_assets.simulation.light_tables import light_tables
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import Telescope, field_radius_deg

EVENTS_PER_CHUNK = 256
MOST_THROWS_PER_CHUNK = 500_000
_HADRON_MARGIN_DEG = 5.0  # how far outside the field a proton can point and still send light into it
_ELECTRON_MARGIN_DEG = 3.0
_MOST_FRUITLESS_THROWS = 3_000_000
_PRIMARY_IDS = {"gamma": GAMMA, "electron": ELECTRON, "proton": PROTON, "helium": HELIUM}
_FIRST_PARTICLES = {GAMMA: kinds.PHOTON, ELECTRON: kinds.ELECTRON, PROTON: kinds.NUCLEON, HELIUM: kinds.ALPHA}


@dataclass(frozen=True)
class Beam:
    """A power law, uniform over a disc across the shower's axis and over the solid angle of a cone."""

    primary_id: int
    energy_tev: tuple[float, float]
    spectral_index: float
    max_impact_m: float
    viewcone_deg: float
    """About the telescope's axis; 0 for a point source."""
    reuse: int

    def energies_tev(self, quantiles: FloatArray) -> FloatArray:
        (lowest, highest), power = self.energy_tev, self.spectral_index + 1
        if abs(power) < 1e-9:
            return lowest * (highest / lowest) ** quantiles
        return (lowest**power + quantiles * (highest**power - lowest**power)) ** (1 / power)

    def rate_hz(self, flux_at_1_tev: float) -> float:
        """Of throws, for a flux per TeV, m^2 and s, and for a diffuse beam also per sr."""
        (lowest, highest), power = self.energy_tev, self.spectral_index + 1
        integral = np.log(highest / lowest) if abs(power) < 1e-9 else (highest**power - lowest**power) / power
        solid_angle = 2 * np.pi * (1 - np.cos(np.radians(self.viewcone_deg))) if self.viewcone_deg else 1.0
        return float(flux_at_1_tev * integral * np.pi * self.max_impact_m**2 * solid_angle)


def beam_for(camera: Camera, telescope: Telescope, settings: SimulationSettings) -> Beam:
    """The beam of a production. Electrons are thrown as gammas are, but over the wide cone of a background."""
    primary_id = _PRIMARY_IDS[settings.particle]
    is_nucleus = primary_id >= PROTON
    margin_deg = {GAMMA: 0, ELECTRON: _ELECTRON_MARGIN_DEG}.get(primary_id, _HADRON_MARGIN_DEG)
    lowest, highest = telescope.proton_energy_tev if is_nucleus else telescope.gamma_energy_tev
    impact_m = telescope.proton_impact_m if is_nucleus else telescope.gamma_impact_m
    return Beam(
        primary_id=primary_id,
        energy_tev=settings.energy_tev or (lowest * (2 if primary_id == HELIUM else 1), highest),
        spectral_index=telescope.spectral_index if settings.spectral_index is None else settings.spectral_index,
        max_impact_m=settings.max_impact_m or impact_m + round(radius_m(settings.array)),
        viewcone_deg=(
            0.0 if settings.point_like else settings.viewcone_deg or round(field_radius_deg(camera) + margin_deg, 1)
        ),
        reuse=settings.reuse or (40 if is_nucleus else 10),
    )


@dataclass(frozen=True)
class Aim:
    """Where the telescope points, and where a point source lies in its field: once, or for each shower."""

    alt_deg: float
    az_deg: float
    source_lon_deg: FloatArray | float = 0.0
    source_lat_deg: FloatArray | float = 0.0


@dataclass(frozen=True)
class Detector:
    optics: Optics
    electronics: Electronics
    positions_m: FloatArray
    """Of each telescope in the ground frame, shape (n_telescopes, 3)."""
    min_telescopes: int

    def throw(self, beam: Beam, n_showers: int, aim: Aim, rng: Generator) -> Columns:
        """The triggered events, one a row. Each reuse has its own core and direction."""
        shape = (n_showers, beam.reuse)
        # Single precision, as in sim_telarray's files.
        energy_tev = beam.energies_tev(rng.random(n_showers)).astype(np.float32).astype(np.float64)
        views = np.empty((*shape, 4))
        views[..., 0], views[..., 1] = _polar(beam.max_impact_m * np.sqrt(rng.random(shape)), rng)
        if beam.viewcone_deg:
            one_minus_cos = rng.random(shape) * (1 - np.cos(np.radians(beam.viewcone_deg)))
            up, sideways = _polar(np.sqrt(one_minus_cos * (2 - one_minus_cos)), rng)
            views[..., 2], views[..., 3] = np.arcsin(up), np.arctan(sideways / (1 - one_minus_cos))
        else:
            views[..., 2] = np.radians(aim.source_lat_deg).reshape(-1, 1)
            views[..., 3] = np.radians(aim.source_lon_deg).reshape(-1, 1)

        kind, cos_zenith = _FIRST_PARTICLES[beam.primary_id], np.sin(np.radians(aim.alt_deg))
        centre_m, axes = self.positions_m.mean(axis=0), field_axes(aim.alt_deg, aim.az_deg)
        array = ((self.positions_m - centre_m) @ axes.T, self.min_telescopes, self.optics, self.electronics)
        places, images = expose(kind, energy_tev, cos_zenith, views, *array, light_tables(), rng)
        throws, event = np.unique(places // len(self.positions_m), return_inverse=True)
        has_image = np.zeros((len(throws), len(self.positions_m)), np.bool_)
        has_image[event, places % len(self.positions_m)] = True
        shower, use = np.divmod(throws, beam.reuse)
        _, _, lat, lon = views[shower, use].T
        alt, az = from_telescope_frame(np.degrees(lon), np.degrees(lat), aim.alt_deg, aim.az_deg)
        core_north, core_west = cores_m(views[shower, use], centre_m, axes)
        return {
            **_by_event(images, has_image),
            "shower_id": shower,
            "reuse": use,
            "true_shower_primary_id": np.full(len(throws), beam.primary_id, np.int32),
            "true_energy": energy_tev[shower],
            "true_alt": alt,
            "true_az": az,
            "true_fov_lon": np.degrees(lon).astype(np.float32),
            "true_fov_lat": np.degrees(lat).astype(np.float32),
            "true_core_x": core_north.astype(np.float32),
            "true_core_y": core_west.astype(np.float32),
        }

    def pedestals(self, n_events: int, rng: Generator) -> Columns:
        """All telescopes take them together."""
        has_image = np.ones((n_events, len(self.positions_m)), np.bool_)
        return _by_event(pedestal_images(has_image.size, self.electronics, rng), has_image)

    def trigger_chance(self, beams: list[Beam], aim: Aim, n_triggers: int, rng: Generator) -> float:
        """Per throw of beams that share one power law, from a trial that goes on until it has seen `n_triggers`."""
        shares = np.array([beam.rate_hz(1.0) for beam in beams])
        shares /= shares.sum()
        n_throws = n_seen = 0
        while n_seen < n_triggers:
            if n_throws > _MOST_FRUITLESS_THROWS * (n_seen + 1):
                raise ValueError(
                    f"only {n_seen} of {n_throws:,} showers of {beams[0].energy_tev[0]:g} to "
                    f"{beams[-1].energy_tev[1]:g} TeV triggered; raise the energies, or bring the source into the field"
                )
            n_more = min(n_throws // 4 + 100, MOST_THROWS_PER_CHUNK)
            for beam, share in zip(beams, shares, strict=True):
                n_seen += len(self.throw(beam, int(n_more * share / beam.reuse + rng.random()), aim, rng)["images"])
            n_throws += n_more
        return n_seen / n_throws


def _polar(radius: FloatArray, rng: Generator) -> tuple[FloatArray, FloatArray]:
    azimuth = rng.random(radius.shape, np.float32) * np.float32(2 * np.pi)
    return radius * np.cos(azimuth), radius * np.sin(azimuth)


def _by_event(images: FloatArray, has_image: BoolArray) -> Columns:
    """`has_image` has a column for each telescope, and each row of `images` is an array of those that it has."""
    stacks = (images[start:stop] for start, stop in pairwise([0, *np.cumsum(has_image.sum(axis=1)).tolist()]))
    return {"images": np.fromiter(stacks, object, len(has_image)), "has_image": has_image}
