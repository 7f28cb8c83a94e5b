"""Keeping Dagster's run history bounded. Results are in the store, so a pruned run loses only its log."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from sqlalchemy import text

from iact_assets.defs.partitions import CUTS, FILES
from iact_assets.defs.run_history import is_in_backfill, latest_runs
from iact_assets.pipeline.engine.graph import JOB_STEPS, STEPS
from iact_assets.pipeline.engine.snapshot import Snapshot

RUNS_KEPT_OF_EACH_JOB = 50
RUNS_BETWEEN_PRUNINGS = 10
_MOST_AT_ONCE = 25  # a long history goes bit by bit
_BACKFILLS_LAST_S = 86_400
_NEXT_PRUNING = "iact/n_runs_at_next_pruning"


def prune_history(instance: dg.DagsterInstance, snapshot: Snapshot) -> None:
    """Deletes each job's older runs, except those that hold a partition's latest state."""
    n_runs, notes = instance.get_runs_count(), instance.daemon_cursor_storage
    if n_runs <= RUNS_KEPT_OF_EACH_JOB or n_runs < int(notes.get_cursor_values({_NEXT_PRUNING}).get(_NEXT_PRUNING, 0)):
        return
    with snapshot.layout.lock("history"):
        if old := _old_runs(instance):
            needed = set(_runs_with_latest_state(instance, snapshot))
            old = [run_id for run_id in old if run_id not in needed]
        for run_id in old[-_MOST_AT_ONCE:]:
            _delete(instance, run_id)
        notes.set_cursor_values({_NEXT_PRUNING: str(n_runs - len(old) + RUNS_BETWEEN_PRUNINGS)})


def _old_runs(instance: dg.DagsterInstance) -> list[str]:
    """Newest first."""
    old, n_seen = [], dict[str, int]()
    for record in instance.get_run_records():
        run = record.dagster_run
        n_seen[run.job_name] = n_seen.get(run.job_name, 0) + 1
        # A backfill follows its progress by its runs.
        is_followed = is_in_backfill(run) and time.time() - record.create_timestamp.timestamp() < _BACKFILLS_LAST_S
        if n_seen[run.job_name] > RUNS_KEPT_OF_EACH_JOB and run.is_finished and not is_followed:
            old.append(run.run_id)
    return old


def _runs_with_latest_state(instance: dg.DagsterInstance, snapshot: Snapshot) -> Iterator[str]:
    cuts = instance.get_dynamic_partitions(CUTS)
    # The four per-file assets are always materialized together.
    partitions = {"event_files": instance.get_dynamic_partitions(FILES)}
    partitions |= {step.name: cuts for step in STEPS if step.is_per_cut}
    for key in instance.get_asset_keys():
        if keys := partitions.get(key.to_user_string()):
            latest = instance.get_latest_storage_id_by_partition(
                key, dg.DagsterEventType.ASSET_MATERIALIZATION, {*keys}
            )
            if latest:
                wanted = dg.AssetRecordsFilter(key, storage_ids=list(latest.values()))
                yield from (found.run_id for found in instance.fetch_materializations(wanted, len(latest)).records)
        elif event := instance.get_latest_materialization_event(key):
            yield event.run_id
    # These show a partition as failed, and tell the sensors what has been given up.
    for job in JOB_STEPS:
        for cut in cuts:
            yield from (run.run_id for run in latest_runs(instance, job, cut, snapshot))


def _delete(instance: dg.DagsterInstance, run_id: str) -> None:
    shutil.rmtree(Path(instance.storage_directory(), run_id), ignore_errors=True)  # what it printed
    # Dagster would keep the run's check results for ever.
    with instance.event_log_storage.index_connection() as connection:  # type: ignore[attr-defined]
        connection.execute(text("DELETE FROM asset_check_executions WHERE run_id = :run_id"), {"run_id": run_id})
    instance.delete_run(run_id)
    # On SQLite each run has a file, which Dagster empties but neither shrinks nor removes.
    if path_of := getattr(instance.event_log_storage, "path_for_shard", None):
        for suffix in ("", "-wal", "-shm"):
            Path(path_of(run_id) + suffix).unlink(missing_ok=True)
