"""Learning curves and performance curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iact_assets.reports.figures import new_figure
from iact_assets.science.arrays import FloatArray

Rows = Sequence[Mapping[str, Any]]
"""Rows of the `evaluation` table, for one model."""

_AGAINST_ENERGY = {
    "energy_error": "68% of |reco / true - 1|",
    "energy_bias": "median of reco / true - 1",
    "angular_error_deg": "68% angular error / deg",
}


def learning_curve_figure(history: Rows) -> Figure:
    figure, (axes,) = new_figure(panel_inches=(5, 3))
    for split in ("train", "validation"):
        axes.plot([row["epoch"] for row in history], [row[f"{split}_loss"] for row in history], ".-", label=split)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.legend()
    return figure


def separation_figure(models: Mapping[str, Rows]) -> Figure | None:
    """ROC and Q curves on test events, by model name. None if no model separates classes."""
    models = {name: rows for name, rows in models.items() if len(_curve(rows, "gamma_efficiency", "gammaness")[0])}
    if not models:
        return None
    figure, (roc, quality) = new_figure(2)
    for name, rows in models.items():
        gammas, hadrons = (_curve(rows, f"{kind}_efficiency", "gammaness")[2] for kind in ("gamma", "background"))
        roc.plot(hadrons[hadrons > 0], gammas[hadrons > 0], ".-", label=name)
        thresholds, _, values, errors = _curve(rows, "q_factor_curve", "gammaness")
        _draw_band(quality, thresholds, values, errors, name)
    roc.set(xscale="log", xlabel="background kept", ylabel="gammas kept", title="ROC")
    quality.set(xlabel="gammaness threshold", ylabel="Q", title="Quality factor")
    roc.legend(fontsize="small")
    return figure


def resolution_figure(models: Mapping[str, Rows]) -> Figure | None:
    """Energy error, energy bias and angular error against true energy, as far as they were measured."""
    measured = {row["metric"] for rows in models.values() for row in rows if row["binned_by"] == "true_energy"}
    shown = [metric for metric in _AGAINST_ENERGY if metric in measured]
    if not shown:
        return None
    figure, panels = new_figure(len(shown))
    for axes, metric in zip(panels, shown, strict=True):
        for name, rows in models.items():
            low, high, values, errors = _curve(rows, metric, "true_energy")
            _draw_band(axes, np.sqrt(low * high), values, errors, name)
        axes.set(xscale="log", xlabel="true energy / TeV", ylabel=_AGAINST_ENERGY[metric])
    panels[0].legend(fontsize="small")
    return figure


def gammaness_figure(histograms: Mapping[str, FloatArray]) -> Figure:
    """Counts in equal bins of gammaness from 0 to 1, by sample name."""
    figure, (axes,) = new_figure(panel_inches=(5, 3))
    for name, counts in histograms.items():
        axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), label=name)
    axes.set(xlabel="gammaness", ylabel="images", yscale="symlog")
    axes.legend()
    return figure


def _curve(rows: Rows, metric: str, binned_by: str) -> FloatArray:
    """Lower edges, upper edges, values and uncertainties, shape (4, n_bins)."""
    points = [
        (row["bin_low"], row["bin_high"], row["value"], row["uncertainty"])
        for row in rows
        if row["metric"] == metric and row["binned_by"] == binned_by
    ]
    return np.array(sorted(points), float).reshape(-1, 4).T


def _draw_band(axes: Axes, x: FloatArray, values: FloatArray, errors: FloatArray, label: str) -> None:
    (line,) = axes.plot(x, values, ".-", label=label)
    axes.fill_between(x, values - errors, values + errors, color=line.get_color(), alpha=0.2, linewidth=0)
