"""What each training image teaches, and how much it counts."""

import numpy as np

from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.labels import label_masks

IS_GAMMA, ENERGY_TEV, FOV_LON_DEG, FOV_LAT_DEG = range(4)
WEIGHT = {"gammaness": 4, "energy": 5, "direction": 6}
CLASS_ORDER = ("hadron", "gamma")
"""The value of IS_GAMMA is the index in here, so a larger output always means more gamma-like."""


def teaching_rows(
    columns: Columns, rows: IntArray, tasks: tuple[str, ...], weights: FloatArray | None = None
) -> tuple[IntArray, FloatArray]:
    """Those of `rows` that teach one of the tasks, and their targets, shape (n, 7), all finite.

    Each task's weights average 1, and gammas and hadrons get equal shares of them.
    """
    masks = label_masks(columns)
    share = np.ones(len(rows)) if weights is None else np.asarray(weights[rows], np.float64)
    if not (np.isfinite(share) & (share >= 0)).all():
        raise ValueError("some weights are negative or not finite")
    teaches = np.any([masks[task][rows] for task in tasks], axis=0) & (share > 0)
    rows, share = rows[teaches], share[teaches]

    is_gamma = columns["true_shower_primary_id"][rows] == GAMMA
    targets = np.zeros((len(rows), 7), np.float32)
    targets[:, IS_GAMMA] = is_gamma
    targets[:, ENERGY_TEV] = np.where(masks["energy"][rows], columns["true_energy"][rows], 1)
    for place, name in ((FOV_LON_DEG, "true_fov_lon"), (FOV_LAT_DEG, "true_fov_lat")):
        targets[:, place] = np.where(masks["direction"][rows], columns[name][rows], 0)
    for task in tasks:
        labelled = masks[task][rows]
        groups = [labelled & is_gamma, labelled & ~is_gamma] if task == "gammaness" else [labelled]
        for group in groups:
            targets[group, WEIGHT[task]] = share[group] * len(rows) / (len(groups) * share[group].sum() or 1)
    return rows, targets


def is_point_like(source_deg: FloatArray) -> bool:
    """Whether most sources, shape (n, 2), lie at a few distances from the camera's centre.

    A model could then learn by heart where gammas come from, so it is not told where in the camera an image lies.
    """
    counts = np.unique(np.rint(np.linalg.norm(source_deg, axis=1) / 0.01), return_counts=True)[1]
    return bool(np.sort(counts)[-4:].sum() > 0.5 * len(source_deg))


def single_source(source_deg: FloatArray) -> tuple[float, float] | None:
    """The place in the camera that nearly all the sources share, if there is one."""
    place = np.median(source_deg, axis=0)
    is_shared = np.mean(np.linalg.norm(source_deg - place, axis=1) < 0.02) > 0.95
    return (float(place[0]), float(place[1])) if is_shared else None


def true_sources_deg(columns: Columns, rows: IntArray) -> FloatArray:
    return np.column_stack([columns["true_fov_lon"][rows], columns["true_fov_lat"][rows]])
