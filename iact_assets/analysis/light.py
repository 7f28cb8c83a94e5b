"""A run's trigger threshold and its transparency, both from the intensities of its cosmic rays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import LIGHT_STEP
from iact_assets.science.arrays import Columns, FloatArray

INTENSITY_EDGES_PE = np.logspace(1, 5, 81)
TRIAL_STEPS = 2
"""Of the grid, by which simulated cosmic rays are dimmed to see how their rate follows."""
MIN_COSMIC_RAYS = 20
_ABOVE_TRIGGER = 1.3
_RATE_ABOVE_THRESHOLD = 1.3
_LEAST_ALPHA_DEG = 20.0
_MISSING_SHARE = 1 - _LEAST_ALPHA_DEG / 90
"""Of the cosmic rays."""


@dataclass(frozen=True)
class SimulatedRates:
    """Rates above each of INTENSITY_EDGES_PE but the last: with all the light, its error, and dimmed."""

    rate_hz: list[float]
    rate_uncert_hz: list[float]
    dimmed_rate_hz: list[float]
    threshold_pe: float


class RateRatio(NamedTuple):
    """The logarithm of a run's rate over that simulated for its zenith and noise, and how that follows the light."""

    log_ratio: float
    uncert: float
    light_exponent: float


def intensity_counts(intensity_pe: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """In the bins of INTENSITY_EDGES_PE. The last takes what lies beyond."""
    return np.histogram(np.minimum(intensity_pe, INTENSITY_EDGES_PE[-1]), INTENSITY_EDGES_PE, weights=weights)[0]


def counts_above(counts: FloatArray) -> FloatArray:
    return np.cumsum(counts[::-1])[::-1]


def safe_threshold_pe(counts: FloatArray) -> float:
    """An intensity at which the trigger no longer matters: 1.3 times that at which `intensity_counts` peak."""
    smooth = gaussian_filter1d(np.asarray(counts, float), 2.0, mode="constant")
    # The top is flat, so its noise would decide where the very peak lies.
    return float(_ABOVE_TRIGGER * INTENSITY_EDGES_PE[1:][np.argmax(smooth >= 0.9 * smooth.max())])


def misses_source(
    images: Columns, source_lon_deg: FloatArray | float, source_lat_deg: FloatArray | float
) -> np.ndarray:
    """Whether an image's axis points away from the source, so that even a bright flare leaves the rate alone."""
    towards = np.arctan2(source_lat_deg - images["hillas_fov_lat"], source_lon_deg - images["hillas_fov_lon"])
    return np.abs(np.sin(towards - np.radians(images["hillas_psi"]))) > np.sin(np.radians(_LEAST_ALPHA_DEG))


def has_bright_source(missing: FloatArray, all_counts: FloatArray, threshold_pe: float) -> bool:
    """Whether gammas are over a tenth of a run's images. Both are `intensity_counts`."""
    n_missing, n_all = (counts_above(counts)[_edge_above(threshold_pe)] for counts in (missing, all_counts))
    return bool(n_missing + 2 * np.sqrt(n_all * _MISSING_SHARE * (1 - _MISSING_SHARE)) < 0.9 * _MISSING_SHARE * n_all)


def without_gammas(missing: FloatArray, all_counts: FloatArray, gamma_shares: FloatArray) -> FloatArray:
    """Noise islands turn the axes of some gammas away from the source: that share of those above each edge."""
    n_missing, n_all, shares = counts_above(missing), counts_above(all_counts), np.minimum(gamma_shares, 0.5)
    n_gammas = np.maximum(_MISSING_SHARE * n_all - n_missing, 0) / (_MISSING_SHARE - shares)
    return -np.diff(n_missing - shares * n_gammas, append=0)


def _edge_above(threshold_pe: float) -> int:
    edge = np.searchsorted(INTENSITY_EDGES_PE, _RATE_ABOVE_THRESHOLD * threshold_pe)
    return min(int(edge), len(INTENSITY_EDGES_PE) - 2)


def rate_ratio(
    counts: FloatArray, live_time_s: float, threshold_pe: float, nodes: Sequence[tuple[float, SimulatedRates]]
) -> RateRatio:
    """`nodes` are interpolation weights with their rates. Raises MissingInputError for too few bright images."""
    edge = _edge_above(max(threshold_pe, *(rates.threshold_pe for _, rates in nodes)))
    pivot_pe = INTENSITY_EDGES_PE[edge]
    n_seen, weights = counts_above(counts)[edge], np.array([weight for weight, _ in nodes])
    rate, uncert, dimmed = np.transpose(
        [(rates.rate_hz[edge], rates.rate_uncert_hz[edge], rates.dimmed_rate_hz[edge]) for _, rates in nodes]
    )
    if n_seen < MIN_COSMIC_RAYS or not (dimmed > 0).all():
        whose = "run has" if n_seen < MIN_COSMIC_RAYS else "simulations have"
        raise MissingInputError(f"the {whose} too few cosmic rays above {pivot_pe:.0f} p.e. to measure the light")
    exponent = np.clip(weights @ np.log(dimmed / rate) / (TRIAL_STEPS * np.log(LIGHT_STEP)), 1.2, 3.0)
    log_ratio = np.log(n_seen / live_time_s) - weights @ np.log(rate)
    return RateRatio(float(log_ratio), float(np.hypot(n_seen**-0.5, weights @ (uncert / rate))), float(exponent))


def transparency_of(ratio: RateRatio, level: float, clear_transparency: float = 1.0) -> tuple[float, float]:
    """The share of the simulations' light that the run got, and its error. Within one error of clear, it is clear."""
    excess = ratio.log_ratio - level
    share = 1.0 if abs(excess) < ratio.uncert else float(np.exp(excess / ratio.light_exponent))
    share *= clear_transparency
    return round(share, 2), share * ratio.uncert / ratio.light_exponent
