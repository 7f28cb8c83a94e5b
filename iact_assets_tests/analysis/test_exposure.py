from dataclasses import replace

import numpy as np
import pytest

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.live_time import exposure_of
from iact_assets.analysis.runs import Triggers, describe_run, gamma_like_events, join_files, source_of
from iact_assets.analysis.sky import place_in_camera
from iact_assets.science.arrays import take_rows
from iact_assets.science.file_facts import Target

START_S = 1.7e9


def poisson_times(rng, duration_s, rate_hz, start_s=START_S):
    return start_s + np.sort(rng.uniform(0, duration_s, round(duration_s * rate_hz)))


def test_live_time_leaves_out_dead_time_and_pauses(rng):
    live_waits = rng.exponential(1e-4, 200_000)
    times = START_S + np.cumsum(live_waits + 2e-5)
    times[120_000:] += 30
    exposure = exposure_of(rng.permutation(np.r_[times, np.nan]))
    assert exposure.live_time_s == pytest.approx(live_waits.sum(), rel=0.003)
    assert exposure.on_time_s == pytest.approx(live_waits.sum() + 4, rel=1e-3)
    assert len(exposure.intervals_s) == 2
    assert exposure_of(np.floor(times[:100_000])).live_time_s == pytest.approx(12, abs=1)
    assert exposure_of(np.array([START_S])).live_time_s == 0


@pytest.mark.parametrize("stamps_s", [[0.0], [0.0, 0.0, 1e-6], [-3e8, -3e8, 5e6]])
def test_no_single_stamp_decides(rng, stamps_s):
    times = START_S + np.cumsum(rng.exponential(0.093, 3000) + 0.007)
    spoilt = exposure_of(np.r_[times, times[500] + np.array(stamps_s)])
    assert spoilt.live_time_s == pytest.approx(exposure_of(times).live_time_s, rel=0.002)
    assert spoilt.live_time_s / spoilt.on_time_s == pytest.approx(0.93, abs=0.006)


@pytest.mark.parametrize(("length_s", "rate_hz"), [(6, 1000), (60, 50), (300, 0.5)])
def test_bursts_and_lulls_are_left_out(rng, length_s, rate_hz):
    steady, odd = poisson_times(rng, 1200, 5), poisson_times(rng, length_s, rate_hz, START_S + 400)
    exposure = exposure_of(np.r_[steady[(steady < odd[0]) | (steady > odd[-1])], odd])
    assert exposure.live_time_s == pytest.approx(1200 - length_s, rel=0.012)
    assert exposure.holds(odd).mean() < 0.05


@pytest.mark.parametrize("rows", [slice(3000, None), slice(1000, 4000), None])
@pytest.mark.parametrize(("name", "value"), [("pointing_alt", np.nan), ("event_type", 255), ("trigger_time", np.nan)])
def test_events_and_their_time_go_together(telescope, rng, rows, name, value):
    images = telescope.observe(rng, 200, 0)
    images["event_type"] = np.full(len(images["event_id"]), 32)
    whole = telescope.run_of(images)
    rows = rows or rng.random(len(images[name])) < 0.3
    images[name][rows] = value
    n_left = len(images[name]) - len(images[name][rows])
    assert n_left / telescope.run_of(images).live_time_s == pytest.approx(
        len(images[name]) / whole.live_time_s, rel=0.04
    )


def test_events_outside_the_good_intervals_are_not_counted(telescope, formula_irfs, rng):
    images = telescope.observe(rng, 100, 0)
    first_half = telescope.run_of(take_rows(images, images["trigger_time"] < telescope.start_s + 50))
    times = gamma_like_events(images, formula_irfs.cuts, first_half)["trigger_time"]
    assert 40 < times.max() - telescope.start_s < 50


def test_subruns_and_streams_are_joined_but_reused_numbers_are_not(telescope, rng):
    def file(name, images):
        return Triggers(7, 1, (name,), telescope.site, telescope.source, images)

    def later(delay_s, angle_deg):
        return telescope.observe(rng, 20, 0, angle_deg=angle_deg, start_s=telescope.start_s + delay_s)

    whole = telescope.observe(rng, 60, 0)
    streams = [file(f"stream {n}", take_rows(whole, slice(n, None, 4))) for n in range(4)]
    others = [file("next night", later(86_400, 180)), file("b", later(61, 0)), file("wobbled", later(82, 180))]
    runs = [describe_run(joined) for joined in join_files([*others, *streams])]
    assert [sorted(run.file_ids)[0] for run in runs] == ["b", "wobbled", "next night"]
    assert runs[0].exposure.on_time_s == pytest.approx(80, abs=0.6)
    assert describe_run(*join_files(streams)).live_time_s == pytest.approx(telescope.run_of(whole).live_time_s)


def test_what_a_run_lacks_is_named(telescope, rng):
    images = telescope.observe(rng, 5, 0)
    with pytest.raises(MissingInputError, match="gives no pointing and no site"):
        describe_run(Triggers(1, 1, ("a",), None, None, images | {"pointing_alt": images["pointing_alt"] * np.nan}))
    with pytest.raises(MissingInputError, match=r"gives no trigger times$"):
        telescope.run_of(images | {"trigger_time": images["trigger_time"] * np.nan})


def test_each_run_finds_its_source(telescope, rng):
    images = telescope.observe(rng, 5, 3000, hadron_rate_hz=0)
    run, far, near = telescope.run_of(images), Target("far", 166.1, 38.2), replace(telescope.source, name="near")
    assert source_of(run, [far, near], 2.0) == near
    assert source_of(run, [far], 2.0) == telescope.source
    for axis, place in zip(("lon", "lat"), place_in_camera(near, images, telescope.site), strict=True):
        assert np.mean(images[f"reco_fov_{axis}"] - place) == pytest.approx(0, abs=0.01)
