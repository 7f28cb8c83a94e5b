import numpy as np
import pytest

from iact_assets.learning.refinement.recipes import cautious_labels, pseudo_labels
from iact_assets.learning.refinement.self_training import confident_labels, self_train, with_labels
from iact_assets.learning.refinement.settings import RefinementSettings

GAMMANESS = np.array([0.0, 0.05, 0.3, 0.7, 0.95, 0.99999])


def test_the_paper_keeps_the_likelier_class_above_alpha():
    labels = confident_labels(GAMMANESS, np.arange(10, 16), 0.9)
    assert labels.rows.tolist() == [10, 11, 14, 15]
    assert labels.primary_id.tolist() == [101, 101, 0, 0]
    np.testing.assert_allclose(labels.confidence, [1, 0.95, 0.95, 0.99999])


@pytest.mark.parametrize(("share", "gammas"), [(0.5, [4, 5]), (1e-3, [5]), (0.0, [])])
def test_gamma_like_images_are_never_labelled_hadron(share, gammas):
    labels = cautious_labels(GAMMANESS, np.full(6, share), np.arange(6), 0.9)
    assert labels.rows[~labels.is_gamma].tolist() == [0, 1]
    assert labels.rows[labels.is_gamma].tolist() == gammas


def test_among_hadrons_only_the_paper_finds_gammas(champion, night_of):
    material, is_gamma = night_of(2)
    paper = pseudo_labels(champion, material, RefinementSettings(recipe="paper", confidence=0.7))
    default = pseudo_labels(champion, material, RefinementSettings(confidence=0.7))
    assert np.sum(paper.is_gamma & ~is_gamma[paper.rows]) > 10
    assert len(default.rows) > 100 and not default.is_gamma.any()
    assert np.isin(default.rows, material.rows("observed", 0)).all()


def test_a_bright_source_gets_gamma_labels_that_are_mostly_right(champion, night_of):
    material, is_gamma = night_of(1400)
    labels = pseudo_labels(champion, material, RefinementSettings(confidence=0.7))
    assert labels.is_gamma.sum() > 30
    assert is_gamma[labels.rows[labels.is_gamma]].mean() > 0.85


def test_self_training_reads_no_truth_of_the_unlabelled_rows(champion, labelled, rows_by_split):
    train, validation, test = rows_by_split(labelled)
    settings = RefinementSettings(confidence=0.6)
    scrambled = with_labels(labelled, confident_labels(np.ones(len(test)), test, 0.5))
    one, other = (
        self_train(champion, images, test, validation, settings, train[::4])[0] for images in (labelled, scrambled)
    )
    before, after, again = (model.predict(labelled, validation)["gammaness"] for model in (champion, one, other))
    assert not np.allclose(before, after)
    np.testing.assert_array_equal(after, again)


@pytest.mark.parametrize(
    "given",
    [{"recipe": "lee"}, {"confidence": 0.3}, {"epochs": 0}, {"learning_rate_factor": 0}, {"max_observed_images": 5}],
)
def test_bad_settings_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        RefinementSettings(**given)
