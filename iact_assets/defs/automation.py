"""Sensors and the nightly schedule. They look at the ledger and at file sizes, never inside a file."""

from functools import partial
from pathlib import Path

import dagster as dg

from iact_assets.defs.file_assets import SHOW_PROBLEM, problems_not_shown
from iact_assets.defs.jobs import jobs
from iact_assets.defs.partitions import CUTS, fault_of_cut, sync_partitions
from iact_assets.defs.resources import Home, activity_file
from iact_assets.defs.retention import prune_history
from iact_assets.defs.run_history import WORK_TAG, is_used_up, latest_runs, live_runs
from iact_assets.defs.ticks import Answer, Idle, tick
from iact_assets.defs.upkeep import look_after_store
from iact_assets.pipeline.engine.giving_up import record_dead_attempts, record_dead_run
from iact_assets.pipeline.engine.graph import INGEST, JOB_STEPS, REFINE, SUMMARISE, UPDATE, cuts_of, outstanding_work
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import files
from iact_assets.pipeline.ingest.arrivals import simulations_are_arriving
from iact_assets.pipeline.ingest.finding import stamp_of, unregistered_inbox_files
from iact_assets.pipeline.models.steps import TENSORS
from iact_assets.pipeline.refinement.steps import needs_mending
from iact_assets.pipeline.settings import AutomationSettings, SettingsError
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.objects import fingerprint

_PATIENCE = 400  # looking at the files that are known takes a quarter of a percent of the time
_QUIET = {"loggers": {"console": {"config": {"log_level": "INFO"}}}}  # the UI still has every event
_GIVEN_UP = "keeps failing, or was cancelled. `iact status` gives the cause; mend it, then use `iact run`."


def sensors(root: Path, settings: AutomationSettings) -> list[dg.SensorDefinition]:
    """They take no resource: to build one, Dagster opens its databases, which costs more than an idle tick."""
    # Dagster looks every 5 s, so the whole interval would often be missed by a moment.
    sensor = partial(
        dg.sensor, minimum_interval_seconds=settings.tick_seconds - 2, default_status=dg.DefaultSensorStatus.RUNNING
    )

    @sensor(jobs=[jobs[INGEST], jobs[SHOW_PROBLEM]])
    def new_files(context: dg.SensorEvaluationContext) -> Answer:
        """Ingests new and changed files once they have stopped changing, all in one run."""
        return tick(context, Layout.open(root), _ingest_what_is_ready, _waiting_files)

    @sensor(jobs=[jobs[name] for name in JOB_STEPS])
    def out_of_date(context: dg.SensorEvaluationContext) -> Answer:
        """Redoes what is out of date. Retraining waits for a whole delivery of simulations, so that it happens once."""
        return tick(context, Layout.open(root), _redo_what_is_out_of_date)

    return [new_files, out_of_date]


def _waiting_files(snapshot: Snapshot) -> list[object]:
    paths = [*unregistered_inbox_files(snapshot), *map(snapshot.path_of, files.pending_files(snapshot, _PATIENCE))]
    return [(path, stamp_of(path), files.is_settling(snapshot, path)) for path in paths]


def _ingest_what_is_ready(instance: dg.DagsterInstance, layout: Layout) -> Answer | Idle:
    under_way = live_runs(instance, layout)
    if any(run.job_name == INGEST for run in under_way):
        return dg.SkipReason("Files are being ingested.")
    snapshot, refusal = Snapshot.take(layout), ""
    if arrived := [path for path in unregistered_inbox_files(snapshot) if not files.is_settling(snapshot, path)]:
        try:
            files.register(layout, arrived)
        except StoreError as error:
            refusal = f" {error}"
        snapshot = Snapshot.take(layout)
    sync_partitions(instance, snapshot)
    record_dead_attempts(snapshot, pending := files.pending_files(snapshot, _PATIENCE))
    if ready := [record for record in pending if files.is_ready(snapshot, record)]:
        # Attempts are counted per file. This count is for runs that fail before they reach one, as on a full disk.
        work = fingerprint([(record, stamp_of(snapshot.path_of(record))) for record in ready], snapshot.settings)
        if is_used_up(latest_runs(instance, INGEST, None, snapshot), work, snapshot):
            return Idle("Ingesting keeps failing, or was cancelled. Its last run gives the cause.")
        return [dg.RunRequest(job_name=INGEST, run_config=_QUIET, tags={WORK_TAG: work})]
    is_marking = any(run.job_name == SHOW_PROBLEM for run in under_way)
    if not is_marking and (unmarked := problems_not_shown(instance, snapshot)):
        return [dg.RunRequest(job_name=SHOW_PROBLEM, run_config=_QUIET, partition_key=key) for key in unmarked]
    return (dg.SkipReason if under_way else Idle)(f"No file is waiting.{refusal}")


def _redo_what_is_out_of_date(instance: dg.DagsterInstance, layout: Layout) -> Answer | Idle:
    prune_history(instance, Snapshot.take(layout))
    # Runs come before the snapshot: one that ended in between would seem to have left its work undone.
    under_way = {run.job_name for run in live_runs(instance, layout)} - {SHOW_PROBLEM}
    if under_way - {INGEST}:
        return dg.SkipReason("A run is under way.")
    snapshot = Snapshot.take(layout)
    sync_partitions(instance, snapshot)
    needs_training = any(TENSORS.outstanding(snapshot, cut) for cut in snapshot.settings.cuts)
    if needs_training and simulations_are_arriving(snapshot):
        return dg.SkipReason("Files are still arriving.")
    given_up = []
    for job in (UPDATE, REFINE, SUMMARISE):
        if job == SUMMARISE and under_way:
            return dg.SkipReason("Files are being ingested.")
        requests = []
        for request in _requests(snapshot, job):
            runs = latest_runs(instance, job, request.partition_key, snapshot)
            # Refinement waits for the night, but one that has failed or been damaged is made again at once.
            is_due = (runs and runs[0].is_failure) or needs_mending(snapshot, int(request.partition_key or 0))
            if job == REFINE and not is_due:
                continue
            if is_used_up(runs, request.tags[WORK_TAG], snapshot):
                given_up.append(f"{job} {request.partition_key or ''}".strip())
                cause = "its run was cancelled" if runs[0].status == dg.DagsterRunStatus.CANCELED else None
                record_dead_run(snapshot, job, int(request.partition_key or 0), cause)
            else:
                requests.append(request)
        if requests:
            return requests
    if damage := look_after_store(layout):
        return dg.SkipReason(f"{damage[0]}. What is damaged is made again.")
    state = f"{', '.join(given_up)}: {_GIVEN_UP}" if given_up else "Nothing is out of date."
    faults = (fault_of_cut(snapshot, key) for key in instance.get_dynamic_partitions(CUTS))
    return Idle(" ".join([state, *filter(None, faults)]))


def nightly_schedule(settings: AutomationSettings) -> dg.ScheduleDefinition:
    def nightly_refinement(context: dg.ScheduleEvaluationContext, home: Home) -> Answer:
        """Refines each cut's champion on the good observed runs that it has not yet seen."""
        activity_file(home.layout).touch()  # the sensors report it if this tick fails
        # A daemon that was down makes up for several nights at once.
        if any(run.job_name == REFINE for run in live_runs(context.instance, home.layout)):
            return dg.SkipReason("A refinement is under way.")
        snapshot = home.snapshot()
        sync_partitions(context.instance, snapshot)
        # Dagster refuses several requests without keys. A key counts within one tick only.
        requests = [
            request.with_replaced_attrs(run_key=request.partition_key) for request in _requests(snapshot, REFINE)
        ]
        return requests or dg.SkipReason("There is no new observed run to refine on.")

    try:
        return dg.schedule(
            job=jobs[REFINE],
            cron_schedule=settings.nightly_cron,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )(nightly_refinement)
    except dg.DagsterInvalidDefinitionError:
        raise SettingsError(
            f"iact.toml: automation.nightly_cron is {settings.nightly_cron!r}; give a cron line like '0 2 * * *'"
        ) from None


def _requests(snapshot: Snapshot, job: str) -> list[dg.RunRequest]:
    """Any change to the settings may be the cure for a failure, so it makes the work count as new."""
    return [
        dg.RunRequest(
            job_name=job,
            run_config=_QUIET,
            partition_key=None if job == SUMMARISE else str(cut),
            asset_selection=[dg.AssetKey(name) for name in steps],
            tags={WORK_TAG: fingerprint(steps, snapshot.settings)},
        )
        for cut in cuts_of(snapshot, job)
        if (steps := outstanding_work(snapshot, JOB_STEPS[job], cut))
    ]
