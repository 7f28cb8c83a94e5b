"""Running the jobs in this process, on the analysis's instance, so that they show in its history."""

import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from sqlalchemy.exc import OperationalError

from iact_assets.defs.assembly import jobs_for
from iact_assets.defs.file_assets import SHOW_PROBLEM, problems_not_shown
from iact_assets.defs.instance import open_instance
from iact_assets.defs.partitions import sync_partitions
from iact_assets.defs.quick_history import quick_history
from iact_assets.defs.resources import COMMAND_TAG, Home
from iact_assets.defs.retention import prune_history
from iact_assets.defs.run_history import live_runs
from iact_assets.pipeline.engine.graph import INGEST
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout, StoreError


class _Progress(logging.Handler):
    """One plain line for each step and file, in place of Dagster's event log."""

    def emit(self, record: logging.LogRecord) -> None:
        event = getattr(record, "dagster_event", None)
        if event is None and record.levelno >= logging.INFO:
            message = record.dagster_meta["orig_message"]  # type: ignore[attr-defined]
            if not message.startswith("Skipping step "):  # the step before has said why
                print(f"  {message}", file=sys.stderr)
        elif event is not None and event.is_step_start and not event.step_key.startswith("ingest"):
            print(f"  {event.step_key}", file=sys.stderr)


@dg.logger
def _progress_logger(context: dg.InitLoggerContext) -> logging.Logger:
    logger = logging.Logger("progress")
    logger.addHandler(_Progress())
    return logger


@contextmanager
def _using_history() -> Iterator[None]:
    try:
        with quick_history():
            yield
    except OperationalError as error:
        raise StoreError(
            f"The run history cannot be written ({error.orig}). Perhaps the disk is full. Completed work is kept."
        ) from error


class Launcher:
    @_using_history()
    def __init__(self, layout: Layout) -> None:
        self._layout, self._instance = layout, open_instance(layout, captures_output=False)
        self._definitions = jobs_for(layout.root, loggers={"progress": _progress_logger})
        live_runs(self._instance, layout)
        prune_history(self._instance, Snapshot.take(layout))

    @_using_history()
    def ingest(self) -> list[str]:
        """Reads the files that wait. Returns the errors, as does `run_steps`."""
        errors = self._execute(INGEST)
        for file_id in problems_not_shown(self._instance, Snapshot.take(self._layout)):
            self._execute(SHOW_PROBLEM, partition_key=file_id)
        return errors

    @_using_history()
    def run_steps(self, job: str, steps: list[str], cut: int | None) -> list[str]:
        sync_partitions(self._instance, Snapshot.take(self._layout))
        partition = None if cut is None else str(cut)
        return self._execute(job, partition_key=partition, asset_selection=[dg.AssetKey(name) for name in steps])

    @_using_history()
    def run_configured(self, job: str, configs: dict[str, dict[str, Any]]) -> list[str]:
        """`configs` holds each asset's Config, by name."""
        return self._execute(job, {name: {"config": config} for name, config in configs.items()})

    @_using_history()
    def run_as_job(self, name: str, work: Callable[[], None]) -> list[str]:
        """For work that only a command can start."""

        @dg.op(name=f"{name}_step")
        def do_work(home: Home) -> None:
            work()

        @dg.job(name=name, resource_defs=self._definitions.resources, logger_defs=self._definitions.loggers)
        def job() -> None:
            do_work()

        return self._execute(job)

    def _execute(self, job: str | dg.JobDefinition, ops: dict[str, Any] | None = None, **selection: Any) -> list[str]:
        config = {"loggers": {"progress": {}}, "ops": ops or {}}
        job = self._definitions.resolve_job_def(job) if isinstance(job, str) else job
        on_sigterm = signal.getsignal(signal.SIGTERM)
        result = job.execute_in_process(
            run_config=config, instance=self._instance, raise_on_error=False, tags={COMMAND_TAG: "yes"}, **selection
        )
        # Dagster leaves it like SIGINT, which a script's `&` has us ignore.
        signal.signal(signal.SIGTERM, on_sigterm)
        if any(map(_is_interruption, result.all_events)):
            raise KeyboardInterrupt
        errors = [_cause(event) for event in result.get_step_failure_events()]
        for check in result.get_asset_check_evaluations():
            if not check.passed and check.severity == dg.AssetCheckSeverity.ERROR:
                errors.append(f"{check.asset_key.to_user_string()}: the check {check.check_name} failed")
        return errors or ([] if result.success else [f"{job.name} failed; `iact ui` shows run {result.run_id}"])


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
