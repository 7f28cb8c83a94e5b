"""Which input files the analysis knows, and which of them wait to be read."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.shelves import recipe_of
from iact_assets.pipeline.engine.snapshot import READING, Snapshot
from iact_assets.pipeline.ingest.finding import PATIENCE, changed_paths, stamp_of
from iact_assets.science.file_facts import Role
from iact_assets.store.changes import Transaction, change_ledger
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import file_ids_at
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord, Location


def file_id_of(stored_path: str, n_taken: int = 0) -> str:
    """Readable, and safe as a Dagster partition key. A file keeps the one of its first path, wherever it moves."""
    slug = re.sub(r"[^A-Za-z0-9]+", "_", Path(stored_path).name).strip("_")[:60]
    return f"{slug or 'file'}-{fingerprint(stored_path, *range(n_taken))[:10]}"


def new_record(change: Transaction, stored_path: str) -> FileRecord:
    file_ids = (file_id_of(stored_path, n_taken) for n_taken in count())
    return FileRecord(next(name for name in file_ids if change.file(name) is None), stored_path)


def with_main_location(record: FileRecord, main: Location) -> FileRecord:
    others = [place for place in record.locations if place.path != main.path]
    return replace(record, path=main.path, stamp=main.stamp, withdrawn=main.withdrawn, others=others)


def register(
    layout: Layout, paths: Iterable[Path], particle: str | None = None, restore: bool = False, role: Role | None = None
) -> list[str]:
    """Returns the stored paths. Known files keep their particle and role unless given; `restore` undoes a withdrawal.

    A name that cannot be stored raises, once the others are registered.
    """
    registered, unstorable = [], []
    with change_ledger(layout) as change:
        for path in paths:
            stored = layout.stored_path(path)
            if not stored.isprintable() and re.search("[\ud800-\udfff]", stored):
                unstorable.append(stored)
                continue
            known = change.file_at(stored)
            record = known or replace(new_record(change, stored), is_named=restore)
            if particle not in (None, record.particle):
                record = replace(record, particle=particle, refusal=None)
            if role not in (None, record.role):
                record = replace(record, role=role)
            place = next(place for place in record.locations if place.path == stored)
            if restore and place.withdrawn:
                record = with_main_location(record, replace(place, withdrawn=False))
            if record is not known:
                change.put(record)
            registered.append(stored)
    if unstorable:
        raise StoreError(f"{unstorable[0]!a}: the name is not UTF-8. Rename the file.")
    return registered


def has_changed(layout: Layout, place: Location) -> bool:
    return not place.withdrawn and stamp_of(layout.root / place.path) not in ([], place.stamp)


def has_vanished_unread(context: Context, record: FileRecord) -> bool:
    """Nothing was ever made of it, so there is nothing to remember."""
    return record.ingested is None and not os.path.lexists(context.path_of(record))


def is_pending(snapshot: Snapshot, record: FileRecord) -> bool:
    """A file that is gone keeps its results for as long as the settings allow."""
    if record.withdrawn:
        return False
    if has_vanished_unread(snapshot, record) or any(has_changed(snapshot.layout, place) for place in record.locations):
        return True
    if record.refusal:
        return False
    if record.ingested and snapshot.usability.is_in_use(record):
        is_outdated = record.ingested.recipe != recipe_of(record, snapshot.n_forced(READING, None))
        return (is_outdated or record.failure is not None) and snapshot.path_of(record).exists()
    return True


def pending_files(snapshot: Snapshot, patience: float = PATIENCE, most: int | None = None) -> list[FileRecord]:
    """In the order they were registered, shelf by shelf. Only the shelves that may hold one are read."""
    shelves = (snapshot.shelf(index.number) for index in snapshot.indexes if index.n_to_read or index.n_problems)
    pending = {r.file_id: r for shelf in shelves for r in shelf.records.values() if is_pending(snapshot, r)}
    changed = set(changed_paths(snapshot, patience, most)).difference(record.path for record in pending.values())
    for file_id in file_ids_at(snapshot.layout, sorted(changed)).values():
        if (record := snapshot.ledger.file(file_id)) and is_pending(snapshot, record):
            pending[file_id] = record
    return list(pending.values())


def has_given_up(context: Context, record: FileRecord) -> bool:
    """Whether the sensor should leave the file alone until it changes, or its fault may have passed."""
    is_unchanged = record.failed_stamp == stamp_of(context.path_of(record))
    is_due = record.retry_at is not None and time.time() >= record.retry_at
    return record.n_failures >= context.settings.automation.max_attempts and is_unchanged and not is_due


def is_settling(context: Context, path: Path) -> bool:
    """Whether it changed too recently. The status-change time tells, since copying can backdate the other."""
    stamp = stamp_of(path)
    return bool(stamp) and abs(time.time() - stamp[2] / 1e9) < context.settings.automation.settle_seconds


def is_ready(context: Context, record: FileRecord) -> bool:
    return not has_given_up(context, record) and not is_settling(context, context.path_of(record))
