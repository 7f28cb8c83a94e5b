"""Whether a refined model replaces the champion. It needs no labels on observed images, and no sky position."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from iact_assets.learning.model import Model
from iact_assets.learning.refinement.material import INTENSITY_EDGES_PE, Material
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray, take_rows
from iact_assets.science.columns import GAMMA, TEST, VALIDATION
from iact_assets.science.comparison import compare_scores
from iact_assets.science.labels import label_masks
from iact_assets.science.metrics import balanced_log_loss, bootstrap_error

GAMMA_EFFICIENCIES = np.array([0.5, 0.6, 0.7, 0.8, 0.9])
MIN_OBSERVED_IMAGES = 100
_SIGMAS = 2.0
_LEAST_GAIN = 0.01
"""In log loss. Any training moves Q for one source by about as much, in a way that diffuse simulations do not show."""
_TOLERANCE = {"1 - AUC": 0.1, "energy error": 0.05, "angular error": 0.05}
"""The relative loss that is accepted: a model tuned to one sky gives up a little on another."""
_OBSERVED_TOLERANCE = 0.1
_MOST_WEIGHT = 10.0


class Check(NamedTuple):
    """`error` is that of the difference, from redrawing the same showers for both models."""

    name: str
    champion: float
    challenger: float
    error: float
    is_passed: bool

    def __str__(self) -> str:
        return f"{self.name} {self.challenger:.4f} against {self.champion:.4f} (+-{self.error:.4f})"


class Verdict(NamedTuple):
    is_promoted: bool
    reason: str
    checks: list[Check]


class _Sample(NamedTuple):
    """Labelled images, weighted to the runs' intensities, and the gammaness of champion and challenger."""

    is_gamma: BoolArray
    weights: FloatArray
    shower_uid: IntArray
    gammaness: tuple[FloatArray, FloatArray]


def judge(champion: Model, challenger: Model, material: Material) -> Verdict:
    """The challenger must be better on simulations matched to the runs, no worse on anything else, and must treat
    observed images that neither model was taught as it treats the matched ones.
    """
    columns, observed = material.images.columns, material.rows("observed", VALIDATION, TEST)
    if len(observed) < MIN_OBSERVED_IMAGES:
        return Verdict(
            False, f"the gate needs {MIN_OBSERVED_IMAGES} held-out observed images, and has {len(observed)}", []
        )

    def scores(rows: IntArray) -> tuple[Columns, Columns]:
        return champion.predict(material.images, rows), challenger.predict(material.images, rows)

    rows, kind = material.likest_rows(VALIDATION), "matched" if material.counts[0] else "simulated"
    truth, (old, new) = take_rows(columns, rows), scores(rows)
    sample = _weighted(truth, old, new, columns["hillas_intensity"][observed])
    checks = [*_separation_checks(kind, sample), *_other_checks(kind, truth, old, new)]
    checks += replay_checks(champion, challenger, material)
    checks += _observed_checks(sample, *(found["gammaness"] for found in scores(observed)))

    if failed := [check for check in checks[1:] if not check.is_passed]:
        return Verdict(False, f"it fails on {'; '.join(map(str, failed))}", checks)
    if not checks[0].is_passed:
        return Verdict(False, f"it is not clearly better: {checks[0]}", checks)
    return Verdict(True, f"it is better, and passes all {len(checks)} checks: {checks[0]}; {checks[1]}", checks)


def replay_checks(champion: Model, challenger: Model, material: Material) -> list[Check]:
    """Empty without matched images, since the replayed ones then stand in for those."""
    rows = material.rows("replay", VALIDATION)
    if not material.counts[0] or not len(rows):
        return []
    old, new = (model.predict(material.images, rows) for model in (champion, challenger))
    return list(_other_checks("replayed", take_rows(material.images.columns, rows), old, new))


def _weighted(truth: Columns, old: Columns, new: Columns, observed_pe: FloatArray) -> _Sample:
    rows = np.flatnonzero(label_masks(truth)["gammaness"])
    is_gamma, n_bands = truth["true_shower_primary_id"][rows] == GAMMA, len(INTENSITY_EDGES_PE) + 1
    band = np.digitize(truth["hillas_intensity"][rows], INTENSITY_EDGES_PE)
    wanted = np.bincount(np.digitize(observed_pe, INTENSITY_EDGES_PE), minlength=n_bands) / len(observed_pe)
    found = np.bincount(band[~is_gamma], minlength=n_bands) / np.sum(~is_gamma)
    weights = np.clip(wanted / np.maximum(found, 1e-9), 1 / _MOST_WEIGHT**2, _MOST_WEIGHT)[band]
    return _Sample(is_gamma, weights, truth["shower_uid"][rows], (old["gammaness"][rows], new["gammaness"][rows]))


def _separation_checks(kind: str, sample: _Sample) -> Iterator[Check]:
    old, new, error = _paired(partial(_log_loss, sample), sample)
    yield Check(f"{kind} log loss", old, new, error, old - new > max(_SIGMAS * error, _LEAST_GAIN * old))
    # The loss also rewards a mere recalibration, so Q itself must not fall.
    old, new, error = _paired(partial(_mean_q, sample), sample)
    yield Check(f"{kind} Q", old, new, error, new >= old)


def _other_checks(kind: str, truth: Columns, old: Columns, new: Columns) -> Iterator[Check]:
    for found in compare_scores(truth, old, new):
        is_passed = not found.is_worse or found.challenger <= (1 + _TOLERANCE[found.measure]) * found.incumbent
        yield Check(f"{kind} {found.measure}", found.incumbent, found.challenger, found.error, is_passed)


def _observed_checks(sample: _Sample, old: FloatArray, new: FloatArray) -> Iterator[Check]:
    """With each model's threshold at the same efficiency for matched gammas, the observed images that pass can
    only change as the matched hadrons do. More pass if the model has learnt to call hadrons gammas; fewer, if it has
    learnt to tell observed from simulated, and then the source's gammas are lost with them.
    """
    everything = np.arange(len(sample.is_gamma))
    for efficiency in (0.7, 0.9):

        def kept(scores: FloatArray, rows: IntArray, efficiency: float = efficiency) -> float:
            return float(_hadrons_kept(sample, scores, rows, np.array([efficiency]))[0])

        before, after, error = _paired(kept, sample)
        was_kept, is_kept = (
            found >= _thresholds(sample, scores, everything, np.array([efficiency]))
            for found, scores in zip((old, new), sample.gammaness, strict=True)
        )
        # Only the hadrons among the images that passed follow the simulated hadrons.
        gamma_share = np.clip((was_kept.mean() - before) / max(efficiency - before, 1e-3), 0, 1)
        expected = was_kept.mean() + (after - before) * (1 - gamma_share) * min(was_kept.mean() / before, 1)
        error = float(np.hypot(error, np.sqrt(np.sum(was_kept != is_kept) + 1) / len(old)))
        is_passed = abs(is_kept.mean() - expected) <= _SIGMAS * error + _OBSERVED_TOLERANCE * expected
        name = f"observed share kept with {efficiency:.0%} of gammas"
        yield Check(name, float(expected), float(is_kept.mean()), error, bool(is_passed))


def _paired(measure: Callable[[FloatArray, IntArray], float], sample: _Sample) -> tuple[float, float, float]:
    old, new = (partial(measure, scores) for scores in sample.gammaness)
    everything = np.arange(len(sample.is_gamma))
    return old(everything), new(everything), bootstrap_error(lambda rows: new(rows) - old(rows), sample.shower_uid)


def _log_loss(sample: _Sample, gammaness: FloatArray, rows: IntArray) -> float:
    return balanced_log_loss(sample.is_gamma[rows], gammaness[rows], sample.weights[rows])


def _mean_q(sample: _Sample, gammaness: FloatArray, rows: IntArray) -> float:
    """The geometric mean of Q at several efficiencies, which is steadier than Q at one."""
    quality = GAMMA_EFFICIENCIES / np.sqrt(_hadrons_kept(sample, gammaness, rows, GAMMA_EFFICIENCIES))
    return float(np.exp(np.log(quality).mean()))


def _thresholds(sample: _Sample, gammaness: FloatArray, rows: IntArray, efficiencies: FloatArray) -> FloatArray:
    gammas = rows[sample.is_gamma[rows]]
    return np.quantile(gammaness[gammas], 1 - efficiencies, weights=sample.weights[gammas], method="inverted_cdf")


def _hadrons_kept(sample: _Sample, gammaness: FloatArray, rows: IntArray, efficiencies: FloatArray) -> FloatArray:
    """Plus one image, so that it is never 0."""
    hadrons = rows[~sample.is_gamma[rows]]
    passes = gammaness[hadrons] >= _thresholds(sample, gammaness, rows, efficiencies)[:, None]
    return np.asarray(np.average(passes, 1, sample.weights[hadrons]) + 1 / len(hadrons))
