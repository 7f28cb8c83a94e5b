"""Random forests and boosted trees, each tuned on validation images at a bounded cost."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from iact_assets.science.arrays import FloatArray


@dataclass(frozen=True)
class Effort:
    """Bounds on the cost of one fit. More rows than `most_rows` are sampled down."""

    most_rows: int
    rows_per_tree: int
    trees: int
    tuning_rows: int
    tuning_trees: int
    leaf_sizes: tuple[int, ...]
    feature_shares: tuple[float, ...]
    boosting_rate: float
    boosted_leaves: tuple[int, ...]


EFFORTS = {
    "quick": Effort(200_000, 5_000, 40, 2_000, 6, (2, 8), (0.2,), 0.15, (15,)),
    "full": Effort(1_000_000, 100_000, 150, 10_000, 16, (2, 5, 15), (0.15, 0.4), 0.05, (7, 23, 63)),
}


class Sample(NamedTuple):
    """Boolean targets make a classification, and float ones a regression."""

    features: FloatArray
    target: np.ndarray
    balanced: bool = False

    @property
    def weights(self) -> FloatArray | None:
        return compute_sample_weight("balanced", self.target) if self.balanced else None


def answer(model: Any, features: FloatArray) -> FloatArray:
    """The prediction, or for a classifier the probability of True."""
    if not is_classifier(model):
        return model.predict(features)
    return model.predict_proba(features) @ model.classes_.astype(float)


def tuned_forest(training: Sample, validation: Sample, effort: Effort, seed: int) -> Any:
    """Small forests try each leaf size and feature share, and the best pair grows the large one."""
    kind = ensemble.RandomForestClassifier if training.target.dtype == bool else ensemble.RandomForestRegressor

    def grow(n_trees: int, n_rows: int, leaf_size: int, feature_share: float) -> Any:
        forest = kind(
            n_trees,
            min_samples_leaf=leaf_size,
            max_features=feature_share,
            max_samples=min(n_rows, len(training.target)),
            n_jobs=torch.get_num_threads(),
            random_state=seed,
        )
        # Threads add up the trees' answers in any order, which would change the last bits from run to run.
        return forest.fit(training.features, training.target, training.weights).set_params(n_jobs=1)

    best = min(
        product(effort.leaf_sizes, effort.feature_shares),
        key=lambda choice: _loss(grow(effort.tuning_trees, effort.tuning_rows, *choice), validation),
    )
    return grow(effort.trees, effort.rows_per_tree, *best)


def tuned_boosting(training: Sample, validation: Sample, effort: Effort, seed: int) -> Any:
    """The best tree size, each with as many rounds as improve the validation loss."""
    is_class = training.target.dtype == bool
    if is_class and len(np.unique(training.target)) < 2:
        return tuned_forest(training, validation, effort, seed)
    kind = ensemble.HistGradientBoostingClassifier if is_class else ensemble.HistGradientBoostingRegressor
    models = (
        kind(
            learning_rate=effort.boosting_rate,
            max_iter=round(50 / effort.boosting_rate),
            max_leaf_nodes=leaves,
            max_features=0.4,
            l2_regularization=1.0,
            early_stopping=True,
            n_iter_no_change=round(1.2 / effort.boosting_rate),
            random_state=seed,
        ).fit(
            training.features,
            training.target,
            training.weights,
            X_val=validation.features,
            y_val=validation.target,
            sample_weight_val=validation.weights,
        )
        for leaves in effort.boosted_leaves
    )
    return min(models, key=lambda model: _loss(model, validation))


def _loss(model: Any, sample: Sample) -> float:
    predicted = answer(model, sample.features)
    if sample.target.dtype != bool:
        return float(np.abs(predicted - sample.target).mean())
    return log_loss(sample.target, predicted.clip(0.01, 0.99), sample_weight=sample.weights, labels=[False, True])
