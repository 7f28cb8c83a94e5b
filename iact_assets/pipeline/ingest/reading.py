"""Bringing the per-file results up to date. One bad file never stops the others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.arrivals import still_growing
from iact_assets.pipeline.ingest.files import is_pending, is_ready
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import change_ledger
from iact_assets.store.records import FileRecord

INGEST_LOCK = "ingest"


def ingest_files(
    layout: Layout, file_ids: Iterable[str], report: Callable[[FileRecord], None], unattended: bool = False
) -> Snapshot:
    """Reads those of the files that are pending, reports each, and publishes the outcome.

    `unattended` leaves out those that may still be growing, and those that have failed too often.
    """
    with layout.lock(INGEST_LOCK):
        snapshot = Snapshot.take(layout)
        records = (snapshot.ledger.files[file_id] for file_id in file_ids if file_id in snapshot.ledger.files)
        # A file that killed the last attempt goes last, so that it cannot hold up the rest.
        pending = sorted((r for r in records if is_pending(snapshot, r)), key=lambda record: record.n_failures)
        if unattended:
            pending = [record for record in pending if is_ready(snapshot, record)]
        for outcome in _attempt_all(snapshot, pending):
            report(_save(layout, outcome))
        return publish(layout)


def _attempt_all(snapshot: Snapshot, records: list[FileRecord]) -> Iterator[FileRecord]:
    from iact_assets.pipeline.ingest.attempts import as_still_growing, attempt_file, counted

    growing = still_growing(snapshot, records)
    yield from (as_still_growing(record) for record in records if record.file_id in growing)
    at_rest = [record for record in records if record.file_id not in growing]
    if at_rest and snapshot.settings.cluster.is_used:
        from iact_assets.pipeline.ingest.cluster import attempt_on_cluster

        yield from attempt_on_cluster(snapshot, at_rest)
        return
    for record in at_rest:
        # Counted beforehand, since a crash leaves no chance to.
        started = _save(snapshot.layout, counted(snapshot, record))
        yield attempt_file(snapshot.layout, snapshot.settings, started, record.file_id in snapshot.files)


def _save(layout: Layout, record: FileRecord) -> FileRecord:
    """Keeps what the user changed about the file meanwhile."""
    with change_ledger(layout) as change:
        latest = change.file(record.file_id) or record
        record = replace(record, withdrawn=latest.withdrawn) if latest.particle == record.particle else latest
        change.put(record)
    return record
