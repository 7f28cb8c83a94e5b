"""The measures that the papers report. Each takes the truth, then the answers, and is NaN where it is undefined."""

import numpy as np

from iact_assets.learning.papers.findings import Measures
from iact_assets.science import metrics
from iact_assets.science.arrays import BoolArray, FloatArray


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def accuracy(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    return float(np.mean(is_gamma == is_kept))


def recall(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    return _ratio(int(np.sum(is_gamma & is_kept)), int(is_gamma.sum()))


def precision(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    return recall(is_kept, is_gamma)


def f1(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    return _ratio(2 * int(np.sum(is_gamma & is_kept)), int(is_gamma.sum() + is_kept.sum()))


def background_efficiency(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    return recall(~is_gamma, is_kept)


def q_factor(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    kept = (np.array(share(is_gamma, is_kept)) for share in (recall, background_efficiency))
    return float(metrics.quality_factor(*kept))


def purity_at_1_in_1000(is_gamma: BoolArray, is_kept: BoolArray) -> float:
    """What the precision would be in a real run, with a thousand hadrons for each gamma."""
    gammas = recall(is_gamma, is_kept)
    return _ratio(gammas, gammas + 1000 * background_efficiency(is_gamma, is_kept))


def _line(true_tev: FloatArray, reco_tev: FloatArray) -> FloatArray:
    return np.polyfit(true_tev, reco_tev, 1) if np.ptp(true_tev) else np.full(2, np.nan)


RANKING: Measures = {"auc": metrics.roc_auc, "background_kept_at_70": metrics.background_kept}
SELECTION: Measures = {"gamma_efficiency": recall, "background_efficiency": background_efficiency, "q_factor": q_factor}
CLASSIFICATION: Measures = {"accuracy": accuracy, "recall": recall, "precision": precision, "f1": f1}
ENERGY_ERRORS: Measures = {
    "energy_rmse_tev": lambda true, reco: float(np.sqrt(np.mean((reco - true) ** 2))),
    "energy_error": lambda true, reco: metrics.energy_error(reco, true),
}
ENERGY_FIT: Measures = {
    "energy_bias": lambda true, reco: metrics.energy_bias(reco, true),
    "fit_slope": lambda true, reco: float(_line(true, reco)[0]),
    "fit_intercept_tev": lambda true, reco: float(_line(true, reco)[1]),
}
