import numpy as np
import pytest
from sklearn import metrics

from iact_assets.learning.papers import measures
from iact_assets.learning.papers.findings import Findings, HeldOut


def test_classification_measures_match_scikit_learn(rng):
    is_gamma = rng.random(500) < 1 / 3
    is_kept = is_gamma ^ (rng.random(500) < 0.2)
    for name, measure in measures.CLASSIFICATION.items():
        assert measure(is_gamma, is_kept) == pytest.approx(getattr(metrics, f"{name}_score")(is_gamma, is_kept))


def test_the_cta_papers_figures_give_its_q_and_an_impure_real_selection():
    is_gamma = np.arange(300) < 100
    is_kept = np.r_[np.arange(100) < 87, np.arange(200) < 39]
    assert measures.precision(is_gamma, is_kept) == pytest.approx(0.69, abs=0.005)
    assert measures.q_factor(is_gamma, is_kept) == pytest.approx(1.97, abs=0.005)
    assert measures.purity_at_1_in_1000(is_gamma, is_kept) == pytest.approx(0.87 / (0.87 + 195))


def test_errors_count_showers_and_cancel_in_a_difference(rng):
    truth = np.repeat(rng.random(400) < 0.5, 4)
    answers = truth ^ np.repeat(rng.random(400) < 0.3, 4)
    better = np.where(np.arange(1600) < 40, truth, answers)
    findings, held_out = Findings(), HeldOut("test", truth, np.arange(1600) // 4)
    findings.measure("e", "one", {"accuracy": measures.accuracy}, held_out, answers)
    findings.measure("e", "better - one", {"accuracy": measures.accuracy}, held_out, better, answers)
    alone, difference = findings.rows
    assert alone["uncertainty"] == pytest.approx(np.sqrt(0.3 * 0.7 / 400), rel=0.2)
    assert difference["value"] == pytest.approx(np.mean(better != answers))
    assert 0 < difference["uncertainty"] < alone["uncertainty"] / 3


def test_an_undefined_figure_makes_no_row():
    findings, is_gamma = Findings(), np.arange(10) < 5
    findings.measure("e", "perfect", measures.SELECTION, HeldOut("test", is_gamma, np.arange(10)), is_gamma)
    assert [row["metric"] for row in findings.rows] == ["gamma_efficiency", "background_efficiency"]
