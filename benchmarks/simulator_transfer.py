"""Models trained only on our simulator, applied to TAIGA's own Monte Carlo gammas and observed images."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import REAL_DATA
from benchmarks.simulator_samples import save, simulated
from benchmarks.simulator_taiga import CLEANING, real_images
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.learning.trees.baselines import baseline_scores
from iact_assets.science.arrays import Columns, IntArray
from iact_assets.science.columns import GAMMA, TEST, TRAIN, VALIDATION
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.metrics import bootstrap_error, energy_bias, energy_error, roc_auc
from iact_assets.simulation.settings import SimulationSettings

ERROR_TARGET, BIAS_TARGET = 0.40, 0.15
_REAL_SPECTRUM = {"energy_tev": (20, 200), "spectral_index": -1}
_REAL_SOURCE = {"point_like": True, "offset_deg": 1.209, "wobble_angle_deg": 44.4}
GAMMA_RUNS = {"point": _REAL_SPECTRUM | _REAL_SOURCE, "diffuse": _REAL_SPECTRUM, "default": {}}
_OBSERVED = REAL_DATA / "taiga" / "observed_2017-10-28.npz"
_LEAST_PE = 50
_EPOCHS = 10


@dataclass(frozen=True)
class Transfer:
    """`groups` gives rows of `columns`, and `scores` each model's answers for all rows."""

    columns: Columns
    groups: dict[str, IntArray]
    scores: dict[str, Columns]


def transfer(gammas: str, size: float = 1.0, seed: int = 0, parity: int = 1) -> Transfer:
    """`gammas` names one of GAMMA_RUNS. The other runs have the default settings."""
    camera, n_events = taiga_camera(), round(20_000 * size)
    training = TrainingSettings(seed=seed, max_epochs=_EPOCHS, progress_bar=False)
    runs = {
        "simulated gammas": SimulationSettings("gamma", n_events, seed, **GAMMA_RUNS[gammas]),
        "simulated protons": SimulationSettings("proton", n_events // 2, seed),
        "simulated observation": SimulationSettings("observed", 1500, seed),
    }
    parts = {name: simulated(camera, CLEANING, settings, training.halo_rings) for name, settings in runs.items()}
    real = real_images()
    parts["real gammas"] = real.take(np.flatnonzero(real.columns["shower_id"] % 2 == parity))
    parts["real observation"] = real_images(_OBSERVED, training.halo_rings)
    images = ImageSet.concatenate([_in_our_pixel_order(part) for part in parts.values()])
    part_of = np.repeat(list(parts), [len(part) for part in parts.values()])

    columns = images.columns
    is_bright = columns["hillas_intensity"] >= _LEAST_PE
    is_ours = np.isin(part_of, ["simulated gammas", "simulated protons"])
    train, validation = (np.flatnonzero(is_bright & is_ours & (columns["split"] == s)) for s in (TRAIN, VALIDATION))
    is_scored = is_bright & (~is_ours | (columns["split"] == TEST))
    scored = np.flatnonzero(is_scored)
    scores = {"boosted trees": baseline_scores(columns, train, validation, scored, seed)["boosted_trees"]}
    model = train_model(images, train, validation, training)
    scores["default network"] = model.predict(images, scored)
    groups = {name: np.flatnonzero(part_of[scored] == name) for name in parts}
    return Transfer(images.take(scored).columns, groups, scores)


def print_transfer(result: Transfer) -> None:
    print("| Model | Gammas | Images | Energy error | Bias | Target |\n|---|---|---|---|---|---|")
    for model, scores in result.scores.items():
        for group in ("simulated gammas", "real gammas"):
            rows = result.groups[group]
            reco, true = scores["reco_energy"][rows], result.columns["true_energy"][rows]
            error, bias = energy_error(reco, true), energy_bias(reco, true)
            spread = bootstrap_error(
                lambda i, r=reco, t=true: energy_error(r[i], t[i]), result.columns["shower_uid"][rows]
            )
            is_met = error <= ERROR_TARGET and abs(bias) < BIAS_TARGET
            verdict = f"{ERROR_TARGET:.0%} and {BIAS_TARGET:.0%}: {'met' if is_met else 'MISSED'}" * ("real" in group)
            print(f"| {model} | {group} | {len(rows)} | {error:.1%} +- {spread:.1%} | {bias:+.1%} | {verdict} |")

    print("\n| Model | Images | Median gammaness | Share above 0.5 |\n|---|---|---|---|")
    for model, scores in result.scores.items():
        for group, rows in result.groups.items():
            gammaness = scores["gammaness"][rows]
            print(f"| {model} | {group} | {np.median(gammaness):.2f} | {np.mean(gammaness > 0.5):.0%} |")
    print("\n| Model | Classes | AUC |\n|---|---|---|")
    for model, scores in result.scores.items():
        for pair in (("simulated gammas", "simulated observation"), ("real gammas", "real observation")):
            rows = np.concatenate([result.groups[group] for group in pair])
            is_gamma = result.columns["true_shower_primary_id"][rows] == GAMMA
            print(f"| {model} | {' against '.join(pair)} | {roc_auc(is_gamma, scores['gammaness'][rows]):.3f} |")
    print(flush=True)


def draw_transfer(result: Transfer, folder: Path | None) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    energy_axes, gammaness_axes = figure.subplots(1, 2)
    scores, rows = result.scores["default network"], result.groups["real gammas"]
    energy_axes.loglog(result.columns["true_energy"][rows], scores["reco_energy"][rows], ".", ms=3, alpha=0.5)
    energy_axes.minorticks_off()
    for axis in (energy_axes.xaxis, energy_axes.yaxis):
        axis.set_ticks([20, 50, 100, 200], labels=["20", "50", "100", "200"])
    energy_axes.plot([20, 200], [20, 200], "k")
    energy_axes.set(xlabel="True energy, TeV", ylabel="Reconstructed energy, TeV", title="TAIGA Monte Carlo gammas")
    for group, rows in result.groups.items():
        colour = "C0" if "gammas" in group else "C2" if "protons" in group else "C1"
        density, edges = np.histogram(scores["gammaness"][rows], np.linspace(0, 1, 21), density=True)
        gammaness_axes.stairs(density, edges, color=colour, ls="-" if "real" in group else ":", lw=1.5, label=group)
    gammaness_axes.set(xlabel="Gammaness", ylabel="Density", yscale="log")
    gammaness_axes.legend(ncols=2, loc="lower center")
    figure.suptitle("The default network, trained only on our simulator")
    save(figure, folder, "transfer")


def _in_our_pixel_order(part: ImageSet) -> ImageSet:
    pixel = part.camera.pixel_order_in(taiga_camera())[part.images.pixel].astype(part.images.pixel.dtype)
    return ImageSet(taiga_camera(), replace(part.images, pixel=pixel), part.columns)
