import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import kstest

from iact_assets.science.camera import Camera
from iact_assets.science.directions import to_telescope_frame
from iact_assets.science.known_cameras import lst_camera, taiga_camera

BRIGHT = {"energy_tev": (100, 200), "max_impact_m": 100}


@pytest.mark.parametrize("particle", ["gamma", "observed"])
def test_events_do_not_depend_on_the_number_of_threads(simulated, monkeypatch, particle):
    runs = []
    for n_threads in (1, 3):
        monkeypatch.setattr("numba.get_num_threads", lambda n=n_threads: n)
        runs.append(simulated(lst_camera(), particle, 700, seed=4))
    (one_run, one), (three_run, three) = runs
    for name in one:
        np.testing.assert_array_equal(one[name], three[name])
    assert one_run.info == three_run.info


def test_other_seeds_give_other_runs(simulated):
    first, second = (simulated(taiga_camera(), "gamma", 50, seed=seed)[1] for seed in (1, 2))
    assert first["obs_id"][0] != second["obs_id"][0]
    assert not set(first["true_energy"]) & set(second["true_energy"])


def test_throws_follow_the_recorded_production(simulated):
    """Showers this bright and near always trigger, so the events are the throws."""
    run, events = simulated(taiga_camera(), "gamma", 900, spectral_index=-3, viewcone_deg=2, reuse=3, **BRIGHT)
    (thrown,) = run.info.productions
    assert (thrown.n_thrown, thrown.viewcone_max_deg, thrown.max_impact_m) == (900, 2, 100)
    np.testing.assert_array_equal(
        events["event_id"], [100 * shower + use for shower in range(1, 301) for use in range(3)]
    )

    alt, az = np.radians(events["true_alt"]), np.radians(events["true_az"])
    north, west = events["true_core_x"], events["true_core_y"]
    squared_impact = north**2 + west**2 - (np.cos(alt) * (north * np.cos(az) - west * np.sin(az))) ** 2
    lon, lat = to_telescope_frame(events["true_alt"], events["true_az"], events["pointing_alt"], events["pointing_az"])
    np.testing.assert_allclose([lon, lat], [events["true_fov_lon"], events["true_fov_lat"]], atol=1e-5)
    energy_share = (100.0**-2 - events["true_energy"][::3] ** -2) / (100.0**-2 - 200.0**-2)
    for uniform in (squared_impact / 100**2, (lon**2 + lat**2) / 2**2, energy_share):
        assert kstest(uniform, "uniform").pvalue > 0.001


def test_a_wider_disc_changes_the_thrown_count_but_not_the_effective_area(simulated):
    areas = []
    for radius_m in (600, 1200):
        run, _ = simulated(taiga_camera(), "gamma", 1500, energy_tev=(5, 10), point_like=True, max_impact_m=radius_m)
        areas.append(1500 / run.info.productions[0].n_thrown * np.pi * radius_m**2)
    assert areas[0] == pytest.approx(areas[1], rel=0.12)
    assert 5e4 < areas[0] < 3e5


def test_a_second_trigger_level_keeps_only_bright_showers(simulated):
    _, events = simulated(taiga_camera(), "gamma", 200, min_signal_pe=1000)
    assert 800 < events["total_pe"].min() < 1100


def test_a_camera_of_square_pixels_sees_the_source_where_it_is(simulated):
    x_m, y_m = (np.indices((40, 40)).reshape(2, -1) - 19.5) * 0.007
    camera = Camera.from_positions("square", x_m, y_m, 2.15)
    options = {
        "point_like": True,
        "wobble_angle_deg": 150,
        "offset_deg": 1.0,
        "mirror_area_m2": 6.0,
        "energy_tev": (5, 6),
        "max_impact_m": 100,
    }
    brightest = simulated(camera, "gamma", 600, **options)[1]["charge_pe"].argmax(axis=1)
    centre = [axis[brightest].mean() for axis in (camera.fov_lon_deg, camera.fov_lat_deg)]
    np.testing.assert_allclose(centre, [-0.866, 0.5], atol=0.1)


def test_simulating_needs_no_hdf5_or_astronomy_package():
    check = (
        "import sys, iact_assets.simulation.run; print({'h5py', 'hdf5plugin', 'astropy', 'ctapipe'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "set()\n"
