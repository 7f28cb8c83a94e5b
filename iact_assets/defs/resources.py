"""The analysis folder, as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from iact_assets.pipeline.engine.damage import heal
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout

COMMAND_TAG = "iact/command"
"""On the runs of an `iact` command, which has itself looked for damage."""


def activity_file(layout: Layout) -> Path:
    """Touched when a run starts or the schedule ticks, which wakes the sensors."""
    return layout.locks / "activity"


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
        layout = self.layout
        lock = layout.lock(run_lock_name(context.run.run_id))
        with lock:
            activity_file(layout).touch()
            for damage in [] if COMMAND_TAG in context.run.tags else heal(self.snapshot()):
                context.log.warning(f"damaged: {damage}")  # type: ignore[union-attr]
            yield self
        Path(lock.lock_file).unlink(missing_ok=True)
