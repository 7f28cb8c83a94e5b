"""What each training image teaches, and how much it counts."""

import numpy as np

from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.labels import label_masks

IS_GAMMA, ENERGY_TEV, FOV_LON_DEG, FOV_LAT_DEG = range(4)
WEIGHT = {"gammaness": 4, "energy": 5, "direction": 6}
CLASS_ORDER = ("hadron", "gamma")
"""The value of IS_GAMMA is the index in here, so a larger output always means more gamma-like."""


def teaching_rows(columns: Columns, rows: IntArray, tasks: tuple[str, ...]) -> tuple[IntArray, FloatArray]:
    """Those of `rows` that teach one of the tasks, and their targets, shape (n, 7), all finite.

    Each task's weights average 1, and gammas and hadrons get equal shares of them.
    """
    masks = label_masks(columns)
    rows = rows[np.any([masks[task][rows] for task in tasks], axis=0)]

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
            targets[group, WEIGHT[task]] = len(rows) / (len(groups) * group.sum() or 1)
    return rows, targets
