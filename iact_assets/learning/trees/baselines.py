"""The Hillas baselines: what a random forest and boosted trees make of the image parameters."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from iact_assets.learning.trees.ensembles import EFFORTS, Predictor, Sample, tuned_boosting, tuned_forest
from iact_assets.learning.trees.features import ANGLE_FEATURES, PLACE_FEATURES, centroid_deg, feature_table, main_axis
from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.labels import label_masks, trainable_tasks
from iact_assets.science.sources import is_point_like, true_sources_deg

BASELINES = {"random_forest": tuned_forest, "boosted_trees": tuned_boosting}
_MOST_VALIDATION_ROWS = 100_000
_ROWS_SCORED_AT_ONCE = 200_000


def baseline_scores(
    columns: Columns,
    train_rows: IntArray,
    validation_rows: IntArray,
    score_rows: IntArray,
    seed: int = 0,
    effort: Literal["quick", "full"] = "quick",
    source_dependent_energy: bool = False,
) -> dict[str, Columns]:
    """For each baseline, the scores of `score_rows` in every task that has enough labels.

    Direction is by the disp method: a distance along the main axis, and a classifier for the side.
    "full" tunes more widely and grows more trees, at about twenty times the cost.
    """
    tasks, labelled = trainable_tasks(columns, train_rows, validation_rows), label_masks(columns)
    rng, bounds = np.random.default_rng(seed), EFFORTS[effort]
    hides_place = "direction" in tasks and is_point_like(
        true_sources_deg(columns, train_rows[labelled["direction"][train_rows]])
    )

    def learn(task: str, target: Callable[[Columns, IntArray], np.ndarray]) -> dict[str, FloatArray]:
        training, validation = (
            rng.permutation(rows[labelled[task][rows]])[:most]
            for rows, most in ((train_rows, bounds.most_rows), (validation_rows, _MOST_VALIDATION_ROWS))
        )
        hidden: tuple[str, ...] = ()
        if hides_place and not (task == "energy" and source_dependent_energy):
            hidden = ANGLE_FEATURES if task == "energy" else PLACE_FEATURES
        table = feature_table(columns, training)
        names = [name for name, values in table.items() if name not in hidden and _varies(values)]
        samples = [
            Sample(_features(columns, rows, names), target(columns, rows), balanced=task == "gammaness")
            for rows in (training, validation)
        ]
        models = {name: tune(samples[0], samples[1], bounds, seed) for name, tune in BASELINES.items()}
        return {name: _score(model, columns, score_rows, names) for name, model in models.items()}

    scores: dict[str, Columns] = {name: {} for name in BASELINES}
    if "gammaness" in tasks:
        for name, gammaness in learn("gammaness", _is_gamma).items():
            scores[name]["gammaness"] = gammaness
    if "energy" in tasks:
        for name, log_ratio in learn("energy", _log_energy_per_size).items():
            scores[name]["reco_energy"] = np.exp(log_ratio) * columns["hillas_intensity"][score_rows]
    if "direction" in tasks:
        distances = learn("direction", lambda *arguments: np.abs(_disp_deg(*arguments)))
        for name, chance_ahead in learn("direction", lambda *arguments: _disp_deg(*arguments) > 0).items():
            disp_deg = np.where(chance_ahead >= 0.5, distances[name], -distances[name])
            source_deg = centroid_deg(columns, score_rows) + disp_deg[:, None] * main_axis(columns, score_rows)
            scores[name]["reco_fov_lon"], scores[name]["reco_fov_lat"] = source_deg.T
    return {name: {key: values.astype(np.float32) for key, values in table.items()} for name, table in scores.items()}


def _varies(values: FloatArray) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and bool(known.min() < known.max())


def _features(columns: Columns, rows: IntArray, names: list[str]) -> FloatArray:
    """Unknown values lie below all others, where a tree can split them off; a forest is slow with NaN."""
    table = feature_table(columns, rows)
    return np.nan_to_num(np.column_stack([table[name] for name in names or ["hillas_intensity"]]), nan=-1e6)


def _score(model: Predictor, columns: Columns, rows: IntArray, names: list[str]) -> FloatArray:
    chunks = (rows[start : start + _ROWS_SCORED_AT_ONCE] for start in range(0, len(rows), _ROWS_SCORED_AT_ONCE))
    return np.concatenate([np.empty(0), *(model(_features(columns, chunk, names)) for chunk in chunks)])


def _is_gamma(columns: Columns, rows: IntArray) -> np.ndarray:
    return columns["true_shower_primary_id"][rows] == GAMMA


def _log_energy_per_size(columns: Columns, rows: IntArray) -> FloatArray:
    return np.log(columns["true_energy"][rows] / columns["hillas_intensity"][rows])


def _disp_deg(columns: Columns, rows: IntArray) -> FloatArray:
    """How far along the main axis the point nearest the source lies."""
    return np.sum((true_sources_deg(columns, rows) - centroid_deg(columns, rows)) * main_axis(columns, rows), axis=1)
