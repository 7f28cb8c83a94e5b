"""Whether one model is worse than another on the same labelled images."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from iact_assets.science import metrics
from iact_assets.science.arrays import Columns, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.labels import label_masks

_SIGNIFICANT_SIGMAS = 2.0


class Difference(NamedTuple):
    """Of a measure for which lower is better. The error is that of the difference, from the same showers."""

    measure: str
    incumbent: float
    challenger: float
    error: float

    @property
    def is_worse(self) -> bool:
        return not self.challenger - self.incumbent <= _SIGNIFICANT_SIGMAS * np.nan_to_num(self.error)

    def __str__(self) -> str:
        return f"{self.measure} {self.challenger:.4f} against {self.incumbent:.4f} (+-{self.error:.4f})"


def _misordered(columns: Columns, scores: Columns, rows: IntArray) -> float:
    return 1 - metrics.roc_auc(columns["true_shower_primary_id"][rows] == GAMMA, scores["gammaness"][rows])


def _energy_error(columns: Columns, scores: Columns, rows: IntArray) -> float:
    return metrics.energy_error(scores["reco_energy"][rows], columns["true_energy"][rows])


def _angular_error(columns: Columns, scores: Columns, rows: IntArray) -> float:
    misses = (scores[f"reco_fov_{axis}"][rows] - columns[f"true_fov_{axis}"][rows] for axis in ("lon", "lat"))
    return metrics.containment(np.hypot(*misses))


_MEASURES = {
    "gammaness": ("gammaness", "1 - AUC", _misordered),
    "energy": ("reco_energy", "energy error", _energy_error),
    "direction": ("reco_fov_lon", "angular error", _angular_error),
}


def compare_scores(columns: Columns, incumbent: Columns, challenger: Columns) -> list[Difference]:
    """One for each task that both models answer and the rows have labels for."""
    labelled, found = label_masks(columns), []
    for task, (score, name, measure) in _MEASURES.items():
        rows = np.flatnonzero(labelled[task])
        if score in incumbent and score in challenger and np.isfinite(before := measure(columns, incumbent, rows)):
            old, new = partial(measure, columns, incumbent), partial(measure, columns, challenger)
            error = metrics.bootstrap_error(partial(_change, old, new, rows), columns["shower_uid"][rows])
            found.append(Difference(name, before, new(rows), error))
    return found


def _change(
    old: Callable[[IntArray], float], new: Callable[[IntArray], float], rows: IntArray, drawn: IntArray
) -> float:
    return new(rows[drawn]) - old(rows[drawn])
