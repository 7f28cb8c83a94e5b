"""The last adjustment of a network's answers, fitted on validation images."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from iact_assets.learning.loop.targets import ENERGY_TEV, FOV_LAT_DEG, FOV_LON_DEG, IS_GAMMA, WEIGHT
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.labels import MIN_VALIDATION_IMAGES
from iact_assets.science.metrics import containment

_PRIOR_WIDTHS = np.array([0.3, 0.1])
"""How far slope and offset are expected to lie from 1 and 0, after training on balanced classes."""


@dataclass(frozen=True)
class Calibration:
    logit_slope: float = 1.0
    logit_offset: float = 0.0
    energy_uncert_factor: float = 1.0
    direction_uncert_factor: float = 1.0

    def apply(self, answers: Columns) -> Columns:
        """From a network's raw answers to SCORE_COLUMNS."""
        scores = dict(answers)
        if "gammaness" in scores:
            scores["gammaness"] = expit(self.logit_slope * scores["gammaness"] + self.logit_offset)
        if "reco_energy_uncert" in scores:
            scores["reco_energy_uncert"] = scores["reco_energy_uncert"] * self.energy_uncert_factor
        if "reco_direction_uncert" in scores:
            scores["reco_direction_uncert"] = scores["reco_direction_uncert"] * self.direction_uncert_factor
        return scores

    def refitted(self, answers: Columns, targets: FloatArray) -> "Calibration":
        """Gammaness for equal classes, and intervals that hold 68%. Tasks with too few targets keep what they had."""
        changes = {}
        has = {task: targets[:, place] > 0 for task, place in WEIGHT.items()}
        if len(np.unique(targets[has["gammaness"], IS_GAMMA])) == 2:
            changes["logit_slope"], changes["logit_offset"] = _fit_logistic(answers["gammaness"], targets)
        if "reco_energy_uncert" in answers and has["energy"].sum() >= MIN_VALIDATION_IMAGES:
            miss = np.abs(answers["reco_energy"] - targets[:, ENERGY_TEV])
            changes["energy_uncert_factor"] = containment((miss / answers["reco_energy_uncert"])[has["energy"]])
        if "reco_direction_uncert" in answers and has["direction"].sum() >= MIN_VALIDATION_IMAGES:
            lon, lat = answers["reco_fov_lon"], answers["reco_fov_lat"]
            miss = np.hypot(lon - targets[:, FOV_LON_DEG], lat - targets[:, FOV_LAT_DEG])
            ratio = miss / answers["reco_direction_uncert"]
            changes["direction_uncert_factor"] = containment(ratio[has["direction"]])
        return replace(self, **changes)


def _fit_logistic(logits: FloatArray, targets: FloatArray) -> tuple[float, float]:
    design = np.vander(logits.astype(np.float64), 2)
    truth, weights, neutral = targets[:, IS_GAMMA], targets[:, WEIGHT["gammaness"]], np.array([1.0, 0.0])

    def loss_and_gradient(line: FloatArray) -> tuple[float, FloatArray]:
        fitted, pull = design @ line, (line - neutral) / _PRIOR_WIDTHS**2
        loss = weights @ (np.logaddexp(0, fitted) - truth * fitted) + pull @ (line - neutral) / 2
        return loss, (weights * (expit(fitted) - truth)) @ design + pull

    slope, offset = minimize(loss_and_gradient, neutral, jac=True, bounds=[(0.05, None), (None, None)]).x
    return float(slope), float(offset)
