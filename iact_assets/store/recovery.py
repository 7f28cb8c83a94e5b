"""Rebuilding a lost ledger from the objects and the journal."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from iact_assets.store import journal
from iact_assets.store.layout import Layout
from iact_assets.store.objects import SUMMARY, inventory_of, set_aside
from iact_assets.store.opening import install_ledger, make_folders, mark_format
from iact_assets.store.records import TYPES, Decision, FileRecord, Ingested, Record, Result, Scope, StoredResult

_FOUND_BY_NAME = (
    *("cnn_checkpoint", "hillas_baseline", "evaluation", "champion"),
    *("pseudo_labels", "refined_checkpoint", "refined_evaluation", "refined_champion"),
)


def rebuild_ledger(layout: Layout) -> None:
    """Files, models, decisions and pseudo-labels come back. The next run finds the other results by their names.

    Without a journal, the users' own decisions are lost, and the gate's are taken from its results.
    """
    make_folders(layout)
    with layout.lock("format"):
        records = [
            found for (kind, _), values in journal.replay(layout).items() for found in _whole(layout, kind, values)
        ]
        strays = stray_results(layout, {record.object for record in records if isinstance(record, Result)})
        if any(isinstance(record, Decision) for record in records):
            strays = list(filter(describes_a_model, strays))
        else:
            records += _decisions_of(strays)
        if layout.ledger_file.exists():
            set_aside(layout, layout.ledger_file)
        install_ledger(layout, [*strays, *records])
        mark_format(layout)


def stray_results(layout: Layout, recorded: set[str]) -> list[StoredResult]:
    """Models and their history that are in the store but not in the ledger, oldest first, as replaced results."""
    found = [
        (datetime.fromtimestamp((folder / SUMMARY).stat().st_mtime, UTC), step, folder, summary)
        for step in _FOUND_BY_NAME
        for folder in layout.objects.glob(f"{step}-*")
        if folder.name not in recorded and (summary := _summary_of(folder))
    ]
    models = {model["model_id"]: model for *_, summary in found for model in summary.get("models", ())}
    results: list[StoredResult] = []
    for time, step, folder, summary in sorted(found, key=lambda item: item[:3]):
        if step == "champion" and not summary.get("decision"):
            continue
        names = (summary.get("model_id"), summary.get("round", {}).get("parent_id"), summary["shown"].get("champion"))
        about = [*summary.get("models", ()), *(models[name] for name in names if name in models)]
        if about:
            cut, scope, files = about[0]["intensity_cut"], Scope(about[0]["camera"]), inventory_of(folder)
            at = time.isoformat(timespec="milliseconds")
            result = Result(step, cut, scope, folder.name, folder.name, summary, files, at)
            results.append(replace(result, is_history=True, superseded=True))
    return results


def describes_a_model(result: StoredResult) -> bool:
    """Other strays are from work that was interrupted before it was recorded."""
    return bool(result.summary.get("models")) or "evaluation.parquet" in result.files


def _decisions_of(results: list[StoredResult]) -> list[Decision]:
    decided = [(result.summary["decision"], result.finished_at) for result in results if result.summary.get("decision")]
    return [Decision(**values | {"decided_at": at, "number": number}) for number, (values, at) in enumerate(decided)]


def _whole(layout: Layout, kind: str, values: dict[str, Any]) -> Iterator[Record]:
    """A journal entry with what its object holds. A file whose object is lost is read again."""
    record = msgspec.convert(values, TYPES[kind])
    if not values.get("object"):
        yield record
    elif summary := _summary_of(folder := layout.objects / values["object"]):
        if isinstance(record, FileRecord):
            file = msgspec.convert({"size": (record.stamp or [0])[0]} | summary, Ingested)
            yield replace(record, ingested=replace(file, object=folder.name, files=inventory_of(folder)))
        else:
            yield replace(record, summary=summary, files=inventory_of(folder))
    elif isinstance(record, FileRecord):
        yield record


def _summary_of(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
        return summary
    return None
