"""Which images get the energy that assumes the training gammas' source."""

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, IntArray

_MOST_UNCERTAINTIES_APART = 3.5


def may_come_from(source_deg: tuple[float, float], answers: Columns, columns: Columns, rows: IntArray) -> BoolArray:
    """Whether the direction found without knowing the source agrees with it, from either end of the image."""
    centroid = columns["hillas_fov_lon"][rows] + 1j * columns["hillas_fov_lat"][rows]
    to_found = answers["reco_fov_lon"] + 1j * answers["reco_fov_lat"] - centroid
    to_source = complex(*source_deg) - centroid
    apart_deg = np.minimum(np.abs(to_source - to_found), np.abs(to_source + to_found))
    return apart_deg <= _MOST_UNCERTAINTIES_APART * answers["reco_direction_uncert"]
