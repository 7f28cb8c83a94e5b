"""Random forests and boosted trees, each tuned on validation images at a bounded cost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.special import expit, logit
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from iact_assets.science.arrays import FloatArray

Predictor = Callable[[FloatArray], FloatArray]
"""From features to the prediction, or for a classifier the probability of True."""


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
    "full": Effort(1_000_000, 100_000, 100, 10_000, 16, (2, 5, 15), (0.15, 0.3), 0.05, (7, 23, 63)),
}


class Sample(NamedTuple):
    """Boolean targets make a classification, and float ones a regression."""

    features: FloatArray
    target: np.ndarray
    balanced: bool = False

    @property
    def weights(self) -> FloatArray | None:
        return compute_sample_weight("balanced", self.target) if self.balanced else None


def tuned_forest(training: Sample, validation: Sample, effort: Effort, seed: int) -> Predictor:
    """Small forests try each leaf size and feature share, and the best pair grows the large one."""
    kind = ensemble.RandomForestClassifier if training.target.dtype == bool else ensemble.RandomForestRegressor

    def grow(n_trees: int, n_rows: int, leaf_size: int, feature_share: float) -> Predictor:
        forest = kind(
            n_trees,
            min_samples_leaf=leaf_size,
            max_features=feature_share,
            max_samples=min(n_rows, len(training.target)),
            n_jobs=numba.config.NUMBA_NUM_THREADS,  # type: ignore[attr-defined]
            random_state=seed,
        )
        forest.fit(training.features, training.target, training.weights)
        # Threads add up the trees' answers in any order, which would change the last bits from run to run.
        return partial(_answer, forest.set_params(n_jobs=1))

    best = min(
        product(effort.leaf_sizes, effort.feature_shares),
        key=lambda choice: _loss(grow(effort.tuning_trees, effort.tuning_rows, *choice), validation),
    )
    return grow(effort.trees, effort.rows_per_tree, *best)


def tuned_boosting(training: Sample, validation: Sample, effort: Effort, seed: int) -> Predictor:
    """The best tree size, each with as many rounds as improve the validation loss."""
    is_class = training.target.dtype == bool
    if is_class and min(len(np.unique(sample.target)) for sample in (training, validation)) < 2:
        return tuned_forest(training, validation, effort, seed)
    kind = ensemble.HistGradientBoostingClassifier if is_class else ensemble.HistGradientBoostingRegressor

    def boost(leaves: int) -> Predictor:
        model = kind(
            learning_rate=effort.boosting_rate,
            max_iter=round(50 / effort.boosting_rate),
            max_leaf_nodes=leaves,
            max_features=0.4,
            l2_regularization=1.0,
            early_stopping=True,
            n_iter_no_change=round(1.2 / effort.boosting_rate),
            random_state=seed,
        )
        model.fit(training.features, training.target, X_val=validation.features, y_val=validation.target)
        if training.balanced:
            # The same as balancing by weights, which make scikit-learn's binning several times slower.
            return lambda features: expit(model.decision_function(features) - logit(training.target.mean()))
        return partial(_answer, model)

    return min(map(boost, effort.boosted_leaves), key=lambda predictor: _loss(predictor, validation))


def _answer(model: Any, features: FloatArray) -> FloatArray:
    if not is_classifier(model):
        return model.predict(features)
    return model.predict_proba(features) @ model.classes_.astype(float)


def _loss(predictor: Predictor, sample: Sample) -> float:
    predicted = predictor(sample.features)
    if sample.target.dtype != bool:
        return float(np.abs(predicted - sample.target).mean())
    return log_loss(sample.target, predicted.clip(0.01, 0.99), sample_weight=sample.weights, labels=[False, True])
