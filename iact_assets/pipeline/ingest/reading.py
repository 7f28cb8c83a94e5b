"""Bringing the per-file results up to date. One bad file never stops the others."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.arrivals import still_growing
from iact_assets.pipeline.ingest.failures import count_killed_attempt, counted, counted_if_killed
from iact_assets.pipeline.ingest.files import has_vanished_unread, is_pending, is_ready, pending_files
from iact_assets.pipeline.ingest.identity import join_twin, part_ways, recognise
from iact_assets.store.changes import Transaction, change_ledger
from iact_assets.store.layout import Layout
from iact_assets.store.records import FileRecord

INGEST_LOCK = "ingest"
_SAVED_EVERY_S = 1.0
"""After a kill, the objects of the unsaved files are found again by their names."""


def ingest_files(
    layout: Layout, file_ids: Iterable[str] | None, report: Callable[[FileRecord], None], unattended: bool = False
) -> Snapshot:
    """Reads those of the files, by default of all, that are pending, reports each, and publishes the outcome.

    `unattended` leaves out those that may still be growing, and those that have failed too often. A path that turns
    out to hold a known file is reported as that file.
    """
    with layout.working(), layout.lock(INGEST_LOCK):
        count_killed_attempt(Snapshot.take(layout))
        snapshot = Snapshot.take(layout)
        if file_ids is None:
            pending = pending_files(snapshot)
        else:
            pending = [r for r in map(snapshot.ledger.file, file_ids) if r and is_pending(snapshot, r)]
        if unattended:
            pending = [record for record in pending if is_ready(snapshot, record)]
        # A file that killed the last attempt goes last, so that it cannot hold up the rest. New paths go first, since
        # one may hold the earlier content of a file that has changed.
        pending.sort(key=lambda record: (record.n_failures, record.ingested is not None))
        outcomes, saved_s = list[FileRecord](), time.monotonic()
        try:
            for outcome in _attempt_all(snapshot, pending, report):
                outcomes.append(outcome)
                if time.monotonic() - saved_s > _SAVED_EVERY_S:
                    _save(layout, outcomes, report)
                    saved_s = time.monotonic()
        finally:
            _save(layout, outcomes, report)
        return publish(layout)


def _attempt_all(
    snapshot: Snapshot, records: list[FileRecord], report: Callable[[FileRecord], None]
) -> Iterator[FileRecord]:
    from iact_assets.pipeline.ingest.attempts import Attempt, as_still_growing

    growing = still_growing(snapshot, records)
    yield from (as_still_growing(record) for record in records if record.file_id in growing)
    unread = _to_read(snapshot, [record for record in records if record.file_id not in growing], report)
    if snapshot.settings.cluster.is_used:
        from iact_assets.pipeline.ingest.cluster import attempt_on_cluster

        yield from attempt_on_cluster(snapshot, list({record.file_id: record for record in unread}.values()))
        return
    for record in unread:
        with counted_if_killed(snapshot.layout, record):
            outcome = Attempt.of(snapshot, counted(snapshot, record)).outcome()
        yield outcome


def _to_read(
    snapshot: Snapshot, records: list[FileRecord], report: Callable[[FileRecord], None]
) -> Iterator[FileRecord]:
    """Settles first what only the ledger needs to know: files that have moved, been copied, or gone unread."""
    layout, waiting, joined = snapshot.layout, deque(records), dict[str, FileRecord]()
    while waiting:
        record = waiting.popleft()
        if has_vanished_unread(snapshot, record):
            with change_ledger(layout) as change:
                change.remove(record)
            continue
        twin = recognise(layout, record)
        if twin:
            joined[twin.file_id] = twin
        record, *parted = part_ways(layout, twin or joined.get(record.file_id, record))
        waiting += parted
        if is_pending(snapshot, record):
            yield record
        elif twin:
            report(record)


def _save(layout: Layout, outcomes: list[FileRecord], report: Callable[[FileRecord], None]) -> None:
    """In one change of the ledger. Empties `outcomes`."""
    if outcomes:
        with change_ledger(layout) as change:
            saved = [_saved(layout, change, outcome) for outcome in outcomes]
        outcomes.clear()
        for record in saved:
            report(record)


def _saved(layout: Layout, change: Transaction, record: FileRecord) -> FileRecord:
    """Keeps what the user changed about the file meanwhile."""
    latest = change.file(record.file_id) or record
    if (latest.stated, latest.path) != (record.stated, record.path):
        return latest
    record = replace(record, withdrawn=latest.withdrawn, others=latest.others)
    # Its twin may have been read just before it, or at the same time by another worker.
    if (file := record.ingested) and not latest.ingested and (twin := join_twin(layout, change, record, file.digest)):
        change.give_up(file.object)
        return twin
    change.put(record)
    return change.file(record.file_id) or record
