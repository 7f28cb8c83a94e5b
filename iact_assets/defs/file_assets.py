"""The per-file assets. One pass over a file makes all four, so they are one step."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from iact_assets.defs.metadata import displayed, schema_metadata
from iact_assets.defs.partitions import input_files
from iact_assets.defs.resources import Home
from iact_assets.pipeline.engine.publishing import file_row
from iact_assets.pipeline.engine.quality import run_quality
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.files import status_of
from iact_assets.pipeline.ingest.integrity import repeated_keys
from iact_assets.pipeline.ingest.reading import ingest_files
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord

_ASSETS = {
    "event_files": ("files", None, "Input files, recognised by content and read in bounded batches."),
    "cleaned_events": ("cleaned_events", "event_files", "The pixels that survive cleaning, and those around them."),
    "hillas_features": ("hillas_features", "cleaned_events", "ctapipe's image parameters for each surviving image."),
    "run_quality": ("run_quality", "hillas_features", "Rate, noise, dead pixels and image shapes of observed runs."),
}
_CHECKS = [
    dg.AssetCheckSpec("files_accepted", asset="event_files", description="No file of the analysis is refused."),
    dg.AssetCheckSpec("unique_image_keys", asset="hillas_features", description="No image_uid occurs twice."),
    dg.AssetCheckSpec("runs_are_good", asset="run_quality", description="Bad runs stay out of refinement."),
]


@dg.multi_asset(
    name="ingest",
    specs=[
        dg.AssetSpec(
            name,
            deps=[upstream] if upstream else [],
            description=description,
            group_name="files",
            kinds={"duckdb"},
            metadata=schema_metadata(view),
            partitions_def=input_files,
            skippable=True,
        )
        for name, (view, upstream, description) in _ASSETS.items()
    ],
    check_specs=_CHECKS,
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def per_file_assets(context: dg.AssetExecutionContext, home: Home) -> Iterator[dg.AssetCheckResult]:
    asked, attempted = list(context.partition_keys), []

    def report(record: FileRecord) -> None:
        attempted.append(record.file_id)
        context.log.info(f"{record.path}: {record.refusal or record.failure or 'read'}")

    snapshot = ingest_files(home.layout, asked, report, unattended="dagster/sensor_name" in context.run.tags)
    # A range of partitions also spans files that were up to date. They are shown again only if nothing was read.
    concerned = [snapshot.ledger.files[file_id] for file_id in attempted or asked if file_id in snapshot.ledger.files]
    quality = run_quality(snapshot)
    problems = []
    for record in concerned:
        status, error = status_of(snapshot, record)
        if status == "ok":
            for event in _materializations(snapshot, record, quality):
                context.log_event(event)
        elif error:
            problems.append(f"{snapshot.path_of(record)}: {error}")
            context.log_event(dg.AssetObservation("event_files", partition=record.file_id, metadata={status: error}))
    yield from _check_results(snapshot, [record.file_id for record in concerned], quality)
    if problems:
        raise dg.Failure("\n".join(problems), allow_retries=False)


def _materializations(
    snapshot: Snapshot, record: FileRecord, quality: list[dict[str, Any]]
) -> Iterator[dg.AssetMaterialization]:
    file, row = snapshot.files[record.file_id], file_row(snapshot, record)
    pictures = {
        f"{part.camera}: before and after cleaning": picture.read_bytes()
        for part in file.parts
        if (picture := snapshot.folder_of(file) / f"cleaning_{part.number}.png").exists()
    }
    cleanings = {f"{part.camera}: settings": part.cleaning or "as in the file" for part in file.parts}
    metadata = {
        "event_files": {name: row[name] for name in ("path", "format", "cameras", "n_read", "n_thrown", "notes")},
        "cleaned_events": pictures | snapshot.counts_of(record.file_id) | cleanings,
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


def _check_results(
    snapshot: Snapshot, file_ids: list[str], quality: list[dict[str, Any]]
) -> Iterator[dg.AssetCheckResult]:
    files = snapshot.ledger.files
    refused = {record.path: record.refusal for record in files.values() if status_of(snapshot, record)[0] == "refused"}
    bad_runs = {files[run["file_id"]].path: run["faults"] for run in quality if not run["is_good"]}
    repeated = repeated_keys(snapshot, file_ids)
    found: tuple[dict[str, Any], ...] = (refused, repeated, bad_runs)
    for spec, faults in zip(_CHECKS, found, strict=True):
        yield dg.AssetCheckResult(
            asset_key=spec.asset_key,
            check_name=spec.name,
            passed=not faults,
            severity=dg.AssetCheckSeverity.ERROR if faults is repeated else dg.AssetCheckSeverity.WARN,
            metadata={"faults": dg.MetadataValue.json(faults)} if faults else {},
        )
