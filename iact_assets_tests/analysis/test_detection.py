from dataclasses import replace

import numpy as np
import pytest
from gammapy.stats import WStatCountsStatistic

from iact_assets.analysis.detection import CountedRun, count_events
from iact_assets.analysis.regions import count_regions, signed_significance
from iact_assets.analysis.runs import gamma_like_events
from iact_assets.analysis.sky_map import MAP_BINS, significance_map
from iact_assets.analysis.tally import Tally
from iact_assets.science.arrays import take_rows
from iact_assets.science.file_facts import Target


def test_significance_is_signed_li_ma():
    assert signed_significance(130, 300, 1 / 3) == pytest.approx(2.45335, abs=1e-5)
    n_on, n_off = np.array([70, 100, 0, 5, 0]), np.array([300, 300, 9, 0, 0])
    theirs = WStatCountsStatistic(n_on, n_off, 1 / 3).sqrt_ts
    np.testing.assert_allclose(signed_significance(n_on, n_off, 1 / 3), theirs, atol=1e-6)


def test_a_source_shows_in_counts_theta2_and_map(telescope, formula_irfs, rng):
    cuts, runs = formula_irfs.cuts, []
    for number in range(2):
        images = telescope.observe(rng, 1200, 3, angle_deg=180 * number, start_s=telescope.start_s + 1300 * number)
        run = telescope.run_of(images, number)
        events = gamma_like_events(images, cuts, run)
        halves = [take_rows(events, slice(start, None, 2)) for start in range(2)]
        runs.append(CountedRun(run, telescope.source, 1 / 3, *count_events(halves, telescope.source, cuts)))
    detection = Tally.sum([run.tally() for run in runs])
    (first, last), totals = (run.row() for run in runs), detection.totals()
    expected = 3 * formula_irfs.performance["crab_rate"].sum() * totals["live_time_s"] / 3600
    assert totals["excess"] == pytest.approx(expected, rel=0.15)
    assert totals["significance"] > max(first["significance"], last["significance"]) > 10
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
    events = gamma_like_events(images, cuts, telescope.run_of(images))
    fields = np.array_split(np.arange(len(events["reco_ra"])), 200)
    counts = np.array([count_regions(take_rows(events, rows), telescope.source, cuts).in_regions for rows in fields])
    sigma = signed_significance(*counts.T, 1 / 3)
    assert abs(sigma.mean()) < 2.5 / np.sqrt(200)
    assert abs(sigma.std() - 1) < 2.5 / np.sqrt(400)
    in_map = significance_map(count_events([events], telescope.source, cuts)[1], cuts.wobble_offset_deg, 0.05)
    assert abs(in_map.mean()) < 0.15
    assert in_map.std() == pytest.approx(1, abs=0.1)
