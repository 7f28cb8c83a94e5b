import inspect
from dataclasses import fields

import numpy as np
import pytest
from typer.testing import CliRunner

from iact_assets.cli.main import app
from iact_assets.cli.simulate import simulate
from iact_assets.readers.opening import open_events
from iact_assets.simulation.settings import SimulationSettings


@pytest.fixture
def iact_simulate(tmp_path):
    def invoke(options, camera="taiga"):
        return CliRunner().invoke(app, ["simulate", "--home", str(tmp_path), "--camera", str(camera), *options.split()])

    return invoke


def only_batch(result):
    assert result.exit_code == 0, result.output
    with open_events(result.stdout.strip()) as source:
        (batch,) = source.batches()
    return batch


def test_two_calls_put_two_independent_runs_in_the_inbox(iact_simulate, tmp_path):
    first, second = (only_batch(iact_simulate("--particle gamma --events 20 --energy-tev 20 200")) for _ in range(2))
    assert len(list((tmp_path / "inbox").iterdir())) == 2
    assert len(first) == 20
    assert first.columns["true_energy"].min() >= 20
    assert first.columns["obs_id"][0] != second.columns["obs_id"][0]
    assert not np.array_equal(first.charge_pe, second.charge_pe)


def test_a_seed_repeats_a_run(iact_simulate, tmp_path):
    first, second = (only_batch(iact_simulate("--particle proton --events 5 --seed 0")) for _ in range(2))
    np.testing.assert_array_equal(first.charge_pe, second.charge_pe)
    assert len(list((tmp_path / "inbox").iterdir())) == 1


def test_an_observed_run_states_its_exposure_and_flux(iact_simulate):
    result = iact_simulate("--particle observed --duration-s 2 --flux-crab 50 --seed 1")
    assert "in 2 s on a source of 50 Crab" in result.stderr


def test_a_camera_file(iact_simulate, real_file):
    options = "--particle gamma --events 10 --focal-length-m 4.889 --seed 1"
    assert only_batch(iact_simulate(options, real_file("cameras/FACT.camgeom.fits.gz"))).camera.n_pixels == 1440


@pytest.mark.parametrize(
    ("camera", "options", "message"),
    [
        ("magic", "--particle gamma", "give taiga, lst or the path"),
        ("lst", "--particle gamma --energy-tev 9 1", "larger maximum"),
        ("lst", "--particle observed --events 5 --duration-s 1", "not both"),
    ],
)
def test_bad_options_fail_in_plain_words(iact_simulate, tmp_path, camera, options, message):
    result = iact_simulate(options, camera)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert not list(tmp_path.rglob("*.h5"))


def test_every_setting_is_an_option():
    assert {field.name for field in fields(SimulationSettings)} <= set(inspect.signature(simulate).parameters)


def telescopes_of(result):
    assert result.exit_code == 0, result.output
    with open_events(result.stdout.strip()) as source:
        list(source.batches())
    return [(each.tel_id, each.camera, each.x_m, each.y_m) for each in source.info.telescopes]


def test_four_lsts_need_no_camera(tmp_path):
    options = ["simulate", "--array", "lst4", "--particle", "gamma", "--events", "3", "--out", str(tmp_path / "a.h5")]
    assert telescopes_of(CliRunner().invoke(app, options))[3] == (4, "LST", 30.9, -63.8)


def test_an_array_from_a_file(iact_simulate, tmp_path):
    (tmp_path / "array.csv").write_text("name;East (m);North (m)\nIACT-3;0;0\nIACT-1;-200,5;100\n")
    result = iact_simulate(f"--particle gamma --events 3 --array {tmp_path / 'array.csv'}")
    assert telescopes_of(result) == [(1, "TAIGA", 100, 200.5), (3, "TAIGA", 0, 0)]
    assert "give lst4 or the path" in iact_simulate("--particle gamma --array hess").stderr
