"""The summaries that several commands print."""

from collections import Counter
from collections.abc import Sequence

from iact_assets.cli.console import print_table
from iact_assets.pipeline.engine.publishing import catalog_of, model_rows
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.files import status_of
from iact_assets.pipeline.report.notes import notes
from iact_assets.science.outcomes import Outcome

_HEADLINES = {
    "auc": ("AUC", "{:.4f}"),
    "background_kept_at_70": ("hadrons at 70%", "{:.2%}"),
    "q_factor": ("Q", "{:.2f}"),
    "energy_error": ("energy error", "{:.1%}"),
    "angular_error_deg": ("angle/deg", "{:.3f}"),
}


def print_file_totals(snapshot: Snapshot) -> None:
    statuses = Counter(status_of(snapshot, record)[0] for record in snapshot.ledger.files.values())
    print("Files: " + (", ".join(f"{count:,} {status}" for status, count in statuses.items()) or "none"))
    totals = Counter[str]()
    for file_id in snapshot.files:
        totals.update(snapshot.counts_of(file_id))
    dropped = [
        f"{totals[outcome.count_column]:,} {outcome.name.lower().replace('_', ' ')}"
        for outcome in Outcome
        if outcome != Outcome.KEPT and totals[outcome.count_column]
    ]
    if snapshot.files:
        print(f"Images: {totals['n_read']:,} read, {totals['n_kept']:,} kept; dropped: {', '.join(dropped) or 'none'}")


def print_results(snapshot: Snapshot) -> None:
    """The champions and the newest model of each kind."""
    current = [
        row
        for row in model_rows(snapshot)
        if (row["is_champion"] or row["is_latest"]) and row["intensity_cut"] in snapshot.settings.cuts
    ]
    if current:
        print()
        print_scores(
            snapshot, [row["model_id"] for row in sorted(current, key=lambda r: (r["camera"], r["intensity_cut"]))]
        )


def print_scores(snapshot: Snapshot, model_ids: Sequence[str], with_errors: bool = False) -> None:
    from iact_assets.store.query import run_query

    query = "SELECT model_id, metric, value, uncertainty FROM evaluation WHERE split = 'test' AND binned_by IS NULL"
    with run_query(catalog_of(snapshot.layout), query) as answer:
        figures = {(model_id, metric): (value, error) for model_id, metric, value, error in answer.fetchall()}
    metrics = [metric for metric in _HEADLINES if any((model_id, metric) in figures for model_id in model_ids)]

    def cell(model_id: str, metric: str) -> str:
        found = [number for number in figures.get((model_id, metric), ()) if number is not None]
        return " +- ".join(_HEADLINES[metric][1].format(number) for number in found[: 1 + with_errors])

    models = {row["model_id"]: row for row in model_rows(snapshot)}
    rows = []
    for model_id in model_ids:
        role = "pinned" if models[model_id]["is_pinned"] else "champion" if models[model_id]["is_champion"] else ""
        rows.append([model_id, role, *(cell(model_id, metric) for metric in metrics)])
    print_table(["model (camera-cut-kind)", "", *(_HEADLINES[metric][0] for metric in metrics)], rows)
    is_ours = any(models[model_id]["from_our_simulator"] for model_id in model_ids)
    print(f"On test events{', from our own simulator' * is_ours}. Errors are 68% quantiles.")


def print_notes(snapshot: Snapshot) -> None:
    if found := notes(snapshot):
        print("\n" + "\n".join(found))
