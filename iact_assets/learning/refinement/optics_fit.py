"""A run's throughput, blur and loss of peak times, from how its hadron images differ from the simulated ones.

At a given intensity, less throughput means a larger shower, and more blur a smoother image. The rate is not used:
it would need the cosmic-ray flux and composition to a few percent.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from iact_assets.learning.refinement.matching import MAX_MOVED_SHARE
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, take_rows
from iact_assets.science.columns import GAMMA, PROTON


class Optics(NamedTuple):
    throughput: float = 1.0
    moved_share: float = 0.0
    """Of each pixel's light, to its neighbours."""
    time_loss: float = 0.0


TRIALS = (Optics(), Optics(throughput=0.8), Optics(moved_share=0.25), Optics(time_loss=0.5))
"""The starting point, then a step in each value."""
_LOWEST, _HIGHEST = Optics(0.65, 0.0, 0.0), Optics(1.2, MAX_MOVED_SHARE, 3.0)
_BAND_EDGES_PE = np.array([120, 250, 600, 5000])
_MIN_IMAGES_IN_BAND = 100
_MAX_LEAKAGE = 0.2
_SIGNIFICANT_CHI2 = 9.0


def fit_optics(observed: Columns, trials: list[Columns]) -> Optics:
    """`trials` are the same simulations with the run's noise, at each of TRIALS; only the first needs gammas.

    They carry a `weight` to the cosmic-ray spectrum. Each band's share of gammas is fitted too, and left unused.
    An effect of under three standard errors is taken for none.
    """
    observed = observed | {"weight": np.ones(len(observed["hillas_intensity"]))}
    bands = [_band(observed, trials, number) for number in range(len(_BAND_EDGES_PE) - 1)]
    if not (filled := [band for band in bands if band is not None]):
        return Optics()
    table, start = np.concatenate(filled), np.array(TRIALS[0])
    slopes = table[:, 1:-1] / np.diag(np.array(TRIALS[1:]) - start)
    design = np.column_stack([slopes, np.repeat(np.eye(len(filled)), len(filled[0]), axis=0) * table[:, -1:]])
    lowest, highest = np.r_[_LOWEST - start, np.zeros(len(filled))], np.r_[_HIGHEST - start, np.ones(len(filled))]

    fits = []
    for free in product((False, True), repeat=len(start)):
        is_free, change = np.r_[free, np.ones(len(filled), bool)], np.zeros(design.shape[1])
        fit = lsq_linear(design[:, is_free], table[:, 0], (lowest[is_free], highest[is_free]))
        change[is_free] = fit.x
        fits.append((2 * fit.cost + _SIGNIFICANT_CHI2 * sum(free), Optics(*(start + change[: len(start)]).tolist())))
    return min(fits)[1]


def _band(observed: Columns, trials: list[Columns], number: int) -> FloatArray | None:
    """What the run, each step and gammas do to the hadrons' mean shapes, in standard errors, one column each."""

    def inside(columns: Columns, wanted: BoolArray | bool) -> Columns:
        in_band = np.digitize(columns["hillas_intensity"], _BAND_EDGES_PE) == number + 1
        return take_rows(columns, wanted & in_band & (columns["leakage_intensity_width_2"] < _MAX_LEAKAGE))

    hadrons, *steps = (inside(found, found["true_shower_primary_id"] >= PROTON) for found in trials)
    samples = [inside(observed, True), *steps, inside(trials[0], trials[0]["true_shower_primary_id"] == GAMMA)]
    if min(len(sample["weight"]) for sample in (hadrons, *samples)) < _MIN_IMAGES_IN_BAND:
        return None
    with_times = all(np.isfinite(found["timing_deviation"]).mean() > 0.9 for found in (hadrons, samples[0]))
    # The trend with intensity is taken out, so that the trigger and the spectrum within the band matter little.
    weights, shapes = hadrons["weight"] / hadrons["weight"].sum(), _shapes(hadrons, with_times)
    trend = np.linalg.lstsq(_powers(hadrons) * np.sqrt(weights)[:, None], shapes * np.sqrt(weights)[:, None])[0]
    means = [np.average(_shapes(found, with_times) - _powers(found) @ trend, 0, found["weight"]) for found in samples]
    spread = np.cov(shapes - _powers(hadrons) @ trend, rowvar=False, aweights=weights)
    covariance = (spread + 1e-6 * np.eye(len(spread))) * (np.sum(weights**2) + 1 / len(samples[0]["weight"]))
    return np.asarray(np.linalg.solve(np.linalg.cholesky(covariance), np.transpose(means)))


def _powers(columns: Columns) -> FloatArray:
    return np.vander(np.log(columns["hillas_intensity"].astype(np.float64) / 500), 3)


def _shapes(columns: Columns, with_times: bool) -> FloatArray:
    positive = (
        *(columns[name] + 0.02 for name in ("hillas_width", "hillas_length")),
        *(columns[name] for name in ("morphology_n_pixels", "morphology_n_islands", "intensity_max")),
        columns["intensity_std"] + 0.5,
        columns["timing_deviation"] * with_times + 1,
    )
    return np.nan_to_num(np.log(np.column_stack(positive).astype(np.float64)))
