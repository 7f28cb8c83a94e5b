from dataclasses import replace

import numpy as np
import pytest
from gammapy.stats import WStatCountsStatistic

from iact_assets.analysis.detection import CountedRun, Detection, count_events
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.live_time import exposure_of
from iact_assets.analysis.regions import count_regions, signed_significance
from iact_assets.analysis.runs import describe_run, gamma_like_events, join_parts
from iact_assets.analysis.sky_map import MAP_BINS, significance_map
from iact_assets.science.arrays import take_rows
from iact_assets.science.file_facts import Target


def run_of(telescope, images, obs_id=1, file_id="a"):
    return describe_run((obs_id, 1), file_id, images["trigger_time"], images, telescope.site, telescope.source)


def test_significance_is_signed_li_ma():
    assert signed_significance(130, 300, 1 / 3) == pytest.approx(2.45335, abs=1e-5)
    n_on, n_off = np.array([70, 100, 0, 5, 0]), np.array([300, 300, 9, 0, 0])
    theirs = WStatCountsStatistic(n_on, n_off, 1 / 3).sqrt_ts
    np.testing.assert_allclose(signed_significance(n_on, n_off, 1 / 3), theirs, atol=1e-6)


def test_live_time_leaves_out_dead_time_and_pauses(rng):
    live_waits = rng.exponential(1e-4, 200_000)
    times = 1.7e9 + np.cumsum(live_waits + 2e-5)
    times[120_000:] += 30
    exposure = exposure_of(rng.permutation(np.r_[times, np.nan]))
    assert exposure.live_time_s == pytest.approx(live_waits.sum(), rel=0.003)
    assert exposure.on_time_s == pytest.approx(live_waits.sum() + 4, rel=1e-3)
    assert len(exposure.intervals_s) == 2
    assert exposure_of(np.floor(times[:100_000])).live_time_s == pytest.approx(12, abs=1)
    assert exposure_of(np.array([1.7e9])).live_time_s == 0


def test_a_source_shows_in_counts_theta2_and_map(telescope, formula_irfs, rng):
    cuts, runs = formula_irfs.cuts, []
    for number in range(2):
        images = telescope.observe(rng, 1200, 3, angle_deg=180 * number, start_s=telescope.start_s + 1300 * number)
        events = gamma_like_events(images, cuts, telescope.site)
        halves = [take_rows(events, slice(start, None, 2)) for start in range(2)]
        runs.append(CountedRun(run_of(telescope, images, number), *count_events(halves, telescope.source, cuts)))
    detection = Detection(telescope.source, 1 / 3, tuple(runs))
    first, last = detection.rows()
    expected = 3 * formula_irfs.performance["crab_rate"].sum() * last["cumulative_live_time"] / 3600
    assert last["cumulative_excess"] == pytest.approx(expected, rel=0.15)
    assert last["cumulative_significance"] > max(first["significance"], last["significance"]) > 10
    assert last["source_offset"] == pytest.approx(telescope.wobble_deg, abs=1e-3)
    on, off = detection.counts.theta2
    assert on[0] > 5 * off[0] / 3
    assert abs(signed_significance(on[10:].sum(), off[10:].sum(), 1 / 3)) < 3

    # Centred 0.3 deg to the south-west, the map has the source 6 bins north and east of its middle.
    beside = Target("", telescope.source.ra_deg - 0.3 / np.cos(np.radians(22)), telescope.source.dec_deg - 0.3)
    sigma = significance_map(count_events([events], beside, cuts)[1], cuts.wobble_offset_deg, 0.12)
    assert np.unravel_index(np.nanargmax(sigma), sigma.shape) == pytest.approx([MAP_BINS // 2 + 6] * 2, abs=1)


def test_200_fields_without_a_source_give_a_unit_normal(telescope, formula_irfs, rng):
    cuts = replace(formula_irfs.cuts, min_gammaness=formula_irfs.cuts.min_gammaness * 0)
    images = telescope.observe(rng, 16_000, 0, hadron_rate_hz=40, start_s=telescope.start_s - 18_000)
    events = gamma_like_events(images, cuts, telescope.site)
    fields = np.array_split(np.arange(len(events["reco_ra"])), 200)
    counts = np.array([count_regions(take_rows(events, rows), telescope.source, cuts).in_regions for rows in fields])
    sigma = signed_significance(*counts.T, 1 / 3)
    assert abs(sigma.mean()) < 2.5 / np.sqrt(200)
    assert abs(sigma.std() - 1) < 2.5 / np.sqrt(400)
    in_map = significance_map(count_events([events], telescope.source, cuts)[1], cuts.wobble_offset_deg, 0.05)
    assert abs(in_map.mean()) < 0.15
    assert in_map.std() == pytest.approx(1, abs=0.1)


def test_files_of_one_run_are_joined_but_reused_numbers_are_not(telescope, rng):
    def part(file_id, delay_s, angle_deg):
        images = telescope.observe(rng, 20, 0, angle_deg=angle_deg, start_s=telescope.start_s + delay_s)
        return run_of(telescope, images, 7, file_id)

    parts = [part("next night", 86_400, 180), part("b", 21, 0), part("wobbled", 42, 180), part("a", 0, 0)]
    runs = join_parts(parts)
    assert [run.file_ids for run in runs] == [("a", "b"), ("wobbled",), ("next night",)]
    assert runs[0].exposure.on_time_s == pytest.approx(40, abs=0.5)


def test_what_a_run_lacks_is_named(telescope, rng):
    images = telescope.observe(rng, 5, 0)
    blind = images | {"pointing_alt": images["pointing_alt"] * np.nan}
    with pytest.raises(MissingInputError, match="gives no pointing and no site"):
        describe_run((1, 1), "a", images["trigger_time"], blind, None, None)
    with pytest.raises(MissingInputError, match=r"gives no trigger times$"):
        run_of(telescope, images | {"trigger_time": images["trigger_time"] * np.nan})
