"""Measures of a classifier or regressor. Each takes arrays of shape (n_images,), and is NaN on an empty sample."""

from collections.abc import Callable

import numpy as np

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray

CONTAINMENT = 0.68


def share_above(scores: FloatArray, thresholds: FloatArray) -> FloatArray:
    """The share of the scores at or above each threshold."""
    if len(scores) == 0:
        return np.full(np.shape(thresholds), np.nan)
    return 1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)


def roc_auc(is_gamma: BoolArray, gammaness: FloatArray) -> float:
    """The chance that a gamma outscores a hadron; ties count half."""
    gammas, hadrons = np.sort(gammaness[is_gamma]), np.sort(gammaness[~is_gamma])
    if len(gammas) == 0 or len(hadrons) == 0:
        return np.nan
    below = np.searchsorted(hadrons, gammas, "left") + np.searchsorted(hadrons, gammas, "right")
    return float(below.mean() / (2 * len(hadrons)))


def threshold_keeping(gamma_scores: FloatArray, efficiency: float) -> float:
    """The highest threshold that keeps at least that share of the gammas."""
    return float(np.quantile(gamma_scores, 1 - efficiency, method="lower")) if len(gamma_scores) else np.nan


def background_kept(is_gamma: BoolArray, gammaness: FloatArray, gamma_efficiency: float = 0.7) -> float:
    """The point of the ROC curve at that gamma efficiency."""
    if is_gamma.all() or not is_gamma.any():
        return np.nan
    return float(np.mean(gammaness[~is_gamma] >= threshold_keeping(gammaness[is_gamma], gamma_efficiency)))


def quality_factor(gamma_kept: FloatArray, hadron_kept: FloatArray) -> FloatArray:
    """Q, the gain in significance: gamma efficiency / sqrt(background efficiency).

    NaN with no background left, where the sample gives only a lower bound.
    """
    return gamma_kept / np.sqrt(np.where(hadron_kept > 0, hadron_kept, np.nan))


def quality_at(is_gamma: BoolArray, gammaness: FloatArray, thresholds: FloatArray) -> FloatArray:
    return quality_factor(share_above(gammaness[is_gamma], thresholds), share_above(gammaness[~is_gamma], thresholds))


def best_threshold(is_gamma: BoolArray, gammaness: FloatArray, min_hadrons: int = 10) -> float:
    """The threshold of highest Q, among those that keep half the gammas and enough hadrons to trust it.

    If none does, the one that keeps 90% of the gammas.
    """
    if is_gamma.all() or not is_gamma.any():
        return np.nan
    thresholds = np.quantile(gammaness[is_gamma], np.linspace(0, 0.5, 101), method="lower")
    n_hadrons = np.rint(share_above(gammaness[~is_gamma], thresholds) * np.sum(~is_gamma))
    thresholds = thresholds[n_hadrons >= min_hadrons]
    if len(thresholds) == 0:
        return threshold_keeping(gammaness[is_gamma], 0.9)
    return float(thresholds[np.argmax(quality_at(is_gamma, gammaness, thresholds))])


def balanced_accuracy(is_gamma: BoolArray, gammaness: FloatArray) -> float:
    """Accuracy at gammaness 0.5, as if both classes were equally common."""
    half = np.array(0.5)
    return float(share_above(gammaness[is_gamma], half) + 1 - share_above(gammaness[~is_gamma], half)) / 2


def balanced_log_loss(is_gamma: BoolArray, gammaness: FloatArray, weights: FloatArray) -> float:
    """Gammas and hadrons count equally, and no one image can decide it."""
    losses = -np.log(np.where(is_gamma, gammaness, 1 - gammaness).clip(1e-4))
    return float(np.mean([np.average(losses[own], weights=weights[own]) for own in (is_gamma, ~is_gamma)]))


def calibration_error(is_gamma: BoolArray, gammaness: FloatArray, n_bins: int = 10) -> float:
    """Expected calibration error in equal-width bins, with the classes weighted to balance."""
    if is_gamma.all() or not is_gamma.any():
        return np.nan
    weights = np.where(is_gamma, 0.5 / is_gamma.sum(), 0.5 / (~is_gamma).sum())
    bins = np.clip((gammaness * n_bins).astype(int), 0, n_bins - 1)
    return float(np.abs(np.bincount(bins, weights * (gammaness - is_gamma), n_bins)).sum())


def containment(distances: FloatArray) -> float:
    """The 68% quantile."""
    return float(np.quantile(distances, CONTAINMENT)) if len(distances) else np.nan


def energy_error(reco_energy: FloatArray, true_energy: FloatArray) -> float:
    """The 68% quantile of |reco / true - 1|."""
    return containment(np.abs(reco_energy / true_energy - 1))


def energy_bias(reco_energy: FloatArray, true_energy: FloatArray) -> float:
    """The median of reco / true - 1."""
    return float(np.median(reco_energy / true_energy - 1)) if len(true_energy) else np.nan


def bootstrap_error(
    statistic: Callable[[IntArray], float], shower_uid: IntArray, n_draws: int = 50, seed: int = 0
) -> float:
    """Standard error of statistic(rows), redrawing whole showers, since a shower's images are correlated.

    Large samples are redrawn at a smaller size, and the spread is scaled back by the square root.
    """
    showers, shower_of_row = np.unique(shower_uid, return_inverse=True)
    if len(showers) < 2:
        return np.nan
    n_drawn = min(len(showers), 100_000)
    rng, rows = np.random.default_rng(seed), np.arange(len(shower_uid))
    values = []
    for _ in range(n_draws):
        times_drawn = np.bincount(rng.integers(len(showers), size=n_drawn), minlength=len(showers))
        values.append(statistic(np.repeat(rows, times_drawn[shower_of_row])))
    finite = np.array(values)[np.isfinite(values)]
    return float(finite.std(ddof=1) * np.sqrt(n_drawn / len(showers))) if len(finite) > 1 else np.nan
