"""A run's throughput and blur, from how the shapes of its hadron images differ from the simulated ones.

At a given intensity, less throughput means a larger shower, and more blur a smoother image. The rate is not used:
it would need the cosmic-ray flux and composition to a few percent.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from iact_assets.learning.refinement.matching import MAX_MOVED_SHARE
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, take_rows
from iact_assets.science.columns import GAMMA, PROTON

TRIAL_THROUGHPUT, TRIAL_MOVED_SHARE = 0.8, 0.25
THROUGHPUT_LIMITS = (0.65, 1.2)
_BAND_EDGES_PE = np.array([120, 250, 600, 5000])
_MIN_IMAGES_IN_BAND = 100
_MAX_LEAKAGE = 0.2
_SIGNIFICANT_CHI2 = 9.0


class Optics(NamedTuple):
    throughput: float = 1.0
    moved_share: float = 0.0
    """Of each pixel's light, to its neighbours."""


def fit_optics(observed: Columns, plain: Columns, dimmed: Columns, blurred: Columns) -> Optics:
    """The last three are the same simulations with the run's noise: as they are, and at the two trial values.

    They carry a `weight` to the cosmic-ray spectrum. Each band's share of gammas is fitted too, and left unused.
    An effect of under three standard errors is taken for none.
    """
    observed = observed | {"weight": np.ones(len(observed["hillas_intensity"]))}
    bands = [_band(observed, plain, dimmed, blurred, number) for number in range(len(_BAND_EDGES_PE) - 1)]
    if not (filled := [band for band in bands if band is not None]):
        return Optics()
    table = np.concatenate(filled)
    gamma_columns = np.repeat(np.eye(len(filled)), len(filled[0]), axis=0) * table[:, 3:]
    design, excess = np.column_stack([table[:, 1:3], gamma_columns]), table[:, 0]
    most_dimming, least_dimming = np.log(THROUGHPUT_LIMITS) / np.log(TRIAL_THROUGHPUT)
    lowest = np.r_[least_dimming, 0, np.zeros(len(filled))]
    highest = np.r_[most_dimming, MAX_MOVED_SHARE / TRIAL_MOVED_SHARE, np.ones(len(filled))]

    fits = []
    for free in ([False, False], [True, False], [False, True], [True, True]):
        is_free, values = np.r_[free, np.ones(len(filled), bool)], np.zeros(design.shape[1])
        fit = lsq_linear(design[:, is_free], excess, (lowest[is_free], highest[is_free]))
        values[is_free] = fit.x
        fits.append((2 * fit.cost + _SIGNIFICANT_CHI2 * sum(free), values[0], values[1]))
    _, dimming, blurring = min(fits)
    return Optics(float(TRIAL_THROUGHPUT**dimming), float(TRIAL_MOVED_SHARE * blurring))


def _band(observed: Columns, plain: Columns, dimmed: Columns, blurred: Columns, number: int) -> FloatArray | None:
    """Shape (n_shapes, 4), in standard errors: what the run, dimming, blur and gammas do to the hadrons' means."""

    def inside(columns: Columns, wanted: BoolArray | bool) -> Columns:
        in_band = np.digitize(columns["hillas_intensity"], _BAND_EDGES_PE) == number + 1
        return take_rows(columns, wanted & in_band & (columns["leakage_intensity_width_2"] < _MAX_LEAKAGE))

    hadrons, *trials = (inside(found, found["true_shower_primary_id"] >= PROTON) for found in (plain, dimmed, blurred))
    samples = [inside(observed, True), *trials, inside(plain, plain["true_shower_primary_id"] == GAMMA)]
    if min(len(sample["weight"]) for sample in (hadrons, *samples)) < _MIN_IMAGES_IN_BAND:
        return None
    # The trend with intensity is taken out, so that the trigger and the spectrum within the band matter little.
    weights = hadrons["weight"] / hadrons["weight"].sum()
    trend = np.linalg.lstsq(_powers(hadrons) * np.sqrt(weights)[:, None], _shapes(hadrons) * np.sqrt(weights)[:, None])[
        0
    ]
    means = [np.average(_shapes(found) - _powers(found) @ trend, 0, found["weight"]) for found in samples]
    spread = np.cov(_shapes(hadrons) - _powers(hadrons) @ trend, rowvar=False, aweights=weights)
    covariance = (spread + 1e-6 * np.eye(len(spread))) * (np.sum(weights**2) + 1 / len(samples[0]["weight"]))
    return np.asarray(np.linalg.solve(np.linalg.cholesky(covariance), np.transpose(means)))


def _powers(columns: Columns) -> FloatArray:
    return np.vander(np.log(columns["hillas_intensity"].astype(np.float64) / 500), 3)


def _shapes(columns: Columns) -> FloatArray:
    positive = (
        *(columns[name] + 0.02 for name in ("hillas_width", "hillas_length")),
        *(columns[name] for name in ("morphology_n_pixels", "morphology_n_islands", "intensity_max")),
        columns["intensity_std"] + 0.5,
    )
    return np.nan_to_num(np.log(np.column_stack(positive).astype(np.float64)))
