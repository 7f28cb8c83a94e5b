"""Bringing the per-file results up to date. One bad file never stops the others."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from iact_assets.pipeline.files import is_pending, is_ready, stamp_of
from iact_assets.pipeline.publish import publish
from iact_assets.pipeline.settings import Settings
from iact_assets.pipeline.snapshot import Snapshot, recipe_of
from iact_assets.readers.errors import BadFileError
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import change_ledger
from iact_assets.store.objects import Summary, file_digest, fingerprint, make_object
from iact_assets.store.records import FileRecord, Ingested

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
    for record in records:
        is_in_use = record.file_id in snapshot.files
        yield attempt_file(snapshot.layout, snapshot.settings, _count_attempt(snapshot, record), is_in_use)


def _count_attempt(snapshot: Snapshot, record: FileRecord) -> FileRecord:
    """Counted beforehand, since a crash leaves no chance to. Success clears the count."""
    stamp = stamp_of(snapshot.path_of(record))
    n_failures = record.n_failures + 1 if stamp == record.failed_stamp else 1
    failure = f"reading was interrupted {n_failures - 1} times" if n_failures > 2 else None
    return _save(snapshot.layout, replace(record, n_failures=n_failures, failed_stamp=stamp, failure=failure))


def attempt_file(layout: Layout, settings: Settings, record: FileRecord, is_in_use: bool) -> FileRecord:
    """The record after trying to read its file. Writes objects but not the ledger, so any worker can run it."""
    path = layout.root / record.path
    stamp = stamp_of(path)
    settled = replace(record, stamp=stamp, refusal=None, n_failures=0, failure=None, failed_stamp=None)
    try:
        return replace(settled, ingested=_ingested(layout, settings, record, stamp, is_in_use))
    except BadFileError as error:
        if stamp_of(path) != stamp:
            return replace(record, n_failures=0, failure="it changed while it was being read")
        return replace(settled, ingested=None, refusal=error.cause)
    except Exception as error:
        return replace(record, failure=f"{type(error).__name__}: {error}")


def _ingested(layout: Layout, settings: Settings, record: FileRecord, stamp: list[int], is_in_use: bool) -> Ingested:
    from iact_assets.pipeline.file_processing import process_file
    from iact_assets.readers.opening import open_events

    path = layout.root / record.path
    # Opening comes first: it refuses a foreign file at once, where hashing would read all of it.
    with open_events(path, record.particle) as source, ThreadPoolExecutor(1) as background:
        digest = background.submit(file_digest, path)
        if is_in_use and record.ingested and record.ingested.digest == digest.result():
            return record.ingested
        name = f"events-{fingerprint(record.file_id, stamp, recipe_of(record), settings.cleaning)}"

        def make(folder: Path) -> Summary:
            summary = process_file(layout, settings, source, record, digest.result, folder)
            if stamp_of(path) != stamp:
                raise BadFileError(path, "changed")
            return summary

        return Ingested.from_dict(make_object(layout, name, make) | {"object": name})


def _save(layout: Layout, record: FileRecord) -> FileRecord:
    """Keeps what the user changed about the file meanwhile."""
    with change_ledger(layout) as change:
        latest = change.file(record.file_id) or record
        record = replace(record, withdrawn=latest.withdrawn) if latest.particle == record.particle else latest
        change.put(record)
    return record
