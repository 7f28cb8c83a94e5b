"""Our TAIGA against the collaboration's Monte Carlo gammas, thrown as theirs were.

The simulator was tuned on their showers with an even number; every figure reported comes from the odd ones.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import REAL_DATA
from benchmarks.simulator_samples import Check, quantiles, save, simulated
from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import HALO_RINGS, image_set_from
from iact_assets.simulation.settings import SimulationSettings

CLEANING = default_cleaning("TAIGA")
REAL_GAMMAS = REAL_DATA / "taiga" / "gamma_clean_iact01_14_7.txt"
QUANTITIES = {"hillas_intensity": "Size, p.e.", "hillas_width": "Width, deg", "hillas_length": "Length, deg"}
_AGAINST = {
    "true_energy": ("Energy, TeV", np.geomspace(20, 200, 7)),
    "source_distance": ("Distance from the source, deg", np.array([0, 1, 1.5, 2, 2.5, 3, 3.5, 5])),
}
_REAL_ZENITHS_DEG = (31.5, 35.5, 39.0)
_REAL_OFFSET_DEG = 1.21


def real_images(path: Path = REAL_GAMMAS, halo_rings: int = HALO_RINGS) -> ImageSet:
    with open_events(path) as source:
        return image_set_from(source.batches(), CLEANING, halo_rings)


def real_gammas(parity: int = 1) -> Columns:
    columns = real_images().columns
    return _with_distance(take_rows(columns, columns["shower_id"] % 2 == parity))


def simulated_gammas(size: float = 1.0, seed: int = 0) -> Columns:
    options = {"energy_tev": (20, 200), "spectral_index": -1, "point_like": True, "offset_deg": _REAL_OFFSET_DEG}
    runs = (
        SimulationSettings(n_events=round(8000 * size), zenith_deg=zenith, seed=seed, **options)
        for zenith in _REAL_ZENITHS_DEG
    )
    return _with_distance(concatenate_rows([simulated(taiga_camera(), CLEANING, run).columns for run in runs]))


def taiga_checks(real: Columns, ours: Columns) -> list[Check]:
    labels = QUANTITIES | {name: label for name, (label, _) in _AGAINST.items()}
    return [
        Check(label, float(f"{quantiles(real[name])[1]:.3g}"), quantiles(ours[name])[1])
        for name, label in labels.items()
    ]


def largest_departures(real: Columns, ours: Columns) -> dict[str, float]:
    """For each panel of the figure, the bin whose median differs most, as a share of the real one."""
    departures = {}
    for name, label in QUANTITIES.items():
        for against, (against_label, _) in _AGAINST.items():
            ratios = profile(ours, name, against)[1] / profile(real, name, against)[1] - 1
            key = f"{label.partition(',')[0]} against {against_label.partition(',')[0].lower()}"
            departures[key] = float(ratios[np.argmax(np.abs(ratios))])
    return departures


def profile(events: Columns, name: str, against: str) -> FloatArray:
    """The 16%, 50% and 84% quantiles in each bin, shape (3, n_bins)."""
    bins = ((events[against] >= low) & (events[against] < high) for low, high in pairwise(_AGAINST[against][1]))
    return np.column_stack([quantiles(events[name][rows]) for rows in bins])


def draw_taiga(real: Columns, ours: Columns, folder: Path | None) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    for row, (against, (against_label, edges)) in zip(figure.subplots(2, 3), _AGAINST.items(), strict=True):
        centres = (edges[1:] + edges[:-1]) / 2
        for axes, (name, label) in zip(row, QUANTITIES.items(), strict=True):
            low, median, high = profile(ours, name, against)
            axes.fill_between(centres, low, high, alpha=0.25)
            axes.plot(centres, median, label="our simulator")
            low, median, high = profile(real, name, against)
            axes.errorbar(centres, median, [median - low, high - median], fmt="ko", label="TAIGA Monte Carlo")
            axes.set(xlabel=against_label, ylabel=label, yscale="log" if name == "hillas_intensity" else "linear")
    figure.axes[0].legend()
    figure.suptitle("Gammas of 20 to 200 TeV: median, and 16% to 84%")
    save(figure, folder, "taiga")


def _with_distance(events: Columns) -> Columns:
    offsets = (events[f"hillas_fov_{axis}"] - events[f"true_fov_{axis}"] for axis in ("lon", "lat"))
    return events | {"source_distance": np.hypot(*offsets)}
