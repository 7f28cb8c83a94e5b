import numpy as np
import pytest

from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.images import ALL_PIXELS
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings


def _gammas_and_protons(camera, n_events, **options):
    runs = [SimulationSettings(particle, n_events, reuse=2, **options) for particle in ("gamma", "proton")]
    return [batch for settings in runs for batch in simulate(camera, settings).batches()]


@pytest.fixture(scope="session")
def lst_batches():
    return _gammas_and_protons(lst_camera(), 1200, min_signal_pe=100)


@pytest.fixture(scope="session")
def lst_images(lst_batches):
    return image_set_from(lst_batches, Cleaning(8, 4, 2), ALL_PIXELS)


@pytest.fixture(scope="session")
def taiga_images():
    return image_set_from(_gammas_and_protons(taiga_camera(), 350), Cleaning(14, 7, 0))


@pytest.fixture(scope="session")
def rows_by_split():
    return lambda images: [np.flatnonzero(images.columns["split"] == split) for split in range(3)]


@pytest.fixture(scope="session")
def train_briefly(rows_by_split):
    """Keywords are settings, or else passed on to train_model."""

    def train(images, **options):
        passed_on = {name: options.pop(name) for name in list(options) if not hasattr(TrainingSettings, name)}
        settings = {"max_epochs": 1, "width_factor": 0.5, "device": "cpu", "progress_bar": False} | options
        return train_model(images, *rows_by_split(images)[:2], TrainingSettings(**settings), **passed_on)

    return train


@pytest.fixture(scope="session")
def lst_model(lst_images, train_briefly):
    return train_briefly(lst_images, max_epochs=8, width_factor=1.0)
