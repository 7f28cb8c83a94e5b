"""Where in the camera a sample's gammas come from."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from iact_assets.science.arrays import Columns, FloatArray, IntArray


def is_point_like(source_deg: FloatArray) -> bool:
    """Whether even a few percent of the sources, shape (n, 2), crowd at one distance from the camera's centre.

    A model could then learn by heart where gammas come from, so it is not told where in the camera an image lies.
    """
    counts = np.bincount(np.rint(np.linalg.norm(source_deg, axis=1).clip(0, 180) / 0.01).astype(int))
    around = np.median(sliding_window_view(np.pad(counts, 5), 11), axis=1)
    return bool((counts - around > np.maximum(0.02 * len(source_deg), 5 * np.sqrt(around + 1))).any())


def single_source(source_deg: FloatArray) -> tuple[float, float] | None:
    """The place in the camera that nearly all the sources share, if there is one."""
    place = np.median(source_deg, axis=0)
    is_shared = np.mean(np.linalg.norm(source_deg - place, axis=1) < 0.02) > 0.95
    return (float(place[0]), float(place[1])) if is_shared else None


def true_sources_deg(columns: Columns, rows: IntArray) -> FloatArray:
    return np.column_stack([columns["true_fov_lon"][rows], columns["true_fov_lat"][rows]])
