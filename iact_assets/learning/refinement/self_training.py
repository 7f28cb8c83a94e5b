"""The CTA paper's recipe (Riquelme et al., ICPRAM 2023), and the fine-tuning that every recipe ends with."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iact_assets.learning.model import Model
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.learning.training import train_model
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.columns import GAMMA, PROTON
from iact_assets.science.images import ImageSet

_GENTLE_RATE_FACTOR = 0.2


class PseudoLabels(NamedTuple):
    """For those `rows` of an image set that got a label. `confidence` is the probability that it is right."""

    rows: IntArray
    is_gamma: BoolArray
    confidence: FloatArray

    @property
    def primary_id(self) -> IntArray:
        return np.where(self.is_gamma, GAMMA, PROTON).astype(np.int32)


def confident_labels(gammaness: FloatArray, rows: IntArray, alpha: float) -> PseudoLabels:
    """The likelier class, where its probability exceeds alpha. `gammaness` has one entry for each of `rows`."""
    confidence = np.maximum(gammaness, 1 - gammaness)
    is_sure = confidence > alpha
    return PseudoLabels(rows[is_sure], gammaness[is_sure] > 0.5, confidence[is_sure])


def with_labels(images: ImageSet, labels: PseudoLabels) -> ImageSet:
    """The same pixels. The labelled rows teach their pseudo-label, and nothing of any truth they had."""
    names = ("true_shower_primary_id", "true_energy", "true_fov_lon", "true_fov_lat")
    changed = {name: np.array(images.columns[name]) for name in names}
    for name in names:
        changed[name][labels.rows] = labels.primary_id if name == names[0] else np.nan
    return replace(images, columns=images.columns | changed)


def fine_tune(
    model: Model,
    images: ImageSet,
    train_rows: IntArray,
    validation_rows: IntArray,
    settings: RefinementSettings,
    resume_dir: Path | None = None,
) -> Model:
    """A copy of the model after `settings.epochs` more epochs, by default one. Validation rows only calibrate it."""
    training = replace(
        model.settings,
        max_epochs=settings.epochs or 1,
        patience=None,
        keep_best_epoch=False,
        learning_rate_factor=settings.learning_rate_factor or _GENTLE_RATE_FACTOR,
    )
    return train_model(images, train_rows, validation_rows, training, parent=model, resume_dir=resume_dir)


def self_train(
    model: Model,
    images: ImageSet,
    unlabelled_rows: IntArray,
    validation_rows: IntArray,
    settings: RefinementSettings,
    replay_rows: IntArray | None = None,
) -> tuple[Model, PseudoLabels]:
    """Labels the rows with the model's own confident answers, and trains on those. Their truth is never read.

    `replay_rows` join the training with their true labels, as in Lee (2013).
    """
    gammaness = model.predict(images, unlabelled_rows)["gammaness"]
    labels = confident_labels(gammaness, unlabelled_rows, settings.confidence)
    rows = labels.rows if replay_rows is None else np.union1d(labels.rows, replay_rows)
    return fine_tune(model, with_labels(images, labels), rows, validation_rows, settings), labels
