"""The per-file assets, and the job that reads whole deliveries. One pass over a file makes all four assets."""

from collections.abc import Iterator

import dagster as dg

from iact_assets.defs.file_events import CHECKS, check_evaluations, materializations
from iact_assets.defs.forcing import ForceConfig, force_if_asked
from iact_assets.defs.metadata import schema_metadata
from iact_assets.defs.partitions import input_files, sync_partitions
from iact_assets.defs.resources import Home
from iact_assets.defs.run_history import is_in_backfill
from iact_assets.defs.shown_files import SHOWN_OF_A_DELIVERY, problem_files
from iact_assets.pipeline.engine.shelves import READING_VERSION
from iact_assets.pipeline.engine.snapshot import READING, Snapshot
from iact_assets.pipeline.ingest.reading import ingest_files
from iact_assets.store.records import FileRecord

SHOW_PROBLEM = "show_problem_file"
_FILES_FOR_EACH_LINE = 1000
_ASSETS = {
    "event_files": ("files", None, "Input files, recognised by content and read in bounded batches."),
    "cleaned_events": ("cleaned_events", "event_files", "The pixels that survive cleaning, and those around them."),
    "hillas_features": ("hillas_features", "cleaned_events", "ctapipe's image parameters for each surviving image."),
    "run_quality": ("run_quality", "hillas_features", "Rate, noise, dead pixels and image shapes of observed runs."),
}


@dg.op(out={}, description="Reads every file that waits. The latest of them become partitions.")
def ingest_waiting_files(context: dg.OpExecutionContext, config: ForceConfig, home: Home) -> Iterator:
    force_if_asked(config, home, READING)
    snapshot, attempted = _ingest(context, home, None)
    in_use, problems = _sorted_out(snapshot, attempted)
    shown = in_use[-SHOWN_OF_A_DELIVERY:]
    sync_partitions(context.instance, snapshot, shown)
    yield from materializations(snapshot, shown)
    yield from check_evaluations(snapshot, in_use)
    if problems:
        raise _failure(problems)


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
            code_version=str(READING_VERSION),
        )
        for name, (view, upstream, description) in _ASSETS.items()
    ],
    check_specs=CHECKS,
    backfill_policy=dg.BackfillPolicy.single_run(),
)
def per_file_assets(
    context: dg.AssetExecutionContext, config: ForceConfig, home: Home
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    force_if_asked(config, home, READING)
    asked = list(context.partition_keys)
    only_shows = context.run.job_name == SHOW_PROBLEM
    snapshot = home.snapshot() if only_shows else _ingest(context.op_execution_context, home, asked)[0]
    in_use, problems = _sorted_out(snapshot, asked)
    if len(in_use) == len(asked) and len(context.job_def.nodes) > 1:
        # Dagster skips the rest of the run unless these are yielded. Each file's own event follows.
        yield from (dg.MaterializeResult(asset_key=name) for name in _ASSETS)
    for event in materializations(snapshot, in_use):
        context.log_event(event)
    if is_in_backfill(context.run):
        # Dagster would fail all that follows these partitions. The sensor marks them as failed afterwards.
        for file_id in set(asked) - set(in_use):
            why = {"computed": f"nothing: {problems.get(file_id, 'the file is not in use')}"}
            for name in _ASSETS:
                context.log_event(dg.AssetMaterialization(name, partition=file_id, metadata=why))
    elif problems:
        for file_id, problem in problems.items():
            context.log_event(dg.AssetObservation("event_files", partition=file_id, metadata={"problem": problem}))
    for found in check_evaluations(snapshot, in_use):
        yield dg.AssetCheckResult(
            asset_key=found.asset_key,
            check_name=found.check_name,
            passed=found.passed,
            severity=found.severity,
            metadata=found.metadata,
        )
    if problems and not is_in_backfill(context.run):
        raise _failure(problems)


def problems_not_shown(instance: dg.DagsterInstance, snapshot: Snapshot) -> list[str]:
    """The file_ids that need a run of SHOW_PROBLEM: only a failed run of its own marks one partition as failed."""
    if not (file_ids := list(problem_files(snapshot))):
        return []
    statuses = instance.get_status_by_partition(dg.AssetKey("event_files"), file_ids, input_files) or {}
    return [key for key in file_ids if getattr(statuses.get(key), "name", None) not in ("FAILED", "IN_PROGRESS")]


def _ingest(context: dg.OpExecutionContext, home: Home, file_ids: list[str] | None) -> tuple[Snapshot, list[str]]:
    """Also gives the file_ids that it tried. Each line that it logs costs Dagster as much as a small file costs us."""
    attempted: list[str] = []

    def report(record: FileRecord) -> None:
        attempted.append(record.file_id)
        if len(attempted) <= SHOWN_OF_A_DELIVERY:
            context.log.info(f"{record.path}: {record.refusal or record.failure or 'read'}")
        elif len(attempted) % _FILES_FOR_EACH_LINE == 0:
            context.log.info(f"{len(attempted):,} files")

    return ingest_files(home.layout, file_ids, report, unattended="dagster/sensor_name" in context.run.tags), attempted


def _sorted_out(snapshot: Snapshot, file_ids: list[str]) -> tuple[list[str], dict[str, str]]:
    """Those in use, and what is wrong with the others."""
    in_use, problems = [], {}
    for record in filter(None, map(snapshot.ledger.file, dict.fromkeys(file_ids))):
        status, error = snapshot.usability.status_of(record)
        if status == "ok":
            in_use.append(record.file_id)
        elif error:
            problems[record.file_id] = f"{snapshot.path_of(record)}: {error}"
    return in_use, problems


def _failure(problems: dict[str, str]) -> dg.Failure:
    lines = list(problems.values())[:SHOWN_OF_A_DELIVERY]
    if n_more := len(problems) - len(lines):
        lines.append(f"{n_more:,} more files could not be read; the `files` view gives each cause")
    return dg.Failure("\n".join(lines), allow_retries=False)
