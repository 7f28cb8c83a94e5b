from dataclasses import replace

import numpy as np
import pytest

from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import EVENT_COLUMNS
from iact_assets.science.events import complete_columns
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.stand_ins import MOST_IMAGES_THAT_GAIN, stand_in_images, stand_in_runs


def _gammas(n_images=200, **values):
    given = {name: np.resize(value, n_images) for name, value in ({"true_shower_primary_id": 0} | values).items()}
    return complete_columns(given, EVENT_COLUMNS) | {"split": np.zeros(n_images, np.int8)}


def test_stand_ins_share_the_samples_source_energies_and_zenith():
    sample = _gammas(true_energy=[10.0, 80.0], true_fov_lon=-0.6, true_fov_lat=0.9, pointing_alt=50.0)
    (run,) = stand_in_runs(taiga_camera(), sample, with_hadrons=False)
    found = stand_in_images(taiga_camera(), [replace(run, n_events=200)], Cleaning(14, 7, 0), 0).columns
    assert 10 <= found["true_energy"].min() < found["true_energy"].max() <= 80
    for name in ("true_fov_lon", "true_fov_lat", "pointing_alt"):
        np.testing.assert_allclose(found[name], sample[name][0], atol=0.01)


@pytest.mark.parametrize("energy_tev", [np.nan, 1e-6, 1.0, 1e9])
def test_any_energies_and_a_source_outside_the_field_still_give_images(energy_tev):
    sample = _gammas(true_energy=energy_tev, true_fov_lon=40.0, true_fov_lat=0.0, pointing_alt=-3.0)
    gammas, protons = stand_in_runs(taiga_camera(), sample, with_hadrons=True)
    assert protons.particle == "proton" and not gammas.point_like
    assert len(stand_in_images(taiga_camera(), [replace(gammas, n_events=50)], Cleaning(14, 7, 0), 0)) > 10


def test_a_large_sample_or_another_telescope_gets_none():
    assert stand_in_runs(taiga_camera(), _gammas(MOST_IMAGES_THAT_GAIN), False) == []
    other = replace(taiga_camera(), equivalent_focal_length_m=9.0, effective_focal_length_m=9.0)
    assert stand_in_runs(other, _gammas(), False) == []
