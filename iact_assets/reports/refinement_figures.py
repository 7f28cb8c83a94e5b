"""The confidence of pseudo-labels, and the gate's checks."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from iact_assets.reports.figures import new_figure
from iact_assets.science.arrays import BoolArray, FloatArray


def confidence_figure(confidence: FloatArray, is_gamma: BoolArray) -> Figure:
    figure, (axes,) = new_figure(panel_inches=(5, 3))
    edges = np.linspace(confidence.min(initial=0.9), 1, 21)
    for name, own in (("hadron", ~is_gamma), ("gamma", is_gamma)):
        axes.stairs(np.histogram(confidence[own], edges)[0], edges, label=f"labelled {name}: {own.sum():,}")
    axes.set(xlabel="confidence", ylabel="observed images", yscale="symlog")
    axes.legend(loc="upper left")
    return figure


def gate_figure(checks: Sequence[tuple[str, float, float, float, bool]]) -> Figure:
    """Each check is a name, the champion's and the challenger's value, their difference's error, and the verdict."""
    figure, (axes,) = new_figure(panel_inches=(6.5, 1 + 0.25 * len(checks)))
    for place, (_, champion, challenger, error, is_passed) in enumerate(checks):
        percent = 100 / max(champion, 1e-9)
        marker, colour = ("o", "tab:blue") if is_passed else ("X", "tab:red")
        axes.errorbar((challenger - champion) * percent, -place, xerr=error * percent, fmt=marker, color=colour)
    axes.axvline(0, color="grey", linewidth=1)
    axes.set_yticks(-np.arange(len(checks)), [f"{check[0]}{'' if check[4] else ' (failed)'}" for check in checks])
    axes.set(xlabel="change from the champion / %")
    return figure
