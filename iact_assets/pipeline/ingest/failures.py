"""Counting the attempts at a file that end without an outcome, so that one which kills the process is given up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.finding import stamp_of
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout
from iact_assets.store.records import FileRecord

_BEING_READ = "being-read"


def counted(context: Context, record: FileRecord) -> FileRecord:
    """The record as it should stand if the next attempt fails. Success clears the count."""
    stamp = stamp_of(context.path_of(record))
    n_failures = record.n_failures + 1 if stamp == record.failed_stamp else 1
    return replace(record, n_failures=n_failures, failed_stamp=stamp, failure=None, retry_at=None)


@contextmanager
def counted_if_killed(layout: Layout, record: FileRecord) -> Iterator[None]:
    """A kill leaves a link behind, which costs far less than a change of the ledger before each file."""
    (mark := layout.scratch / _BEING_READ).symlink_to(record.file_id)
    try:
        yield
    finally:
        mark.unlink()


def count_killed_attempt(context: Context) -> None:
    """The caller holds the ingest lock."""
    if (mark := context.layout.scratch / _BEING_READ).is_symlink():
        with change_ledger(context.layout) as change:
            if record := change.file(str(mark.readlink())):
                change.put(counted(context, record))
        mark.unlink()
