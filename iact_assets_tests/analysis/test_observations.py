"""Which runs are used, and from which simulations."""

import math
from dataclasses import replace

import pytest

from iact_assets.analysis.clear_sky import Standing, Witnesses, clear_level
from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import Group, Sky, gamma_corners
from iact_assets.analysis.observations import MeasuredRun, Simulations, _faults, judge_runs
from iact_assets.analysis.settings import SelectionSettings
from iact_assets.pipeline.settings import SettingsError, load_settings
from iact_assets.science.columns import GAMMA

GROUPS = [Group(GAMMA, zenith, 0.0, False, (0.4, 0.4), (0.1, 50.0), 1.5, 1000, str(zenith)) for zenith in (20, 40, 70)]


def sky(zenith_deg, noise_pe=1.5, **changes):
    return Sky(zenith_deg, 0.0, (zenith_deg - 1, zenith_deg + 1), noise_pe, **changes)


def test_a_run_lies_between_its_nodes():
    corners = gamma_corners(GROUPS, sky(31, 2.1, light=0.72), 0.4, 26)
    assert len(corners) == 8
    for expected, value_of in (
        (math.cos(math.radians(31)), lambda node: math.cos(math.radians(node.group.zenith_deg))),
        (2.1, lambda node: node.noise_pe),
        (0.72, lambda node: node.light),
    ):
        assert math.prod(value_of(node) ** weight for weight, node in corners) == pytest.approx(expected)
    ((_, node),) = gamma_corners(GROUPS, sky(20.5, 1.52), 0.45, 26)
    assert node.is_as_simulated


@pytest.mark.parametrize(
    ("run_sky", "offset_deg", "cause"),
    [
        (sky(55), 0.4, "do not cover"),
        (sky(75), 0.4, "do not cover"),
        (sky(30), 0.8, "offset"),
        (sky(30, 1), 0.4, "noisier"),
    ],
)
def test_nothing_is_extrapolated(run_sky, offset_deg, cause):
    with pytest.raises(MissingInputError, match=cause):
        gamma_corners(GROUPS, run_sky, offset_deg, 26)


def test_the_clear_sky_is_that_of_the_clearest_runs_whatever_the_cosmic_rays():
    def level(rates, standing=Standing.SOUND, others=()):
        witnesses = Witnesses.among([*((standing, math.log(rate), 0.01) for rate in rates), *others])
        return math.exp(clear_level([witnesses], at_least_simulated=True))

    assert level([1.7, 1.71, 1.2, 0.9, 0.8]) == pytest.approx(1.7, rel=0.02)
    assert level([1.7, 1.71, 1.69, 30]) == pytest.approx(1.7, rel=0.02)
    assert level([1.7] * 300 + [1.0] * 700) == pytest.approx(1.7, rel=0.02)
    assert level([0.6, 0.5]) == 1
    assert level([0.6], Standing.NAMED_CLEAR, [(Standing.SOUND, 0.5, 0.01)]) == pytest.approx(0.6, rel=0.02)


@pytest.mark.parametrize(("camera", "is_refused"), [("LST", False), ("TAIGA", True), ("TAIGA-595", True)])
def test_taiga_takes_less_moonlight(camera, is_refused):
    measured = MeasuredRun(1, 1, ("a",), False, sky=sky(20, 1.5 * 1.7))
    faults = _faults(measured, Simulations(tuple(GROUPS), False, camera), SelectionSettings())
    assert faults == ["its pixel noise is 1.7 times the simulated one"] * is_refused


def test_no_shower_counts_twice(telescope, rng):
    def verdicts(*runs, **selection):
        measured = [MeasuredRun(run.obs_id, run.tel_id, ("a",), False, run=run, sky=sky(20)) for run in runs]
        return [
            found.reason for found in judge_runs(measured, Simulations((), False), 0, SelectionSettings(**selection))
        ]

    first = telescope.run_of(telescope.observe(rng, 10, 0))
    second = replace(first, tel_id=2, obs_id=2)
    later = replace(second, intervals_s=((first.stop_s + 5, first.stop_s + 15),))
    assert verdicts(second, first, later) == ["telescope 1 saw the same showers, in run 1", None, None]
    assert verdicts(first, second, exclude={1: "drive"}) == ["excluded: drive", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[source]\nra_deg = 1", "source: give both"),
        ("[source]\nra = 1", "source.ra: unknown key"),
        ("[[source]]\nra_deg = 1\ndec_deg = 2\n" * 2, "two are named"),
        ("[selection]\nexclude = { 7 = '' }", "the reason for run 7"),
        ("[selection]\nexclude = { crab = 'x' }", "selection.exclude.crab"),
    ],
)
def test_bad_sources_and_selections_are_refused(tmp_path, text, cause):
    (tmp_path / "iact.toml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        load_settings(tmp_path / "iact.toml")
