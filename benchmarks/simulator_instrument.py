"""Our LST's muon rings, pedestals and timing, against LST-1 and against CORSIKA with sim_telarray."""

from itertools import pairwise

import numpy as np

from benchmarks.harness import REAL_DATA
from benchmarks.simulator_samples import Check, along_axis, simulated
from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.known_cameras import known_type_of, lst_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.exposure import expose, pedestal_images
from iact_assets.simulation.instrument import build_electronics, build_optics
from iact_assets.simulation.light_tables import light_tables
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.shower import MUON
from iact_assets.simulation.telescopes import LST

_CORSIKA_GAMMAS = REAL_DATA / "ctapipe" / "gamma_parameters_only.v1.dl1.h5"
_DISTANCES_DEG = (0.2, 0.7, 1.2, 1.7, 2.5)


def muon_rings(rng: np.random.Generator, n_muons: int = 100) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Radius and width in degrees, and photoelectrons, of 1 TeV muons that cross the mirror along its axis."""
    camera, settings = lst_camera(), SimulationSettings(sky_noise_factor=0)
    optics = build_optics(camera, LST, settings)
    electronics = build_electronics(camera, LST, settings, rng)._replace(noise_pe=1e-3)
    views = np.zeros((n_muons, 1, 4))
    views[:, 0, 0] = 0.9 * optics.mirror_radius_m * np.sqrt(rng.random(n_muons))
    _, images = expose(
        MUON, np.ones(n_muons), 0.94, views, np.zeros((1, 3)), 1, optics, electronics, light_tables(), rng
    )
    charge_pe = images[:, 0]
    total_pe, radius = charge_pe.sum(axis=1), np.hypot(camera.fov_lon_deg, camera.fov_lat_deg)
    mean = charge_pe @ radius / total_pe
    return mean, np.sqrt(charge_pe @ radius**2 / total_pe - mean**2), total_pe


def instrument_checks(size: float = 1.0, seed: int = 0) -> list[Check]:
    rng = np.random.default_rng(seed)
    radius_deg, _, total_pe = muon_rings(rng)
    pedestals = pedestal_images(200, build_electronics(lst_camera(), LST, SimulationSettings(), rng), rng)[:, 0]
    checks = [
        Check("Muon ring, p.e. per degree of radius", 2225, float(np.mean(total_pe / radius_deg))),
        Check("95% quantile of pedestal charge, p.e.", 3.95, float(np.quantile(pedestals, 0.95))),
    ]
    with open_events(_CORSIKA_GAMMAS) as source:
        batches = (batch for batch in source.batches() if known_type_of(batch.camera) is lst_camera())
        corsika = image_set_from(batches, Cleaning()).columns
    ours = simulated(lst_camera(), Cleaning(), SimulationSettings(n_events=round(8000 * size), seed=seed)).columns
    for low, high in pairwise(_DISTANCES_DEG):
        name = f"Time gradient in CORSIKA, ns/deg, {low} to {high} deg from the source"
        checks.append(Check(name, round(_gradient(corsika, low, high), 2), _gradient(ours, low, high)))
    return checks


def _gradient(events: Columns, nearest_deg: float, farthest_deg: float) -> float:
    """The median, away from the source, for images above 200 p.e."""
    disp = along_axis(events, events["true_fov_lon"], events["true_fov_lat"])
    rows = (np.abs(disp) >= nearest_deg) & (np.abs(disp) < farthest_deg) & (events["hillas_intensity"] > 200)
    return float(np.nanmedian(-np.sign(disp[rows]) * events["timing_slope"][rows]))
