import pytest

from iact_assets.science.camera import Camera
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"particle": "iron"}, "helium, electron or observed"),
        ({"n_events": 0}, "n_events is 0"),
        ({"n_events": 2.5}, "whole number"),
        ({"energy_tev": (5, 1)}, "larger maximum"),
        ({"energy_tev": (1, float("nan"))}, "larger maximum"),
        ({"spectral_index": 2.7}, "spectral_index"),
        ({"throughput": float("nan")}, "throughput"),
        ({"reuse": 101}, "reuse"),
        ({"flux_crab": 1}, "observed runs only"),
        ({"particle": "observed", "flux_crab": 1, "gamma_fraction": 0.5}, "not both"),
        ({"point_like": True, "viewcone_deg": 2}, "no view cone"),
        ({"offset_deg": 1}, "add point_like"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SimulationSettings(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"energy_tev": (0.003, 0.004), "reuse": 100}, "only 0 of"),
        ({"mirror_area_m2": 10}, "built in"),
        ({"particle": "observed", "n_events": 10**6}, "several shorter runs"),
        ({"particle": "observed", "zenith_deg": 10}, "stays beyond 30"),
        ({"particle": "observed", "zenith_deg": 65, "duration_s": 14_000}, "sets below"),
    ],
)
def test_impossible_runs_are_refused_before_any_event(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(taiga_camera(), SimulationSettings(**options))


def test_a_focal_length_in_the_wrong_unit_is_refused():
    camera = Camera.from_positions("wide", lst_camera().pix_x_m, lst_camera().pix_y_m, 0.28)
    with pytest.raises(ValueError, match="check the focal length"):
        simulate(camera, SimulationSettings())
