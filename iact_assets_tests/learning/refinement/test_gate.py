from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from iact_assets.learning.refinement.gate import judge
from iact_assets.learning.refinement.material import Material
from iact_assets.learning.refinement.recipes import pseudo_labels, refine
from iact_assets.learning.refinement.self_training import PseudoLabels, fine_tune, with_labels
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.science.metrics import roc_auc

SETTINGS = RefinementSettings(epochs=2)


def _failed(verdict):
    assert not verdict.is_promoted
    return " ".join(check.name for check in verdict.checks if not check.is_passed)


@pytest.fixture(scope="module")
def refined(champion, night_of):
    material, _ = night_of(2)
    return refine(champion, material, pseudo_labels(champion, material, SETTINGS), SETTINGS)


def test_a_better_model_is_promoted(refined, night_of, rng):
    def predict(images, rows):
        scores = refined.predict(images, rows)
        return scores | {"gammaness": expit(logit(scores["gammaness"]) + rng.normal(0, 1.5, len(rows)))}

    verdict = judge(SimpleNamespace(predict=predict), refined, night_of(2)[0])
    assert verdict.is_promoted, verdict.reason


def test_the_default_recipe_gains_on_matched_simulations_and_in_truth(champion, refined, night_of):
    log_loss = judge(champion, refined, night_of(2)[0]).checks[0]
    assert log_loss.is_passed, log_loss
    material, is_gamma = night_of(1400)
    rows = material.rows("observed", 1, 2)
    before, after = (model.predict(material.images, rows) for model in (champion, refined))
    assert roc_auc(is_gamma[rows], after["gammaness"]) > roc_auc(is_gamma[rows], before["gammaness"])
    assert after.keys() == before.keys()


def test_an_unchanged_model_is_not_promoted(champion, night_of):
    assert _failed(judge(champion, champion, night_of(2)[0])) == "matched log loss"


def test_a_sure_but_slight_gain_is_not_promoted(champion, night_of):
    def predict(images, rows):
        scores = champion.predict(images, rows)
        truth = images.columns["true_shower_primary_id"][rows]
        hint = np.select([truth == 0, truth > 0], [0.005, -0.005], 0)
        return scores | {"gammaness": expit(logit(scores["gammaness"]) + hint)}

    verdict = judge(champion, SimpleNamespace(predict=predict), night_of(2)[0])
    log_loss = verdict.checks[0]
    assert log_loss.champion - log_loss.challenger > 5 * log_loss.error
    assert _failed(verdict) == "matched log loss"


def test_flipped_labels_are_refused(champion, night_of):
    material, _ = night_of(1400)
    labels = pseudo_labels(champion, material, RefinementSettings(recipe="paper", confidence=0.6))
    flipped = labels._replace(is_gamma=~labels.is_gamma)
    poisoned = refine(champion, material, flipped, replace(SETTINGS, recipe="paper"))
    assert "matched Q" in _failed(judge(champion, poisoned, material))


def test_the_papers_recipe_is_refused_at_one_gamma_in_a_thousand(champion, night_of):
    material, _ = night_of(2)
    paper = RefinementSettings(recipe="paper", confidence=0.7)
    poisoned = refine(champion, material, pseudo_labels(champion, material, paper), paper)
    assert _failed(judge(champion, poisoned, material))


def test_teaching_that_observed_means_hadron_is_refused(champion, night_of):
    material, _ = night_of(2)
    rows = material.rows("observed", 0)
    images = with_labels(material.images, PseudoLabels(rows, np.zeros(len(rows), bool), np.ones(len(rows))))
    replay = material.rows("replay", 0)
    poisoned = fine_tune(champion, images, np.r_[replay, rows], material.rows("replay", 1), replace(SETTINGS, epochs=4))
    assert _failed(judge(champion, poisoned, material))


@pytest.mark.parametrize("n_gammas", [2, 1400])
@pytest.mark.parametrize("power", [3, 1 / 3])
def test_a_model_that_tells_observed_from_simulated_is_refused(champion, refined, night_of, n_gammas, power):
    """On every labelled image it is the good model, so only the observed images can give it away."""
    material, _ = night_of(n_gammas)

    def predict(images, rows):
        scores = refined.predict(images, rows)
        return scores | {"gammaness": scores["gammaness"] ** np.where(rows >= sum(material.counts[:2]), power, 1)}

    assert "observed" in _failed(judge(champion, SimpleNamespace(predict=predict), material))
    assert all(check.is_passed for check in judge(champion, refined, material).checks if "observed" in check.name)


def test_a_model_that_lost_its_energy_is_refused(champion, refined, night_of):
    def predict(images, rows):
        scores = refined.predict(images, rows)
        return scores | {"reco_energy": 2 * scores["reco_energy"]}

    assert "energy error" in _failed(judge(champion, SimpleNamespace(predict=predict), night_of(2)[0]))


def test_too_few_observed_images_cannot_promote(champion, refined, night_of):
    material, _ = night_of(2)
    verdict = judge(champion, refined, Material(material.images, (*material.counts[:2], 100)))
    assert not verdict.is_promoted and "needs 100 held-out observed images" in verdict.reason
