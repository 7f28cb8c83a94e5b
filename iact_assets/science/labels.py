"""Which images can teach which task."""

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, IntArray
from iact_assets.science.columns import GAMMA, PROTON, UNKNOWN

TASKS = ("gammaness", "energy", "direction")
MIN_TRAIN_IMAGES = 100
MIN_VALIDATION_IMAGES = 20


def label_masks(columns: Columns) -> dict[str, BoolArray]:
    """The rows that carry each task's label.

    Classes are gammas and nuclei; electrons and muons teach nothing. Energy and direction are learnt from
    gammas, and from simulations of unstated class only when no row is known to be a gamma.
    """
    primary = columns["true_shower_primary_id"]
    is_gamma = primary == GAMMA
    regressed = is_gamma if is_gamma.any() else primary == UNKNOWN
    return {
        "gammaness": is_gamma | (primary >= PROTON),
        "energy": regressed & (columns["true_energy"] > 0),
        "direction": regressed & np.isfinite(columns["true_fov_lon"] + columns["true_fov_lat"]),
    }


def is_observed(columns: Columns) -> BoolArray:
    """Rows with no truth at all."""
    return (columns["true_shower_primary_id"] == UNKNOWN) & np.isnan(columns["true_energy"])


def missing_labels(columns: Columns, train_rows: IntArray, validation_rows: IntArray) -> dict[str, str]:
    """For each task that has too few labelled images, what it lacks, in words."""
    masks, is_gamma = label_masks(columns), columns["true_shower_primary_id"] == GAMMA
    needs = [
        ("gammaness", "gammas", is_gamma),
        ("gammaness", "hadrons", masks["gammaness"] & ~is_gamma),
        ("energy", "gammas of known energy", masks["energy"]),
        ("direction", "gammas of known direction", masks["direction"]),
    ]
    lacks: dict[str, str] = {}
    for task, what, mask in needs:
        n_train, n_validation = int(mask[train_rows].sum()), int(mask[validation_rows].sum())
        if n_train < MIN_TRAIN_IMAGES or n_validation < MIN_VALIDATION_IMAGES:
            lacks.setdefault(
                task,
                f"{task} needs {MIN_TRAIN_IMAGES} training and {MIN_VALIDATION_IMAGES} validation images of {what}, "
                f"and has {n_train} and {n_validation}",
            )
    return lacks


def trainable_tasks(columns: Columns, train_rows: IntArray, validation_rows: IntArray) -> tuple[str, ...]:
    lacks = missing_labels(columns, train_rows, validation_rows)
    return tuple(task for task in TASKS if task not in lacks)
