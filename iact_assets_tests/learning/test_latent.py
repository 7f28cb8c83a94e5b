import numpy as np
import pytest
from scipy.stats import ks_2samp, pearsonr, spearmanr

from iact_assets.learning import latent


@pytest.mark.parametrize(("variances", "n_kept"), [((4, 2, 1.6, 1.2, 1.2), 3), ((90, 4, 3, 2, 1), 2)])
def test_components_explain_70_percent_and_are_at_least_two(rng, variances, n_kept):
    vectors = 5 + rng.normal(size=(20_000, 5)) * np.sqrt(variances)
    components = latent.principal_components(vectors)
    np.testing.assert_allclose(components.variance_share, variances[:n_kept] / np.sum(variances), atol=0.01)
    np.testing.assert_allclose(components.project(vectors).var(axis=0), variances[:n_kept], rtol=0.05)


def test_few_or_equal_vectors_have_no_components(rng):
    assert latent.principal_components(rng.normal(size=(5, 8))) is None
    assert latent.principal_components(np.ones((100, 8), np.float32)) is None


def test_correlations_match_scipy_over_the_images_that_have_the_parameter(rng):
    vectors = rng.normal(size=(300, 3)) * [3, 1, 0.5]
    width = np.exp(vectors[:, 0] / 2 + rng.normal(size=300))
    width[:50] = np.nan
    components = latent.principal_components(vectors)
    parameters = {"width": width, "constant": np.ones(300), "unknown": np.full(300, np.nan)}
    first, second = latent.correlations(components, vectors, parameters)
    pair = components.project(vectors)[50:, 0], width[50:]
    assert (first.component, second.component, first.n_events) == (1, 2, 250)
    assert (first.pearson, first.spearman) == pytest.approx((pearsonr(*pair)[0], spearmanr(*pair)[0]))
    assert abs(first.spearman) > 0.7 > 0.2 > abs(second.spearman)


def test_matching_removes_a_difference_of_spectra(rng):
    hard, soft = 50 * (1 + rng.pareto(0.5, 3000)), 50 * (1 + rng.pareto(1.6, 3000))
    ours, theirs = latent.matched_in_intensity(hard, soft)
    assert len(set(ours)) == len(set(theirs)) > 1000
    assert ks_2samp(hard[ours], soft[theirs]).statistic < 0.05 < 0.3 < ks_2samp(hard, soft).statistic


def test_separability_finds_a_shift_and_does_not_learn_showers_by_heart(rng):
    simulated, observed = (np.repeat(rng.normal(size=(150, 60)), 5, axis=0) for _ in range(2))
    showers = np.repeat(rng.permutation(300), 5)
    alike = latent.separability(simulated, observed, showers)
    assert abs(alike.auc - 0.5) < 3 * alike.uncertainty < 0.2
    assert latent.separability(simulated, observed + 0.4, showers).auc > 0.9
    assert latent.separability(simulated, observed[:10], showers[:760]) is None
