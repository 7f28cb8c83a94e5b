"""What Dagster is told about files: their materializations, and the outcome of their checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from iact_assets.defs.metadata import displayed
from iact_assets.defs.shown_files import problem_files
from iact_assets.pipeline.engine.quality import quality_rows, shelf_qualities
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.images import cleaning_picture
from iact_assets.pipeline.ingest.integrity import repeated_keys
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord

_MOST_FAULTS = 50
CHECKS = [
    dg.AssetCheckSpec("files_accepted", asset="event_files", description="No file of the analysis is refused."),
    dg.AssetCheckSpec("unique_image_keys", asset="hillas_features", description="No image_uid occurs twice."),
    dg.AssetCheckSpec("runs_are_good", asset="run_quality", description="Bad runs stay out of refinement."),
]


def materializations(snapshot: Snapshot, file_ids: list[str]) -> Iterator[dg.AssetMaterialization]:
    """Of files that are in use."""
    for record in filter(None, map(snapshot.ledger.file, file_ids)):
        yield from _materializations(snapshot, record)


def _materializations(snapshot: Snapshot, record: FileRecord) -> Iterator[dg.AssetMaterialization]:
    shelf = snapshot.shelf(record.shelf)
    file, row = shelf.files[record.file_id], shelf.file_row(record)
    row["path"], cameras = str(snapshot.path_of(record)), dict.fromkeys(part.camera for part in file.parts)
    quality = [run for camera in cameras for run in quality_rows(snapshot, camera, record.shelf)]
    pictures = {
        f"{part.camera}: before and after cleaning": picture
        for part in file.parts
        if (picture := cleaning_picture(snapshot, file, part))
    }
    cleanings = {f"{part.camera}: settings": part.cleaning or "as in the file" for part in file.parts}
    metadata = {
        "event_files": {name: row[name] for name in ("path", "format", "cameras", "n_read", "n_thrown", "notes")},
        "cleaned_events": pictures | shelf.counts_of(record.file_id) | cleanings,
        "hillas_features": {"dagster/partition_row_count": row["n_kept"], "duplicates": row["n_dropped_duplicate"]},
        "run_quality": {
            f"{run['camera']}: {name}": value
            for run in quality
            if run["file_id"] == record.file_id
            for name, value in run.items()
            if name not in ("file_id", "camera")
        }
        or {"judged": "no: it is not an observed run"},
    }
    version = {"dagster/data_version": fingerprint([part.content for part in file.parts])}
    for name, values in metadata.items():
        known = {label: value for label, value in values.items() if value is not None}
        yield dg.AssetMaterialization(name, partition=record.file_id, metadata=displayed(known), tags=version)


def check_evaluations(snapshot: Snapshot, file_ids: list[str]) -> Iterator[dg.AssetCheckEvaluation]:
    """Repeated keys are looked for in the runs of those files; the other checks cover the analysis."""
    judged = (quality for camera in snapshot.met_cameras for quality in shelf_qualities(snapshot, camera).values())
    findings = [quality.faults for quality in judged if quality.faults.n_runs]
    examples = [finding.example for finding in findings[-_MOST_FAULTS:]]
    bad_runs = {"bad runs": sum(finding.n_runs for finding in findings), "among them": examples} if findings else {}
    repeated = repeated_keys(snapshot.layout, filter(None, map(snapshot.ledger.file, file_ids)))
    found: tuple[dict[str, Any], ...] = (problem_files(snapshot), repeated, bad_runs)
    for spec, faults in zip(CHECKS, found, strict=True):
        latest = dict(list(faults.items())[-_MOST_FAULTS:])
        yield dg.AssetCheckEvaluation(
            asset_key=spec.asset_key,
            check_name=spec.name,
            passed=not faults,
            severity=dg.AssetCheckSeverity.ERROR if faults is repeated else dg.AssetCheckSeverity.WARN,
            metadata={"faults": dg.MetadataValue.json(latest)} if faults else {},
        )
