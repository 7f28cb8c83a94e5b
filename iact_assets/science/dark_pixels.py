"""The noise of a camera, from the pixels of shower images that the shower did not light."""

from typing import NamedTuple

import numpy as np

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray

_CLIP_SIGMAS = 6.0


class DarkLevel(NamedTuple):
    mean_pe: float
    std_pe: float
    skewness: float
    """It decides how often noise alone passes the cleaning."""


def dark_level(charge_pe: FloatArray, neighbors: IntArray, dead: BoolArray) -> DarkLevel | None:
    """From images of shape (n, n_pixels). None if there are none, or their noise pixels have been removed.

    Showers serve, and not pedestal events, since simulations have none of those to compare with.
    """
    is_read = np.isfinite(charge_pe) & (charge_pe != 0)
    if not len(charge_pe) or is_read.mean() < 0.5:
        return None
    # Choosing pixels by their neighbours' charge keeps the shower out and leaves their own noise unbiased.
    around_pe = np.where(is_read, charge_pe, 0)[:, neighbors].mean(axis=2, where=neighbors >= 0)
    dark_pe = charge_pe[(around_pe <= np.nanmedian(around_pe)) & np.isfinite(charge_pe) & ~dead].astype(np.float64)
    low, middle, high = np.quantile(dark_pe, [0.16, 0.5, 0.84])
    dark_pe = dark_pe[np.abs(dark_pe - middle) <= _CLIP_SIGMAS * (high - low) / 2]
    mean_pe, std_pe = float(dark_pe.mean()), float(dark_pe.std())
    return DarkLevel(mean_pe, std_pe, float(np.mean((dark_pe - mean_pe) ** 3)) / std_pe**3) if std_pe > 0 else None
