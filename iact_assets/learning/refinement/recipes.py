"""What each recipe takes for a label, and what it trains on."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from iact_assets.learning.loop.targets import IS_GAMMA, teaching_rows
from iact_assets.learning.model import Model
from iact_assets.learning.refinement.gate import replay_checks
from iact_assets.learning.refinement.material import INTENSITY_EDGES_PE, N_PASSES, Material
from iact_assets.learning.refinement.self_training import PseudoLabels, confident_labels, fine_tune, with_labels
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.columns import GAMMA, TRAIN, VALIDATION
from iact_assets.science.labels import label_masks
from iact_assets.science.metrics import balanced_log_loss, threshold_keeping

_MIN_IMAGES_FOR_SHARE = 30
_BOLD_RATE_FACTOR, _CHAMPION_SHARES = 0.7, (0.3, 0.5, 0.75)
"""For the default network, a long stride and part of the way back ends better than a short one."""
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
    if min(len(observed), int(is_gamma.sum()), int((~is_gamma).sum())) < _MIN_IMAGES_FOR_SHARE:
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
    images = with_labels(material.images, labels)
    if settings.recipe == "paper":
        rows = np.union1d(material.rows("replay", TRAIN), labels.rows)
        return fine_tune(model, images, rows, material.rows("replay", VALIDATION), settings, resume_dir)

    true_rows, validation_rows = material.labelled_rows(TRAIN), material.labelled_rows(VALIDATION)
    n_pseudo = int(_MOST_PSEUDO_LABELS_PER_TRUE * len(true_rows))
    rows = np.union1d(true_rows, np.random.default_rng(model.settings.seed).permutation(labels.rows)[:n_pseudo])
    settings = replace(settings, epochs=settings.epochs or math.ceil(N_PASSES / material.n_draws()))
    if model.settings.network != "default":
        return fine_tune(model, images, rows, validation_rows, settings, resume_dir)
    settings = replace(settings, learning_rate_factor=settings.learning_rate_factor or _BOLD_RATE_FACTOR)
    tuned = fine_tune(model, images, rows, validation_rows, settings, resume_dir)
    return _best_mix(tuned, model, material)


def _best_mix(tuned: Model, champion: Model, material: Material) -> Model:
    """The best on the matched simulations, of those that have not forgotten the replayed ones."""
    images = material.images
    rows, targets = teaching_rows(images.columns, material.likest_rows(VALIDATION), ("gammaness",))

    def loss(mixed: Model) -> float:
        answers = mixed.raw_answers(images, rows)
        gammaness = mixed.calibration.refitted(answers, targets).apply(answers)["gammaness"]
        return balanced_log_loss(targets[:, IS_GAMMA] == 1, gammaness, np.ones(len(rows)))

    mixes = sorted((tuned.mixed_with(champion, share) for share in _CHAMPION_SHARES), key=loss)
    mindful = (mixed for mixed in mixes if all(check.is_passed for check in replay_checks(champion, mixed, material)))
    best = next(mindful, mixes[0])
    best.calibrate(images, material.labelled_rows(VALIDATION))
    return best
