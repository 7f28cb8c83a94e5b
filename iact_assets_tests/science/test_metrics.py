import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from iact_assets.science import metrics
from iact_assets.science.columns import TEST, VALIDATION
from iact_assets.science.evaluation import evaluate


def test_auc_matches_scikit_learn_with_ties(rng):
    is_gamma = rng.random(500) < 0.3
    gammaness = np.round(rng.normal(is_gamma, 1), 1)
    assert metrics.roc_auc(is_gamma, gammaness) == pytest.approx(roc_auc_score(is_gamma, gammaness))


def test_quality_is_unknown_without_background():
    quality = metrics.quality_factor(np.array([0.6, 0.5]), np.array([0.04, 0.0]))
    np.testing.assert_allclose(quality, [3, np.nan])


def test_calibration_is_judged_as_if_the_classes_were_balanced(rng):
    is_gamma = rng.random(100_000) < 0.1
    logit = 2 * rng.normal(np.where(is_gamma, 1, -1), 1)
    assert metrics.calibration_error(is_gamma, 1 / (1 + np.exp(-logit))) < 0.01
    assert metrics.calibration_error(is_gamma, 1 / (1 + np.exp(-logit + 2))) > 0.1


def test_the_bootstrap_counts_showers_not_images(rng):
    shower = np.repeat(np.arange(400), 10)
    values = rng.normal(size=400)[shower]
    assert metrics.bootstrap_error(lambda rows: values[rows].mean(), shower, 300) == pytest.approx(0.05, rel=0.2)


def test_the_threshold_for_q_comes_from_validation_events(rng):
    is_gamma, split = np.tile([True, False], 2000), np.repeat([VALIDATION, TEST], 2000)
    unknown = np.full(4000, np.nan)
    columns = {"true_shower_primary_id": np.where(is_gamma, 0, 101), "split": split, "shower_uid": np.arange(4000)}
    columns |= dict.fromkeys(("true_energy", "true_fov_lon", "true_fov_lat", "hillas_intensity"), unknown)
    # Test scores lie far above any threshold that validation would choose, so all pass and Q is 1.
    gammaness = rng.normal(0.2 + 0.1 * is_gamma, 0.03) + 0.5 * (split == TEST)
    quality = {row.split: row.value for row in evaluate(columns, {"gammaness": gammaness}) if row.metric == "q_factor"}
    assert quality["test"] == 1
    assert quality["validation"] > 5
