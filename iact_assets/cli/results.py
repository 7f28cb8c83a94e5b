"""The summaries that several commands print."""

from collections.abc import Sequence

from iact_assets.cli.console import print_table
from iact_assets.pipeline.engine.publishing import catalog_of, model_rows
from iact_assets.pipeline.engine.shelf_index import summed
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.report.notes import notes
from iact_assets.reports.headlines import HEADLINE_QUERY, HEADLINES
from iact_assets.science.outcomes import Outcome


def print_file_totals(snapshot: Snapshot) -> None:
    statuses, totals = summed(i.statuses for i in snapshot.indexes), summed(i.counts for i in snapshot.indexes)
    print("Files: " + (", ".join(f"{count:,} {status}" for status, count in statuses.items()) or "none"))
    dropped = [
        f"{totals[outcome.count_column]:,} {outcome.name.lower().replace('_', ' ')}"
        for outcome in Outcome
        if outcome != Outcome.KEPT and totals[outcome.count_column]
    ]
    if snapshot.has_files:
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

    with run_query(catalog_of(snapshot.layout), HEADLINE_QUERY) as answer:
        figures = {(model_id, metric): (value, error) for model_id, metric, value, error in answer.fetchall()}
    metrics = [metric for metric in HEADLINES if any((model_id, metric) in figures for model_id in model_ids)]

    def cell(model_id: str, metric: str) -> str:
        found = [number for number in figures.get((model_id, metric), ()) if number is not None]
        return " +- ".join(HEADLINES[metric].form.format(number) for number in found[: 1 + with_errors])

    models = {row["model_id"]: row for row in model_rows(snapshot)}
    rows = []
    for model_id in model_ids:
        role = "pinned" if models[model_id]["is_pinned"] else "champion" if models[model_id]["is_champion"] else ""
        rows.append([model_id, role, *(cell(model_id, metric) for metric in metrics)])
    print_table(["model (camera-cut-kind)", "", *(HEADLINES[metric].short for metric in metrics)], rows)
    is_ours = any(models[model_id]["from_our_simulator"] for model_id in model_ids)
    print(f"On test events{', from our own simulator' * is_ours}. Errors are 68% quantiles.")


def print_notes(snapshot: Snapshot) -> None:
    if found := notes(snapshot):
        print("\n" + "\n".join(found))
