"""Running the jobs in this process, on the analysis's instance, so that they show in its history."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy.exc import OperationalError

from iact_assets.defs.assembly import definitions_for
from iact_assets.defs.file_assets import SHOW_PROBLEM, problems_not_shown
from iact_assets.defs.instance import open_instance
from iact_assets.defs.partitions import sync_partitions
from iact_assets.defs.run_history import live_runs
from iact_assets.pipeline.engine.graph import INGEST
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout, StoreError


class _Progress(logging.Handler):
    """One plain line for each step and file, in place of Dagster's event log."""

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "dagster_event", None)
        if event is None and record.levelno >= logging.INFO:
            print(f"  {record.dagster_meta['orig_message']}", file=sys.stderr)  # type: ignore[attr-defined]
        elif event is not None and event.is_step_start and not event.step_key.startswith("ingest"):
            print(f"  {event.step_key}", file=sys.stderr)


@dg.logger
def _progress_logger(context: dg.InitLoggerContext) -> logging.Logger:
    logger = logging.Logger("progress")
    logger.addHandler(_Progress())
    return logger


@contextmanager
def _plain_history_errors() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise StoreError(
            f"The run history cannot be written ({error.orig}). Perhaps the disk is full. Completed work is kept."
        ) from error


class Launcher:
    @_plain_history_errors()
    def __init__(self, layout: Layout) -> None:
        self._layout, self._instance = layout, open_instance(layout)
        self._definitions = definitions_for(layout.root, loggers={"progress": _progress_logger})
        live_runs(self._instance, layout)

    @_plain_history_errors()
    def ingest(self) -> list[str]:
        """Reads the files that wait. Returns the errors, as does `run_steps`."""
        errors = self._execute(INGEST)
        for file_id in problems_not_shown(self._instance, Snapshot.take(self._layout)):
            self._execute(SHOW_PROBLEM, partition_key=file_id)
        return errors

    @_plain_history_errors()
    def run_steps(self, job: str, steps: list[str], cut: int | None) -> list[str]:
        sync_partitions(self._instance, Snapshot.take(self._layout))
        partition = None if cut is None else str(cut)
        return self._execute(job, partition_key=partition, asset_selection=[dg.AssetKey(name) for name in steps])

    @_plain_history_errors()
    def run_configured(self, job: str, configs: dict[str, dict[str, Any]]) -> list[str]:
        """`configs` holds each asset's Config, by name."""
        return self._execute(job, {name: {"config": config} for name, config in configs.items()})

    def _execute(self, job: str, ops: dict[str, Any] | None = None, **selection: Any) -> list[str]:
        config = {"loggers": {"progress": {}}, "ops": ops or {}}
        result = self._definitions.resolve_job_def(job).execute_in_process(
            run_config=config, instance=self._instance, raise_on_error=False, **selection
        )
        if any(map(_is_interruption, result.all_events)):
            raise KeyboardInterrupt
        errors = [_cause(event) for event in result.get_step_failure_events()]
        for check in result.get_asset_check_evaluations():
            if not check.passed and check.severity == dg.AssetCheckSeverity.ERROR:
                errors.append(f"{check.asset_key.to_user_string()}: the check {check.check_name} failed")
        return errors or ([] if result.success else [f"{job} failed; `iact ui` shows run {result.run_id}"])


def _is_interruption(event: dg.DagsterEvent) -> bool:
    """Dagster takes over Ctrl-C and SIGTERM during a run, and makes either an ordinary failure of that run."""
    error = getattr(event.event_specific_data, "error", None)
    while error is not None and error.cls_name not in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
        error = error.cause or error.context
    return error is not None or event.event_type == dg.DagsterEventType.RUN_CANCELED


def _cause(event: dg.DagsterEvent) -> str:
    failure = event.step_failure_data
    if failure.user_failure_data and failure.user_failure_data.description:
        return failure.user_failure_data.description
    error = failure.error and (failure.error.cause or failure.error)
    return f"{event.step_key}: {error.message.strip() if error else 'failed'}"
