"""Making the SQL views show what the ledger holds."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.quality import run_quality
from iact_assets.pipeline.engine.snapshot import PROCESSING_VERSION, Snapshot
from iact_assets.pipeline.ingest.files import status_of
from iact_assets.store.catalog import Contents, current_catalog, publish_catalog, read_manifest
from iact_assets.store.layout import Layout
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord
from iact_assets.store.views import VIEWS


def publish(layout: Layout) -> Snapshot:
    """Rebuilds the catalog unless it is up to date. Returns what it shows."""
    with layout.lock("catalog"):
        snapshot = Snapshot.take(layout)
        settings = snapshot.settings
        state = fingerprint(snapshot.ledger.revision, settings.cleaning, settings.cuts, PROCESSING_VERSION, VIEWS)
        catalog = current_catalog(layout)
        if catalog is None or read_manifest(catalog)["state"] != state:
            publish_catalog(layout, state, _contents(snapshot))
    return snapshot


def catalog_of(layout: Layout) -> Path:
    """The current catalog's folder. It is built if the analysis is new or has moved."""
    while (catalog := current_catalog(layout)) is None:
        publish(layout)
    return catalog


def file_row(snapshot: Snapshot, record: FileRecord) -> dict[str, Any]:
    status, error = status_of(snapshot, record)
    row = {"file_id": record.file_id, "path": str(snapshot.path_of(record)), "status": status, "error": error}
    if (file := snapshot.files.get(record.file_id)) is None:
        return row
    lengths = sorted({(part.camera, part.effective_focal_length_m) for part in file.parts})
    return row | {
        "format": file.info["format"],
        "cameras": [camera for camera, _ in lengths],
        "effective_focal_lengths": [length for _, length in lengths],
        "from_our_simulator": file.info["from_our_simulator"],
        "n_thrown": sum(production["n_thrown"] for production in file.info["productions"]) or None,
        **snapshot.counts_of(record.file_id),
        "n_interpolated": file.info["n_interpolated"],
        "notes": " ".join(file.info["notes"]) or None,
    }


def model_rows(snapshot: Snapshot) -> list[dict[str, Any]]:
    registry = snapshot.registry
    current = (result for result in snapshot.ledger.results if not result.superseded)
    latest = {model["model_id"] for result in current for model in result.summary.get("models", ())}
    rows = []
    for model in registry.models.values():
        title = registry.title(model.camera, model.intensity_cut)
        is_champion = title.holders[-1:] == [model.model_id] and model.intensity_cut in snapshot.settings.cuts
        rows.append(
            vars(model)
            | {
                "is_champion": is_champion,
                "is_pinned": is_champion and title.is_pinned,
                "is_latest": model.model_id in latest,
                "settings": json.dumps(model.settings),
                "cleaning": json.dumps(model.cleaning),
                "created_at": datetime.fromisoformat(model.created_at),
                "path": str(snapshot.folder_of(model)),
            }
        )
    return rows


def _contents(snapshot: Snapshot) -> Contents:
    in_use = {None, *(found.key for found in snapshot.parts if found.n_images)}
    cuts = {None, *snapshot.settings.cuts}
    # `models` lists the models of a removed cut too, so their evaluation stays.
    results = [
        result
        for result in snapshot.ledger.results
        if result.part in in_use and (result.cut in cuts or "evaluation.parquet" in result.files)
    ]
    decisions = [
        asdict(decision) | {"intensity_cut": decision.cut, "decided_at": datetime.fromisoformat(decision.decided_at)}
        for decision in snapshot.ledger.decisions
    ]
    rows = {
        "files": [file_row(snapshot, record) for record in snapshot.ledger.files.values()],
        "run_quality": run_quality(snapshot),
        "models": model_rows(snapshot),
        "promotions": decisions,
    }
    return Contents(snapshot.files, snapshot.duplicates[0], results, rows)
