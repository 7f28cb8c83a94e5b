"""A model's scores against the truth, as rows of the `evaluation` table."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from iact_assets.science import metrics
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA, SPLITS, TEST, VALIDATION
from iact_assets.science.labels import label_masks

MIN_IMAGES_PER_BIN = 10
_BIN_EDGES = {
    "true_energy": 10 ** np.arange(-2.625, 4, 0.25),
    "hillas_intensity": np.array([0, 80, 200, 800, 3200, np.inf]),
    "hillas_r": np.arange(0, 8, 0.5),
}
_THRESHOLDS = (*(step / 20 for step in range(20)), 0.98, 0.99)


class Measurement(NamedTuple):
    """`binned_by` is None for the figure over all images. Bins include their lower edge."""

    split: str
    metric: str
    value: float
    uncertainty: float
    n_events: int
    binned_by: str | None = None
    bin_low: float | None = None
    bin_high: float | None = None


class _Metric(NamedTuple):
    name: str
    task: str
    function: Callable[..., Any]
    arguments: tuple[np.ndarray, ...]
    binned_by: tuple[str, ...] = ()

    def on(self, rows: IntArray, drawn: IntArray | slice = slice(None)) -> float:
        return float(self.function(*(argument[rows[drawn]] for argument in self.arguments)))


def evaluate(columns: Columns, scores: Columns) -> list[Measurement]:
    """Every metric that the scores allow, on the validation and test rows; bins on the test rows only.

    The two tables have the same rows. Q is taken at the threshold that is best on the validation rows.
    """
    labelled = label_masks(columns)
    found = []
    for metric in _metrics(columns, scores, labelled):
        for split in (VALIDATION, TEST):
            rows = np.flatnonzero(labelled[metric.task] & (columns["split"] == split))
            for in_bin, place in _bins(columns, rows, metric.binned_by if split == TEST else ()):
                if len(in_bin) and np.isfinite(value := metric.on(in_bin)):
                    error = metrics.bootstrap_error(partial(metric.on, in_bin), columns["shower_uid"][in_bin], 30)
                    found.append(Measurement(SPLITS[split], metric.name, value, error, len(in_bin), *place))
    if "gammaness" in scores:
        found += _threshold_curves(columns, scores["gammaness"], labelled["gammaness"])
    return found


def _metrics(columns: Columns, scores: Columns, labelled: dict[str, BoolArray]) -> Iterator[_Metric]:
    if "gammaness" in scores:
        classes = (columns["true_shower_primary_id"] == GAMMA, scores["gammaness"])
        tuning = labelled["gammaness"] & (columns["split"] == VALIDATION)
        threshold = np.array(metrics.best_threshold(classes[0][tuning], classes[1][tuning]))
        yield _Metric("auc", "gammaness", metrics.roc_auc, classes, ("hillas_intensity",))
        yield _Metric("background_kept_at_70", "gammaness", metrics.background_kept, classes, ("hillas_intensity",))
        yield _Metric("accuracy", "gammaness", metrics.balanced_accuracy, classes)
        yield _Metric("calibration_error", "gammaness", metrics.calibration_error, classes)
        yield _Metric("q_factor", "gammaness", partial(metrics.quality_at, thresholds=threshold), classes)
    if "reco_energy" in scores:
        energies = (scores["reco_energy"], columns["true_energy"])
        miss_tev = np.abs(energies[0] - energies[1])
        yield _Metric("energy_error", "energy", metrics.energy_error, energies, ("true_energy", "hillas_r"))
        yield _Metric("energy_bias", "energy", metrics.energy_bias, energies, ("true_energy",))
        yield _Metric("energy_rmse_tev", "energy", lambda miss: np.sqrt(np.mean(miss**2)), (miss_tev,))
        if "reco_energy_uncert" in scores:
            yield _Metric("energy_coverage", "energy", np.mean, (miss_tev <= scores["reco_energy_uncert"],))
    if "reco_fov_lon" in scores:
        miss_deg = np.hypot(*(scores[f"reco_fov_{axis}"] - columns[f"true_fov_{axis}"] for axis in ("lon", "lat")))
        yield _Metric("angular_error_deg", "direction", metrics.containment, (miss_deg,), ("true_energy",))
        if "reco_direction_uncert" in scores:
            yield _Metric("direction_coverage", "direction", np.mean, (miss_deg <= scores["reco_direction_uncert"],))


def _bins(columns: Columns, rows: IntArray, binned_by: tuple[str, ...]) -> Iterator[tuple[IntArray, tuple]]:
    yield rows, ()
    for name in binned_by:
        values = columns[name][rows]
        for low, high in pairwise(_BIN_EDGES[name]):
            in_bin = rows[(values >= low) & (values < high)]
            if len(in_bin) >= MIN_IMAGES_PER_BIN:
                yield in_bin, (name, float(low), float(high))


def _threshold_curves(columns: Columns, gammaness: FloatArray, labelled: BoolArray) -> Iterator[Measurement]:
    """Efficiencies and Q for gammaness from each threshold up to 1, with binomial errors."""
    tested, is_gamma = labelled & (columns["split"] == TEST), columns["true_shower_primary_id"] == GAMMA
    gammas, hadrons = gammaness[tested & is_gamma], gammaness[tested & ~is_gamma]
    for threshold in _THRESHOLDS if len(gammas) and len(hadrons) else ():
        place = ("gammaness", threshold, 1.0)
        kept = []
        for name, sample in (("gamma_efficiency", gammas), ("background_efficiency", hadrons)):
            share = float(np.mean(sample >= threshold))
            kept.append((share, float(np.sqrt(share * (1 - share) / len(sample)))))
            yield Measurement("test", name, share, kept[-1][1], len(sample), *place)
        (gamma, gamma_error), (hadron, hadron_error) = kept
        if gamma > 0 and hadron > 0:
            quality = float(metrics.quality_factor(np.array(gamma), np.array(hadron)))
            error = quality * float(np.hypot(gamma_error / gamma, hadron_error / hadron / 2))
            yield Measurement("test", "q_factor_curve", quality, error, int(tested.sum()), *place)
