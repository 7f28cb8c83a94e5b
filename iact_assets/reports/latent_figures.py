"""Pictures of a network's latent space."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iact_assets.reports.figures import new_figure
from iact_assets.science.arrays import BoolArray, FloatArray

_COLOURS = {"gamma": "tab:blue", "hadron": "tab:orange", "observed": "tab:green"}
_COMPONENTS_SHOWN = 10
_PARAMETERS_SHOWN = 14
_ALWAYS_SHOWN = ("hillas_intensity", "hillas_length", "hillas_width")


def classes_figure(
    points: FloatArray, sample: np.ndarray, is_misclassified: BoolArray, variance_share: FloatArray
) -> Figure:
    """The first two components of simulated images. `sample` names each row's class."""
    figure, (axes,) = new_figure(panel_inches=(5, 3.8))
    for name in np.unique(sample):
        _scatter(axes, points[sample == name], name, _COLOURS.get(name))
    if is_misclassified.any():
        wrong = points[is_misclassified]
        label = f"misclassified ({is_misclassified.mean():.1%})"
        axes.scatter(wrong[:, 0], wrong[:, 1], s=9, c="black", marker="x", linewidths=0.5, label=label)
    _finish(axes, variance_share, "Simulated test images")
    return figure


def observed_figure(simulated: FloatArray, observed: FloatArray, variance_share: FloatArray, title: str) -> Figure:
    figure, (axes,) = new_figure(panel_inches=(5, 3.8))
    _scatter(axes, simulated, "simulated", _COLOURS["hadron"])
    _scatter(axes, observed, "observed", _COLOURS["observed"])
    _finish(axes, variance_share, title)
    return figure


def correlations_figure(rows: Sequence[Mapping[str, Any]]) -> Figure:
    """From rows of `latent_correlations`: size, length and width, and the parameters that correlate most."""
    values = {(row["parameter"], row["component"]): np.nan_to_num(row["spearman"]) for row in rows}
    shares = {row["component"]: row["explained_variance"] for row in rows if row["component"] <= _COMPONENTS_SHOWN}
    table = {name: [values[name, component] for component in shares] for name, _ in values}
    names = sorted(table, key=lambda name: (name not in _ALWAYS_SHOWN, -np.abs(table[name]).max()))[:_PARAMETERS_SHOWN]
    figure, (axes,) = new_figure(panel_inches=(3.6 + 0.5 * len(shares), 3.8))
    shown = np.array([table[name] for name in names])
    picture = axes.imshow(shown, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(shown):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize="x-small", color=colour)
    axes.set_xticks(range(len(shares)), [f"{component}\n{share:.0%}" for component, share in shares.items()])
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set(xlabel="component, and its share of the variance")
    figure.colorbar(picture, label="rank correlation")
    return figure


def _scatter(axes: Axes, points: FloatArray, label: str, colour: str | None) -> None:
    axes.scatter(points[:, 0], points[:, 1], s=5, color=colour, alpha=0.5, linewidths=0, label=label)


def _finish(axes: Axes, variance_share: FloatArray, title: str) -> None:
    first, second = (f"component {index + 1} ({variance_share[index]:.0%} of the variance)" for index in range(2))
    axes.set(xlabel=first, ylabel=second)
    axes.set_title(title, fontsize="medium")
    axes.figure.legend(fontsize="small", markerscale=2, loc="outside lower center", ncols=4, frameon=False)
