"""What the instance's runs tell the sensors: what is under way, and what has failed too often."""

import time
from itertools import takewhile
from pathlib import Path

import dagster as dg

from iact_assets.defs.resources import run_lock_name
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout

WORK_TAG = "iact/work"
_Status = dg.DagsterRunStatus
_UNFINISHED = [_Status.QUEUED, _Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]
_GRACE_S = {_Status.NOT_STARTED: 300, _Status.STARTING: 300, _Status.STARTED: 30, _Status.CANCELING: 30}


def is_in_backfill(run: dg.DagsterRun) -> bool:
    """A backfill counts every partition that it asked for and did not get as failed, with all that follows it."""
    return "dagster/backfill" in run.tags


def live_runs(instance: dg.DagsterInstance, layout: Layout) -> list[dg.DagsterRun]:
    """Unfinished runs. Those whose process was killed are marked as failed, since they cannot say so themselves."""
    live = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run, lock = record.dagster_run, run_lock_name(record.dagster_run.run_id)
        is_silent = time.time() - record.update_timestamp.timestamp() > _GRACE_S.get(run.status, float("inf"))
        if not is_silent or layout.is_locked(lock):
            live.append(run)
        elif _is_still_unfinished(instance, run.run_id):
            instance.report_run_failed(run, "Its process ended without finishing. Completed work is kept.")
            Path(layout.lock(lock).lock_file).unlink(missing_ok=True)
    return live


def _is_still_unfinished(instance: dg.DagsterInstance, run_id: str) -> bool:
    """A run lets go of its lock just before it reports its end."""
    time.sleep(1)
    run = instance.get_run_by_id(run_id)
    return run is not None and not run.is_finished


def latest_runs(
    instance: dg.DagsterInstance, job: str, partition: str | None, snapshot: Snapshot
) -> list[dg.DagsterRun]:
    """Newest first, and as many as a piece of work has attempts."""
    wanted = dg.RunsFilter(job_name=job, tags={"dagster/partition": partition} if partition else None)
    return list(instance.get_runs(wanted, limit=snapshot.settings.automation.max_attempts))


def is_used_up(latest: list[dg.DagsterRun], work: str, snapshot: Snapshot) -> bool:
    """Whether all attempts in a row have left exactly that work undone. Cancelling a run uses them all."""
    attempts = list(takewhile(lambda run: run.tags.get(WORK_TAG) == work, latest))
    was_cancelled = any(run.status == _Status.CANCELED for run in attempts)
    return was_cancelled or len(attempts) >= snapshot.settings.automation.max_attempts
