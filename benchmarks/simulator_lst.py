"""Our LST against LST-1 on the Crab Nebula (Abe et al. 2023), with that paper's selection.

Forests trained on diffuse gammas and protons give each image a direction and a gammaness. Gammas come from
0.4 deg off the axis and must be reconstructed within 0.25 deg of it. Background must be reconstructed
near that offset, at any azimuth, which costs far fewer protons than one 0.25 deg circle would.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score

from benchmarks.harness import REAL_DATA
from benchmarks.simulator_samples import Check, along_axis, quantiles, save, simulated
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.known_cameras import lst_camera
from iact_assets.simulation.settings import SimulationSettings

BANDS_PE = list(pairwise((80, 200, 800, 3200, np.inf)))
REAL_AUC = (0.74, 0.88, 0.984, 0.990)
AUC_TOLERANCE = (0.05, 0.05, 0.015, 0.015)
REAL_ENERGY_GEV = (35, 88, 243, 715)
SHAPE_BAND = BANDS_PE[2]
# Table name: our column, axis label, and the real medians of gammas and of background.
SHAPES = {
    "width": ("hillas_width", "Width, deg", 0.084, 0.178),
    "length": ("hillas_length", "Length, deg", 0.27, 0.41),
    "skewness_from_source": ("skewness_from_source", "Skewness from the source", 0.46, 0.21),
    "time_gradient_from_source": ("gradient_from_source", "Time gradient from the source, ns/deg", 5.3, 0.2),
}

_CLEANING = Cleaning(8, 4, 2)
_THETA_DEG = 0.25
_BACKGROUND_OFFSET_DEG = 0.9
# The bright bands get runs of their own: band, share of the events, second trigger level, lowest gamma energy.
_RUNS = (((50, 800), 0.7, 0, 0.01), ((800, 3200), 0.23, 650, 0.02), ((3200, np.inf), 0.07, 2800, 0.12))
_HILLAS = ("hillas_width", "hillas_length", "hillas_kurtosis", "hillas_r", "leakage_intensity_width_2")


@dataclass(frozen=True)
class LstSamples:
    """Test events, with `weight`, `gammaness`, `is_selected` and the columns signed from the source."""

    gammas: Columns
    protons: Columns


def lst_samples(size: float = 1.0, seed: int = 0) -> LstSamples:
    diffuse = _sample(round(16_000 * size), particle="gamma", seed=seed)
    gammas = _sample(round(12_000 * size), particle="gamma", point_like=True, seed=seed)
    protons = _sample(round(40_000 * size), particle="proton", seed=seed)

    forest = {"n_estimators": 60, "min_samples_leaf": 5, "max_features": 0.4, "n_jobs": -1, "random_state": seed}
    disp = along_axis(diffuse, diffuse["true_fov_lon"], diffuse["true_fov_lat"])
    distance = RandomForestRegressor(**forest).fit(_features(diffuse), np.abs(disp))
    side = RandomForestClassifier(**forest).fit(_features(diffuse, signed=True), disp > 0)
    protons["gammaness"] = np.empty(len(protons["weight"]))
    for half in (0, 1):  # each half of the protons is scored by a forest that learnt from the other
        is_test = protons["shower_id"] % 2 == half
        features = np.concatenate([_features(diffuse), _features(protons)[~is_test]])
        classes = RandomForestClassifier(**forest).fit(features, np.arange(len(features)) < len(disp))
        protons["gammaness"][is_test] = classes.predict_proba(_features(protons)[is_test])[:, 1]
    gammas["gammaness"] = classes.predict_proba(_features(gammas))[:, 1]

    for events in (gammas, protons):
        disp = distance.predict(_features(events)) * np.where(side.predict(_features(events, signed=True)), 1, -1)
        psi = np.radians(events["hillas_psi"])
        lon, lat = events["hillas_fov_lon"] + disp * np.cos(psi), events["hillas_fov_lat"] + disp * np.sin(psi)
        if events is gammas:
            events["is_selected"] = np.hypot(lon - events["true_fov_lon"], lat - events["true_fov_lat"]) < _THETA_DEG
        else:
            events["is_selected"] = np.hypot(lon, lat) < _BACKGROUND_OFFSET_DEG
        events["skewness_from_source"] = -np.sign(disp) * events["hillas_skewness"]
        events["gradient_from_source"] = -np.sign(disp) * events["timing_slope"]
    return LstSamples(gammas, protons)


def lst_checks(samples: LstSamples) -> list[Check]:
    checks = []
    for name, (column, label, *medians) in SHAPES.items():
        classes = (("gamma", samples.gammas, 0.15), ("background", samples.protons, 0.25))
        for (particle, events, tolerance), real in zip(classes, medians, strict=True):
            events = take_rows(events, _selected(events, SHAPE_BAND))
            ours = quantiles(events[column], events["weight"])[1]
            checks.append(Check(f"{label}, {particle}", real, ours, None if "source" in name else tolerance))
    for band, real in zip(BANDS_PE, REAL_ENERGY_GEV, strict=True):
        gammas = take_rows(samples.gammas, _in_band(samples.gammas, band))
        median_gev = 1e3 * quantiles(gammas["true_energy"], gammas["weight"])[1]
        checks.append(Check(f"Gamma energy, GeV, {_name(band)}", real, median_gev, 1.5, "factor"))
    for band, real, tolerance in zip(BANDS_PE, REAL_AUC, AUC_TOLERANCE, strict=True):
        checks.append(
            Check(f"Forest AUC, {_name(band)}", real, _auc(samples, band, _selected), tolerance, "difference")
        )
    for band in BANDS_PE:
        checks.append(
            Check(f"Forest AUC with no cut on direction, {_name(band)}", np.nan, _auc(samples, band, _in_band))
        )
    return checks


def draw_lst(samples: LstSamples, folder: Path | None) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    *shape_axes, energy_axes, roc_axes = figure.subplots(2, 3).ravel()
    for axes, (name, (column, label, *_)) in zip(shape_axes, SHAPES.items(), strict=True):
        centres, excess, _, background, *_ = _real_table(name)
        step = centres[1] - centres[0]
        edges = np.append(centres - step / 2, centres[-1] + step / 2)[::2]
        for events, real, particle, colour in (
            (samples.gammas, excess, "gammas", "C0"),
            (samples.protons, background, "background", "C1"),
        ):
            events = take_rows(events, _selected(events, SHAPE_BAND))
            axes.plot(centres, real / real.sum() / step, ".", color=colour, label=f"LST-1 {particle}")
            ours = np.histogram(events[column], edges, weights=events["weight"], density=True)[0]
            axes.stairs(ours, edges, color=colour, label=f"simulated {particle}")
        axes.set(xlabel=label, ylabel="Density", title=_name(SHAPE_BAND))
    shape_axes[0].set_xlim(0, 0.4)
    shape_axes[0].legend()

    lowest_pe, _, energy_tev, rate, _ = _real_table("Etrue_distributions")
    roc_lowest_pe, _, background, excess, _ = _real_table("ROC_curves")
    edges = np.geomspace(0.005, 10, 40)
    for band, colour in zip(BANDS_PE, ("C2", "C3", "C4", "C5"), strict=True):
        rows = lowest_pe == band[0]
        energy_axes.plot(
            energy_tev[rows], rate[rows] / np.trapezoid(rate[rows], np.log10(energy_tev[rows])), ".", ms=3, color=colour
        )
        gammas = take_rows(samples.gammas, _in_band(samples.gammas, band))
        ours = np.histogram(np.log10(gammas["true_energy"]), np.log10(edges), weights=gammas["weight"], density=True)[0]
        energy_axes.stairs(ours, edges, color=colour)
        rows = roc_lowest_pe == band[0]
        roc_axes.plot(
            *(np.cumsum(rates[rows]) / rates[rows].sum() for rates in (background, excess)), ".", color=colour
        )
        roc_axes.plot(
            *(_kept(events, band) for events in (samples.protons, samples.gammas)), color=colour, label=_name(band)
        )
    energy_axes.set(
        xscale="log", xlim=edges[[0, -1]], xlabel="Gamma energy, TeV", ylabel="Density", title="By intensity"
    )
    roc_axes.set(xscale="log", xlim=(2e-3, 1), xlabel="Background kept", ylabel="Gammas kept", title="Hillas forest")
    roc_axes.legend()
    figure.suptitle("Dots: LST-1 (Abe et al. 2023). Lines: our simulator")
    save(figure, folder, "lst")


def _sample(n_events: int, **options: object) -> Columns:
    """With a `weight` that gives the true spectrum within any one band."""
    is_gamma = options["particle"] == "gamma"
    index, parts = (-2.0 if is_gamma else -2.5), []
    for band, share, signal_pe, lowest_tev in _RUNS:
        settings = SimulationSettings(
            n_events=round(n_events * share),
            energy_tev=(lowest_tev if is_gamma else 2 * lowest_tev, 100),
            spectral_index=index,
            min_signal_pe=signal_pe,
            reuse=10 if is_gamma else 60,
            **options,
        )
        columns = simulated(lst_camera(), _CLEANING, settings).columns
        parts.append(take_rows(columns, _in_band(columns, band)))
    events = concatenate_rows(parts)
    energy = events["true_energy"]
    true_index = -2.47 - 0.24 * np.log10(energy) if is_gamma else -2.7  # MAGIC's Crab spectrum
    return events | {"weight": energy ** (true_index - index)}


def _features(events: Columns, signed: bool = False) -> FloatArray:
    """Skewness and time gradient along psi, or else outwards from the camera's centre."""
    inwards = along_axis(events, 0.0, 0.0)
    sign = 1 if signed else -np.sign(inwards)
    features = [np.log10(events["hillas_intensity"]), events["hillas_width"] / events["hillas_length"]]
    features += [events[name] for name in _HILLAS] + [sign * events["hillas_skewness"], sign * events["timing_slope"]]
    return np.nan_to_num(np.column_stack([*features, inwards] if signed else features))


def _auc(samples: LstSamples, band: tuple[float, float], choose: object) -> float:
    gammas, protons = (take_rows(events, choose(events, band)) for events in (samples.gammas, samples.protons))
    both = concatenate_rows([gammas, protons])
    return roc_auc_score(both["true_shower_primary_id"] == 0, both["gammaness"], sample_weight=both["weight"])


def _kept(events: Columns, band: tuple[float, float]) -> FloatArray:
    events = take_rows(events, _selected(events, band))
    counts = np.histogram(events["gammaness"], np.linspace(0, 1, 101), weights=events["weight"])[0]
    return np.cumsum(counts[::-1]) / counts.sum()


def _in_band(events: Columns, band: tuple[float, float]) -> BoolArray:
    return (events["hillas_intensity"] >= band[0]) & (events["hillas_intensity"] < band[1])


def _selected(events: Columns, band: tuple[float, float]) -> BoolArray:
    return _in_band(events, band) & events["is_selected"]


def _name(band: tuple[float, float]) -> str:
    return f"{band[0]:g} to {band[1]:g} p.e." if np.isfinite(band[1]) else f"above {band[0]:g} p.e."


def _real_table(name: str) -> FloatArray:
    return np.loadtxt(REAL_DATA / "lst1_crab" / f"{name}.csv", delimiter=",")
