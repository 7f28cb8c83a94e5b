"""Sensors and the nightly schedule. They look at the ledger and at file sizes, never inside a file."""

import time
from collections.abc import Iterator

import dagster as dg

from iact_assets.defs.jobs import jobs
from iact_assets.defs.partitions import file_range_tags, sync_partitions
from iact_assets.defs.resources import Home
from iact_assets.defs.run_history import WORK_TAG, failures_in_a_row, live_runs
from iact_assets.pipeline import files
from iact_assets.pipeline.graph import INGEST, JOB_STEPS, REFINE, SUMMARISE, UPDATE, cuts_of, outstanding_work
from iact_assets.pipeline.housekeeping import tidy
from iact_assets.pipeline.settings import AutomationSettings
from iact_assets.pipeline.snapshot import Snapshot
from iact_assets.store.objects import fingerprint

_TICK_S = 10
_LONGEST_PAUSE_IN_DELIVERY_S = 1800
_RUNNING = dg.DefaultSensorStatus.RUNNING


@dg.sensor(job=jobs[INGEST], minimum_interval_seconds=_TICK_S, default_status=_RUNNING)
def new_files(context: dg.SensorEvaluationContext, home: Home) -> dg.RunRequest | dg.SkipReason:
    """Ingests new and changed files once they have stopped changing, all in one run."""
    snapshot = home.snapshot()
    if arrived := [path for path in files.unregistered_inbox_files(snapshot) if not files.is_settling(snapshot, path)]:
        files.register(snapshot.layout, arrived)
        snapshot = home.snapshot()
    sync_partitions(context.instance, snapshot)
    if any(run.job_name == INGEST for run in live_runs(context.instance, snapshot.layout)):
        return dg.SkipReason("Files are being ingested.")
    ready = [record for record in files.pending_files(snapshot) if files.is_ready(snapshot, record)]
    if not ready:
        return dg.SkipReason("No file is waiting.")
    # Attempts are counted per file. This count is for runs that fail before they reach one, as on a full disk.
    work = fingerprint([(record, files.stamp_of(snapshot.path_of(record))) for record in ready])
    if _has_failed_too_often(context.instance, snapshot, work):
        return dg.SkipReason("Ingesting keeps failing. Mend the cause, then use `iact run`.")
    return dg.RunRequest(
        tags=file_range_tags(context.instance, [record.file_id for record in ready]) | {WORK_TAG: work}
    )


@dg.sensor(
    jobs=[jobs[name] for name in JOB_STEPS if name in jobs], minimum_interval_seconds=_TICK_S, default_status=_RUNNING
)
def out_of_date(context: dg.SensorEvaluationContext, home: Home) -> list[dg.RunRequest] | dg.SkipReason:
    """Once all files are in, retrains each cut whose labelled set has changed, and redoes what depends on it."""
    snapshot = home.snapshot()
    if live_runs(context.instance, snapshot.layout):
        return dg.SkipReason("A run is under way.")
    if _files_are_arriving(snapshot):
        return dg.SkipReason("Files are still arriving.")
    sync_partitions(context.instance, snapshot)
    for job in (UPDATE, REFINE, SUMMARISE):
        if job == REFINE and not _last_refinement_failed(context.instance):
            continue
        if requests := list(_requests(context.instance, snapshot, job)):
            return requests
    tidy(snapshot.layout)
    return dg.SkipReason("Nothing is out of date, or it has failed too often; see `iact status`.")


def nightly_schedule(settings: AutomationSettings) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=jobs[REFINE],
        cron_schedule=settings.nightly_cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly_refinement(context: dg.ScheduleEvaluationContext, home: Home) -> list[dg.RunRequest] | dg.SkipReason:
        """Refines each cut's champion on the good observed runs that it has not yet seen."""
        snapshot = home.snapshot()
        sync_partitions(context.instance, snapshot)
        requests = list(_requests(context.instance, snapshot, REFINE, is_retry=False))
        return requests or dg.SkipReason("There is no new observed run to refine on.")

    return nightly_refinement


def _files_are_arriving(snapshot: Snapshot) -> bool:
    """Waiting for a whole delivery makes it cause one retraining. A file that never stops growing is not waited for."""
    waiting = [record for record in files.pending_files(snapshot) if not files.has_given_up(snapshot, record)]
    paths = [*map(snapshot.path_of, waiting), *files.unregistered_inbox_files(snapshot)]
    return bool(paths) and time.time() - snapshot.layout.ledger_file.stat().st_mtime < _LONGEST_PAUSE_IN_DELIVERY_S


def _requests(
    instance: dg.DagsterInstance, snapshot: Snapshot, job: str, is_retry: bool = True
) -> Iterator[dg.RunRequest]:
    for cut in cuts_of(snapshot, job):
        steps = outstanding_work(snapshot, JOB_STEPS[job], cut)
        work = fingerprint(cut, steps)
        if steps and not (is_retry and _has_failed_too_often(instance, snapshot, work)):
            yield dg.RunRequest(
                job_name=job,
                partition_key=None if job == SUMMARISE else str(cut),
                asset_selection=[dg.AssetKey(name) for name in steps],
                tags={WORK_TAG: work},
            )


def _last_refinement_failed(instance: dg.DagsterInstance) -> bool:
    """Refinement waits for the night, but a failed one is tried again at once."""
    latest: dict[str | None, dg.DagsterRun] = {}
    for run in instance.get_runs(dg.RunsFilter(job_name=REFINE), limit=50):
        latest.setdefault(run.tags.get("dagster/partition"), run)
    return any(run.is_failure for run in latest.values())


def _has_failed_too_often(instance: dg.DagsterInstance, snapshot: Snapshot, work: str) -> bool:
    most = snapshot.settings.automation.max_attempts
    return failures_in_a_row(instance, work, most) >= most
