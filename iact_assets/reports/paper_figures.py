"""The papers' figures, from rows of the `reproductions` view."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iact_assets.reports.figures import new_figure
from iact_assets.reports.latent_figures import classes_figure
from iact_assets.reports.paper_tables import Row
from iact_assets.science.arrays import FloatArray

_PANEL_INCHES = (4.6, 3.4)


def paper_figures(rows: Sequence[Row], points: Mapping[str, FloatArray]) -> dict[str, Figure]:
    """By file name, as far as their experiments were run."""
    figures = {"learning_curves": _learning_figure(rows)}
    if _select(rows, experiment="separation"):
        figures["quality"] = _quality_figure(rows)
    if _select(rows, experiment="energy"):
        figures |= {"energy_fits": _fits_figure(rows, points), "energy_errors": _errors_figure(rows, list(points))}
    if "latent" in points:
        is_gamma, is_wrong = points["latent"][:, 2:].T > 0
        shares = np.array([row["value"] for row in _select(rows, metric="explained_variance")])
        figures["latent_classes"] = classes_figure(
            points["latent"], np.where(is_gamma, "gamma", "hadron"), is_wrong, shares
        )
    return figures


def _select(rows: Sequence[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


def _values(rows: Sequence[Row], *names: str) -> FloatArray:
    return np.array([[row[name] for name in names] for row in rows], float).reshape(-1, len(names)).T


def _distinct(rows: Sequence[Row], name: str) -> list[str]:
    return list(dict.fromkeys(row[name] for row in rows))


def _draw_curves(axes: Axes, rows: Sequence[Row]) -> None:
    for model in _distinct(rows, "model"):
        x, values, errors = _values(_select(rows, model=model), "bin_low", "value", "uncertainty")
        (line,) = axes.plot(x, values, label=model)
        axes.fill_between(x, values - errors, values + errors, color=line.get_color(), alpha=0.15, linewidth=0)


def _learning_figure(rows: Sequence[Row]) -> Figure:
    losses = _select(rows, metric="validation_loss")
    experiments = _distinct(losses, "experiment")
    figure, panels = new_figure(len(experiments))
    for axes, experiment in zip(panels, experiments, strict=True):
        _draw_curves(axes, _select(losses, experiment=experiment))
        axes.set(xlabel="epoch", ylabel="validation loss", title=experiment)
        axes.legend(fontsize="x-small")
    return figure


def _quality_figure(rows: Sequence[Row]) -> Figure:
    figure, (by_threshold, by_size) = new_figure(2, panel_inches=_PANEL_INCHES)
    _draw_curves(by_threshold, _select(rows, metric="q_factor", binned_by="gammaness"))
    overall = _select(rows, experiment="separation", metric="q_factor", binned_by=None)
    for row, style in zip((row for row in overall if row["model"].startswith("Hillas")), (":", "--"), strict=False):
        by_threshold.axhline(row["value"], color="black", linestyle=style, label=row["model"])
    by_threshold.set(xlabel="threshold on the network's output", ylabel="Q")
    by_threshold.legend(fontsize="x-small")
    reference = _select(rows, experiment="separation")[0]["model"]
    sized = _select(rows, experiment="separation", model=reference) + _select(rows, experiment="sample size")
    (n_train,) = _values(_select(sized, metric="n_train"), "value")
    auc, errors = _values(_select(sized, metric="auc"), "value", "uncertainty")
    by_size.errorbar(n_train[: len(auc)], auc, errors, fmt="o-", capsize=3)
    by_size.set(xscale="log", xlabel=f"training images ({reference})", ylabel="AUC")
    return figure


def _fits_figure(rows: Sequence[Row], points: Mapping[str, FloatArray]) -> Figure:
    figure, panels = new_figure(len(points))
    for axes, (model, pairs) in zip(panels, points.items(), strict=True):
        span = np.array([0, pairs[:, 0].max(initial=1)])
        axes.scatter(pairs[:, 0], pairs[:, 1], s=3, alpha=0.4, linewidths=0)
        axes.plot(span, span, color="grey", linewidth=1)
        fit = [row["value"] for row in _select(rows, model=model) if row["metric"].startswith("fit_")]
        if fit:
            axes.plot(span, np.polyval(fit, span), color="tab:red", label="{:.2f} E {:+.1f} TeV".format(*fit))
            axes.legend(fontsize="small", loc="upper left")
        axes.set(xlabel="true energy / TeV", ylabel="estimate / TeV", title=model, ylim=1.5 * span)
    return figure


def _errors_figure(rows: Sequence[Row], models: list[str]) -> Figure:
    figure, (spread, by_distance) = new_figure(2, panel_inches=_PANEL_INCHES)
    for model in models:
        low, high, counts = _values(_select(rows, model=model, metric="n_images"), "bin_low", "bin_high", "value")
        spread.stairs(counts, np.append(low, high[-1]), label=model)
        binned = _select(rows, model=model, metric="energy_error", binned_by="hillas_r")
        low, high, values, errors = _values(binned, "bin_low", "bin_high", "value", "uncertainty")
        narrow = high - low < 1
        by_distance.errorbar((low + high)[narrow] / 2, values[narrow], errors[narrow], fmt=".-", capsize=2)
    spread.set(xlabel="estimate / true energy - 1", ylabel="test gammas")
    spread.legend(fontsize="small")
    by_distance.set(xlabel="image's distance from the camera centre / deg", ylabel="68% of |estimate / true - 1|")
    return figure
