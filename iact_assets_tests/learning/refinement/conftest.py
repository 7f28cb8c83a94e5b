from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from iact_assets.learning.refinement.conditions import measure_conditions
from iact_assets.learning.refinement.material import Matcher, Material, Simulated, replay_sample
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import lst_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

CLEANING = Cleaning(10, 5, 2)
TRUTH = ("true_shower_primary_id", "true_energy", "true_fov_lon", "true_fov_lat")


@pytest.fixture(scope="session")
def shots():
    """Uncleaned LST images of one particle."""

    @cache
    def batches(particle, n_events, **options):
        settings = SimulationSettings(particle, n_events, reuse=4, min_signal_pe=100, **options)
        return list(simulate(lst_camera(), settings).batches())

    return batches


@pytest.fixture(scope="session")
def clean():
    return lambda batches: image_set_from(batches, CLEANING, TrainingSettings().halo_rings)


@pytest.fixture(scope="session")
def matcher():
    return Matcher(lst_camera(), CLEANING, TrainingSettings().halo_rings, cut=50, seed=0)


@pytest.fixture(scope="session")
def simulations(shots):
    return [Simulated(batch, -2.0) for particle in ("gamma", "proton") for batch in shots(particle, 2500)]


@pytest.fixture(scope="session")
def labelled(simulations, clean):
    return clean([batch for batch, _ in simulations])


@pytest.fixture(scope="session")
def champion(labelled, train_briefly):
    return train_briefly(labelled, max_epochs=5)


@pytest.fixture(scope="session")
def night_of(shots, clean, matcher, simulations, labelled):
    """The material for a run under three times the sky noise, and which of its observed rows are gammas."""

    @cache
    def night(n_gammas):
        protons, gammas = (shots(particle, 2000, sky_noise_factor=3) for particle in ("proton", "gamma"))
        run = ImageSet.concatenate([clean(protons), clean(gammas).take(np.arange(n_gammas))])
        hidden = {name: np.full_like(run.columns[name], -1 if name == TRUTH[0] else np.nan) for name in TRUTH}
        matched = matcher.matched([replace(measure_conditions(protons[0]), time_loss=0.4)], simulations)
        replay = replay_sample(labelled, np.arange(len(labelled)), 1.0, 0)
        material = Material.join(matched, [replay], [replace(run, columns=run.columns | hidden)])
        return material, np.r_[np.zeros(sum(material.counts[:2]), bool), run.columns[TRUTH[0]] == 0]

    return night
