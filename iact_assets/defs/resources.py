"""The analysis folder, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout


def run_lock_name(run_id: str) -> str:
    return f"run-{run_id}"


class Home(dg.ConfigurableResource):
    """One analysis: its settings, inbox and store."""

    path: str

    @property
    def layout(self) -> Layout:
        return Layout.open(Path(self.path))

    def snapshot(self) -> Snapshot:
        return Snapshot.take(self.layout)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Home]:
        """A run holds a lock while it lives, so that others can tell a killed run from a slow one."""
        if context.run is None:
            yield self
            return
        lock = self.layout.lock(run_lock_name(context.run.run_id))
        with lock:
            yield self
        Path(lock.lock_file).unlink(missing_ok=True)
