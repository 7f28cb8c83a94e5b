"""Rows of the `reproductions` view, laid out as the papers' tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Row = Mapping[str, Any]
_MAX_LINES = 10


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


class _Column(NamedTuple):
    heading: str
    metric: str
    digits: int = 3
    split: str | None = "test"
    place: tuple[str | float | None, ...] = (None, None, None)


_N_TRAIN, _EPOCHS = _Column("images", "n_train", 0, None), _Column("epochs", "epochs", 0, None)
_AUC, _Q = _Column("AUC", "auc"), _Column("Q", "q_factor", 2)
_AT_70, _HADRONS = _Column("hadrons at 70%", "background_kept_at_70"), _Column("hadrons kept", "background_efficiency")
_SEPARATION = (
    _N_TRAIN,
    _EPOCHS,
    _Column("validation accuracy", "accuracy", split="validation"),
    _AUC,
    _Column("threshold", "threshold", 2, None),
    _Column("gammas kept", "gamma_efficiency"),
    _HADRONS,
    _Q,
)
_ENERGY = (
    _Column("RMSE/TeV", "energy_rmse_tev", 2),
    _Column("68% error", "energy_error"),
    _Column("within 1 deg", "energy_error", place=("hillas_r", 0, 1)),
    _Column("beyond 1 deg", "energy_error", place=("hillas_r", 1, math.inf)),
    _Column("bias", "energy_bias"),
    _Column("slope", "fit_slope", 2),
    _Column("intercept/TeV", "fit_intercept_tev", 1),
)
_AS_PUBLISHED = tuple(_Column(name, name.lower()) for name in ("accuracy", "recall", "precision", "F1"))
_BEYOND = (_N_TRAIN, _EPOCHS, _Column("alpha", "alpha", 2, None), _HADRONS, _Q, _AUC, _AT_70)
_LATENT = (
    _Column("variance", "explained_variance", 2),
    *(_Column(name, f"correlation_hillas_{name}", 2) for name in ("length", "width", "intensity", "r", "skewness")),
)
_ALPHA = (
    _Column("labelled", "labelled_share", split=None),
    _Column("labels right", "label_accuracy", split=None),
    _Column("validation F1", "f1", split="validation"),
    _Column("gamma labels right at 1 in 1000", "purity_at_1_in_1000", split=None),
)
_LAYOUTS = {
    "taiga": (
        ("Gamma/hadron separation", "separation", _SEPARATION),
        ("Fewer training images (cleaned, rotations)", "sample size", _SEPARATION),
        ("Differences from the reference (cleaned, rotations)", "differences", (_AUC, _AT_70, _Q)),
        ("Energy of gammas", "energy", _ENERGY),
    ),
    "cta": (
        ("Validation experiment, above 1000 p.e.", "validation", _AS_PUBLISHED),
        ("Validation experiment, further measures", "validation", _BEYOND),
        ("Application experiment, above 300 p.e.", "application", _AS_PUBLISHED),
        ("Application experiment, further measures", "application", _BEYOND),
        ("Latent space, rank correlations", "latent space", _LATENT),
    ),
}


def paper_tables(paper: str, rows: Sequence[Row]) -> list[Table]:
    """Those that have a figure. The paper's own stand in brackets."""
    tables = []
    for title, experiment, columns in _LAYOUTS[paper]:
        own = [row for row in rows if row["experiment"] == experiment]
        models = dict.fromkeys(row["model"] for row in sorted(own, key=lambda row: row["split"] != "test"))
        lines = {name: [row for row in own if row["model"] == name] for name in list(models)[:_MAX_LINES]}
        tables.append(_table(title, lines, columns))
    searches: dict[str, list[Row]] = {}
    for row in rows:
        if row["binned_by"] == "alpha":
            unbinned = {**row, "binned_by": None, "bin_low": None}
            searches.setdefault(f"{row['experiment']}, alpha {row['bin_low']:g}", []).append(unbinned)
    return [table for table in (*tables, _table("Search for alpha", searches, _ALPHA)) if table.rows]


def markdown(table: Table) -> str:
    lines = (table.header, ["---"] * len(table.header), *table.rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _table(title: str, lines: Mapping[str, Sequence[Row]], columns: Sequence[_Column]) -> Table:
    cells = [[label, *(_cell(rows, column, " - " in label) for column in columns)] for label, rows in lines.items()]
    return Table(title, ["", *(column.heading for column in columns)], [line for line in cells if any(line[1:])])


def _cell(rows: Sequence[Row], column: _Column, is_difference: bool) -> str:
    for row in rows:
        place = (row["binned_by"], row["bin_low"], row["bin_high"])
        if (row["metric"], row["split"], place) == (column.metric, column.split, column.place):
            text = f"{row['value']:{'+' * is_difference}.{column.digits}f}"
            text += "" if row["uncertainty"] is None else f" +- {row['uncertainty']:.{column.digits}f}"
            return text + ("" if row["paper_value"] is None else f" [{row['paper_value']:.2f}]")
    return ""
