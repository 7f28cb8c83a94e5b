"""The TAIGA paper's reference: a box in Hillas parameters, placed for the highest Q."""

import numpy as np
from scipy.optimize import differential_evolution

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA

_MIN_GAMMA_EFFICIENCY = 0.5
_MIN_HADRONS = 30
"""Fewer are counted as this many, so that the box is not fitted around single events."""
_DEEPEST_CUT = 0.5


def passes_hillas_cuts(columns: Columns, train_rows: IntArray, with_orientation: bool, seed: int) -> BoolArray:
    """For every row. Size, width and length are cut from both sides; `with_orientation` adds distance and alpha."""
    is_gamma = columns["true_shower_primary_id"][train_rows] == GAMMA
    values = _cut_variables(columns, train_rows[is_gamma], with_orientation)
    gammas, hadrons = (np.ascontiguousarray(values[:, train_rows[side]]) for side in (is_gamma, ~is_gamma))
    # An upper limit on each variable is set by the share of gammas that it removes; a share up to 0 is no cut.
    ladder = np.column_stack([np.full(len(values), np.inf), -np.sort(-gammas, axis=1)])

    def inside(shares: FloatArray, sample: FloatArray) -> BoolArray:
        limits = ladder[np.arange(len(values)), (shares.clip(0) * gammas.shape[1]).astype(int)]
        return np.asarray((sample <= limits[:, None]).all(axis=0))

    def cost(shares: FloatArray) -> float:
        if (kept := float(inside(shares, gammas).mean())) < _MIN_GAMMA_EFFICIENCY:
            return -kept / 1e6
        return -kept / np.sqrt(max(inside(shares, hadrons).sum(), _MIN_HADRONS) / hadrons.shape[1])

    bounds = [(-_DEEPEST_CUT, _DEEPEST_CUT)] * len(values)
    best = differential_evolution(cost, bounds, popsize=8, maxiter=150, tol=1e-3, polish=False, seed=seed)
    return inside(best.x, values)


def _cut_variables(columns: Columns, gamma_rows: IntArray, with_orientation: bool) -> FloatArray:
    """Shape (n_limits, n_rows). A variable that is cut from both sides appears with both signs."""
    log_size = np.log10(columns["hillas_intensity"])
    # As is usual, the limits on width and length follow the gammas' growth with size.
    shapes = [
        columns[name] - np.polyval(np.polyfit(log_size[gamma_rows], columns[name][gamma_rows], 1), log_size)
        for name in ("hillas_width", "hillas_length")
    ]
    values = [-log_size, *shapes, *np.negative(shapes)]
    if with_orientation:
        source = (np.median(np.nan_to_num(columns[f"true_fov_{axis}"][gamma_rows])) for axis in ("lon", "lat"))
        offset = columns["hillas_fov_lon"] + 1j * columns["hillas_fov_lat"] - complex(*source)
        sin_alpha = np.abs(np.sin(np.angle(offset) - np.radians(columns["hillas_psi"])))
        values += [np.abs(offset), -np.abs(offset), sin_alpha]
    return np.nan_to_num(np.array(values, np.float32))
