"""Simulated showers that resemble a small labelled sample, for a network to learn from first."""

from dataclasses import replace

import numpy as np

from iact_assets.science.arrays import Columns
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import known_type_of
from iact_assets.science.labels import label_masks
from iact_assets.science.processing import image_set_from
from iact_assets.science.sources import single_source, true_sources_deg
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import MAX_ZENITH_DEG, SimulationSettings
from iact_assets.simulation.telescopes import field_radius_deg, telescope_for

MOST_IMAGES_THAT_GAIN = 20_000
_EVENTS = 30_000
_LEAST_ENERGY_RATIO = 15
"""A narrower range at either end of the telescope's would hardly trigger, or take long to simulate."""


def stand_in_runs(camera: Camera, sample: Columns, with_hadrons: bool) -> list[SimulationSettings]:
    """Empty for a large sample, or a telescope whose simulation we have not held against real data."""
    if len(sample["split"]) >= MOST_IMAGES_THAT_GAIN or known_type_of(camera) is None:
        return []
    zeniths_deg = 90 - sample["pointing_alt"][np.isfinite(sample["pointing_alt"])]
    zenith_deg = float(np.clip(np.median(zeniths_deg), 0, MAX_ZENITH_DEG)) if len(zeniths_deg) else None
    common = SimulationSettings(n_events=_EVENTS // (1 + with_hadrons), zenith_deg=zenith_deg)
    gammas = _aimed(replace(common, energy_tev=_energy_range_tev(camera, sample)), camera, sample)
    return [gammas, replace(common, particle="proton")] if with_hadrons else [gammas]


def stand_in_images(camera: Camera, runs: list[SimulationSettings], cleaning: Cleaning, halo_rings: int) -> ImageSet:
    return image_set_from((batch for run in runs for batch in simulate(camera, run).batches()), cleaning, halo_rings)


def _energy_range_tev(camera: Camera, sample: Columns) -> tuple[float, float]:
    lowest, highest = telescope_for(camera).gamma_energy_tev
    if len(energies := sample["true_energy"][label_masks(sample)["energy"]]):
        return (
            float(np.clip(energies.min(), lowest, highest / _LEAST_ENERGY_RATIO)),
            float(np.clip(max(energies.max(), 3 * energies.min()), lowest * _LEAST_ENERGY_RATIO, highest)),
        )
    return lowest, highest


def _aimed(gammas: SimulationSettings, camera: Camera, sample: Columns) -> SimulationSettings:
    """At the sample's source, if it has just one and that is in the field."""
    rows = np.flatnonzero(label_masks(sample)["direction"])
    source = single_source(true_sources_deg(sample, rows)) if len(rows) else None
    if source is None or abs(place := complex(*source)) > field_radius_deg(camera):
        return gammas
    return replace(gammas, point_like=True, offset_deg=abs(place), wobble_angle_deg=float(np.angle(place, deg=True)))
