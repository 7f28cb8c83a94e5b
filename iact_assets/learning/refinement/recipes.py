"""What each recipe takes for a label, and what it trains on."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from iact_assets.learning.model import Model
from iact_assets.learning.refinement.material import Material
from iact_assets.learning.refinement.self_training import PseudoLabels, confident_labels, fine_tune, with_labels
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.columns import GAMMA, TRAIN, VALIDATION
from iact_assets.science.labels import label_masks
from iact_assets.science.metrics import threshold_keeping

INTENSITY_EDGES_PE = np.array([100, 200, 400, 800, 3200])
_MIN_IMAGES_FOR_SHARE = 30
_EPOCHS = {"matched": 3, "paper": 1}
_MOST_PSEUDO_LABELS_PER_TRUE = 0.05
"""Images that the teacher is sure of teach little, and many of them crowd out the hard simulated ones."""


def pseudo_labels(teacher: Model, material: Material, settings: RefinementSettings) -> PseudoLabels:
    """For observed images of the training split; the others are kept for the gate."""
    rows = material.rows("observed", TRAIN)
    gammaness = teacher.predict(material.images, rows)["gammaness"]
    if settings.recipe == "paper":
        return confident_labels(gammaness, rows, settings.confidence)
    columns, known = material.images.columns, material.likest_rows(VALIDATION)
    known = known[label_masks(columns)["gammaness"][known]]
    scores, is_gamma = teacher.predict(material.images, known)["gammaness"], columns["true_shower_primary_id"] == GAMMA
    band = np.digitize(columns["hillas_intensity"], INTENSITY_EDGES_PE)
    share = np.zeros(len(rows))
    for number in np.unique(band[rows]):
        here, there = band[rows] == number, band[known] == number
        share[here] = least_gamma_share(gammaness[here], scores[there], is_gamma[known][there])
    return cautious_labels(gammaness, share, rows, settings.confidence)


def least_gamma_share(observed: FloatArray, simulated: FloatArray, is_gamma: BoolArray) -> float:
    """The share of gammas among observed images, less two standard errors, from the gammaness of both samples.

    It counts the images above the simulated gammas' median, and subtracts twice the hadrons expected there,
    since simulated hadrons are never quite the real ones.
    """
    if min(len(observed), is_gamma.sum(), (~is_gamma).sum()) < _MIN_IMAGES_FOR_SHARE:
        return 0.0
    threshold = threshold_keeping(simulated[is_gamma], 0.5)
    samples = (observed, simulated[~is_gamma])
    seen, expected = (float(np.mean(sample >= threshold)) for sample in samples)
    error = np.sqrt(seen / len(observed) + (expected + 1 / len(samples[1])) / len(samples[1]))
    return float(np.clip((seen - 2 * expected - 2 * error) / 0.5, 0, 1))


def cautious_labels(gammaness: FloatArray, gamma_share: FloatArray, rows: IntArray, alpha: float) -> PseudoLabels:
    """Labels that are probable both for the run's share of gammas and for equal classes.

    The first keeps hadrons from being labelled gamma. The second leaves gamma-like images unlabelled: nearly all
    are hadrons, but the source is among them.
    """
    as_found = expit(logit(gammaness.clip(1e-7, 1 - 1e-7)) + logit(gamma_share.clip(1e-9, 0.5)))
    return confident_labels(np.where(gammaness > 0.5, np.maximum(as_found, 0.5), gammaness), rows, alpha)


def refine(
    model: Model, material: Material, labels: PseudoLabels, settings: RefinementSettings, resume_dir: Path | None = None
) -> Model:
    """The challenger. The paper's recipe replays some simulations too, or energy and direction would be lost."""
    rng = np.random.default_rng(model.settings.seed)
    if settings.recipe == "paper":
        true_rows, pseudo_rows = material.rows("replay", TRAIN), labels.rows
        validation_rows = material.rows("replay", VALIDATION)
    else:
        true_rows, validation_rows = material.labelled_rows(TRAIN), material.labelled_rows(VALIDATION)
        pseudo_rows = _at_most(labels.rows, int(_MOST_PSEUDO_LABELS_PER_TRUE * len(true_rows)), rng)
    settings = replace(settings, epochs=settings.epochs or _EPOCHS[settings.recipe])
    images = with_labels(material.images, labels)
    return fine_tune(model, images, np.union1d(true_rows, pseudo_rows), validation_rows, settings, resume_dir)


def _at_most(rows: IntArray, count: int, rng: np.random.Generator) -> IntArray:
    return rng.permutation(rows)[:count]
