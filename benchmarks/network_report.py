"""The tables that benchmarks.network prints."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from iact_assets.science import metrics
from iact_assets.science.arrays import BoolArray, Columns, IntArray
from iact_assets.science.columns import GAMMA

Measure = Callable[[Columns, Columns, IntArray], float]
"""From the truth, one model's scores, and the rows to use."""

BASELINES, PAPERS = ("random_forest", "boosted_trees"), ("taiga", "cta")
_ENERGY_EDGES_TEV = 10 ** np.arange(-1.875, 2, 0.25)
_LEAST_PER_BIN = 100


@dataclass
class Contest:
    """Scores of the test images, by contestant and then by seed."""

    truth: Columns
    n_train: int
    scores: dict[str, list[Columns]] = field(default_factory=dict)
    seconds: dict[str, list[float]] = field(default_factory=dict)

    def add(self, name: str, scores: Columns, seconds: float) -> None:
        self.scores.setdefault(name, []).append(scores)
        self.seconds.setdefault(name, []).append(seconds)

    def value(self, name: str, measure: Measure, rows: IntArray) -> float:
        return float(np.mean([measure(self.truth, scores, rows) for scores in self.scores[name]]))

    def figure(self, name: str, measure: Measure, chosen: BoolArray, over: str | None = None) -> tuple[float, str]:
        """The mean over seeds, or its ratio to another contestant's, with the error from redrawing showers."""
        rows = np.flatnonzero(chosen)

        def statistic(drawn: IntArray) -> float:
            divisor = self.value(over, measure, rows[drawn]) if over else 1.0
            return self.value(name, measure, rows[drawn]) / divisor if divisor else np.nan

        value = statistic(np.arange(len(rows)))
        return value, f"{value:.3g} ± {metrics.bootstrap_error(statistic, self.truth['shower_uid'][rows], 30):.2g}"

    def seeds(self, measure: Measure, chosen: BoolArray) -> str:
        rows = np.flatnonzero(chosen)
        return ", ".join(f"{measure(self.truth, scores, rows):.3g}" for scores in self.scores["default"])


def background_kept(truth: Columns, scores: Columns, rows: IntArray) -> float:
    return metrics.background_kept(truth["true_shower_primary_id"][rows] == GAMMA, scores["gammaness"][rows])


def calibration_error(truth: Columns, scores: Columns, rows: IntArray) -> float:
    return metrics.calibration_error(truth["true_shower_primary_id"][rows] == GAMMA, scores["gammaness"][rows])


def energy_error(truth: Columns, scores: Columns, rows: IntArray) -> float:
    return metrics.energy_error(scores["reco_energy"][rows], truth["true_energy"][rows])


def angular_error_deg(truth: Columns, scores: Columns, rows: IntArray) -> float:
    return metrics.containment(_miss_deg(truth, scores, rows))


def energy_coverage(truth: Columns, scores: Columns, rows: IntArray) -> float:
    miss = np.abs(scores["reco_energy"][rows] - truth["true_energy"][rows])
    return float(np.mean(miss <= scores["reco_energy_uncert"][rows]))


def direction_coverage(truth: Columns, scores: Columns, rows: IntArray) -> float:
    return float(np.mean(_miss_deg(truth, scores, rows) <= scores["reco_direction_uncert"][rows]))


def print_real(plain: Contest, turned: Contest) -> None:
    _heading("Real TAIGA gammas", plain)
    everything = np.ones(len(plain.truth["split"]), bool)
    _compare(plain, "Energy error", energy_error, everything)
    _target("Energy error", "0.22 or less", plain.figure("default", energy_error, everything), 0, 0.22)
    _target("Energy interval covers", "0.63 to 0.73", plain.figure("default", energy_coverage, everything), 0.63, 0.73)
    everything = np.ones(len(turned.truth["split"]), bool)
    _compare(turned, "Turned at random: energy error", energy_error, everything)
    _compare(turned, "Turned at random: angular error, deg", angular_error_deg, everything)


def print_simulated(camera: str, contest: Contest, with_resolutions: bool) -> None:
    _heading(f"Simulated {camera}", contest)
    size, is_gamma = contest.truth["hillas_intensity"], contest.truth["true_shower_primary_id"] == GAMMA
    for cut in (50, 300):
        label, rows = f"Background kept at 70% of gammas, above {cut} p.e.", np.flatnonzero(size >= cut)
        _compare(contest, label, background_kept, size >= cut)
        for group, limit in ((BASELINES, 0.5), (PAPERS, 1)):
            if rivals := [name for name in group if name in contest.scores]:
                best = min(rivals, key=lambda name: contest.value(name, background_kept, rows))
                ratio = contest.figure("default", background_kept, size >= cut, over=best)
                _target(f"Background above {cut} p.e., over {best}'s", f"under {limit}", ratio, 0, limit)
    _target("Calibration error", "under 0.02", contest.figure("default", calibration_error, size > 0), 0, 0.02)
    for label, measure in (("Energy", energy_coverage), ("Direction", direction_coverage)):
        _target(f"{label} interval covers", "0.63 to 0.73", contest.figure("default", measure, is_gamma), 0.63, 0.73)
    if with_resolutions and "random_forest" in contest.scores:
        _print_resolutions(contest, is_gamma)


def _print_resolutions(contest: Contest, is_gamma: BoolArray) -> None:
    energy = contest.truth["true_energy"]
    bins = {
        f"{low:.3g} to {high:.3g} TeV": is_gamma & (energy >= low) & (energy < high)
        for low, high in pairwise(_ENERGY_EDGES_TEV)
    }
    bins = {name: chosen for name, chosen in bins.items() if chosen.sum() >= _LEAST_PER_BIN}
    around_100_gev = is_gamma & (np.abs(np.log10(energy) + 1) < 0.125)
    for label, measure in (("Energy error", energy_error), ("Angular error", angular_error_deg)):
        _compare(contest, f"{label}, 75 to 133 GeV", measure, around_100_gev)
        ratio = contest.figure("default", measure, around_100_gev, over="random_forest")
        _target(f"{label} at 100 GeV, over the forest's", "0.7 or less", ratio, 0, 0.7)
        ratios = {name: contest.figure("default", measure, chosen, "random_forest") for name, chosen in bins.items()}
        worst = max(ratios, key=lambda name: ratios[name][0])
        _target(f"{label} over the forest's, worst of {len(bins)} bins ({worst})", "1 or less", ratios[worst], 0, 1)


def _heading(title: str, contest: Contest) -> None:
    times = ", ".join(f"{name} {np.mean(seconds):.0f} s" for name, seconds in contest.seconds.items() if any(seconds))
    print(f"\n{title}: {contest.n_train:,} training and {len(contest.truth['split']):,} test images; {times}\n")
    print("| Measure | Measured | Target or rivals |\n|---|---|---|")


def _compare(contest: Contest, label: str, measure: Measure, chosen: BoolArray) -> None:
    figures = {
        name: contest.figure(name, measure, chosen)[1]
        for name in contest.scores
        if measure is background_kept or name not in PAPERS
    }
    ours = f"{figures.pop('default')} (seeds {contest.seeds(measure, chosen)})"
    print(f"| {label} | {ours} | {'; '.join(f'{name} {text}' for name, text in figures.items())} |", flush=True)


def _target(label: str, target: str, figure: tuple[float, str], lowest: float, highest: float) -> None:
    verdict = "too few events" if np.isnan(figure[0]) else "met" if lowest <= figure[0] <= highest else "missed"
    print(f"| {label} | {figure[1]} | {target}: {verdict} |", flush=True)


def _miss_deg(truth: Columns, scores: Columns, rows: IntArray) -> np.ndarray:
    return np.hypot(*(scores[f"reco_fov_{axis}"][rows] - truth[f"true_fov_{axis}"][rows] for axis in ("lon", "lat")))
