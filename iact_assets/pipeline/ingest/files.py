"""Which input files the analysis knows, and which of them wait to be read. Nothing here opens one."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.readers.naming import is_event_file
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import change_ledger
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import FileRecord

MAX_FILES_IN_FOLDER = 100_000


def stamp_of(path: Path) -> list[int]:
    """Changes when the file does. Empty if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def event_files_in(folder: Path, layout: Layout, problems: list[str] | None = None) -> list[Path]:
    """A folder that cannot be listed is passed over, and named in `problems`."""
    found: list[Path] = []
    for path in _walk(folder, {layout.store, layout.dagster}, [] if problems is None else problems):
        found.append(path)
        if len(found) > MAX_FILES_IN_FOLDER:
            raise StoreError(f"{folder}: holds more than {MAX_FILES_IN_FOLDER:,} files. Name a smaller folder.")
    return found


def _walk(folder: Path, visited: set[Path], problems: list[str]) -> Iterator[Path]:
    """Follows links to folders, once each."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        is_home = (folder / "store" / "format").exists()
    except OSError as error:
        problems.append(f"{folder}: cannot be listed ({error.strerror})")
        return
    for entry in entries:
        if entry.name.startswith((".", "lost+found")) or (is_home and entry.name != "inbox"):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), visited, problems)
        elif is_event_file(entry.name):
            yield Path(entry.path)


def file_id_of(stored_path: str) -> str:
    """Readable, and safe as a Dagster partition key."""
    slug = re.sub(r"[^A-Za-z0-9]+", "_", Path(stored_path).name).strip("_")[:60]
    return f"{slug or 'file'}-{fingerprint(stored_path)[:10]}"


def register(layout: Layout, paths: Iterable[Path], particle: str | None = None, restore: bool = False) -> list[str]:
    """Returns their file_ids. Known files keep their particle unless one is given; `restore` undoes a withdrawal.

    A name that cannot be stored raises, once the others are registered.
    """
    file_ids, unstorable = [], []
    with change_ledger(layout) as change:
        for path in paths:
            stored = layout.stored_path(path)
            if not stored.isprintable() and re.search("[\ud800-\udfff]", stored):
                unstorable.append(stored)
                continue
            known = change.file(file_id_of(stored))
            record = known or FileRecord(file_id_of(stored), stored)
            if particle not in (None, record.particle):
                record = replace(record, particle=particle, stamp=None, refusal=None)
            if restore and record.withdrawn:
                record = replace(record, withdrawn=False)
            if record is not known:
                change.put(record)
            file_ids.append(record.file_id)
    if unstorable:
        raise StoreError(f"{unstorable[0]!a}: the name is not UTF-8. Rename the file.")
    return file_ids


def unregistered_inbox_files(snapshot: Snapshot, problems: list[str] | None = None) -> list[Path]:
    layout, known = snapshot.layout, {record.path for record in snapshot.ledger.files.values()}
    return [path for path in event_files_in(layout.inbox, layout, problems) if layout.stored_path(path) not in known]


def withdraw(snapshot: Snapshot, names: Iterable[str]) -> list[FileRecord]:
    """Takes files out of the analysis, by file_id, path or folder. The files themselves are not touched."""
    chosen: dict[str, FileRecord] = {}
    for name in names:
        stored = Path(snapshot.layout.stored_path(Path(name)))
        matches = [
            record
            for record in snapshot.ledger.files.values()
            if name == record.file_id or Path(record.path).is_relative_to(stored)
        ]
        if not matches:
            raise StoreError(f"{name}: is not a file of this analysis. The `files` view lists them.")
        chosen |= {record.file_id: record for record in matches}
    with change_ledger(snapshot.layout) as change:
        for file_id, record in chosen.items():
            change.put(replace(change.file(file_id) or record, withdrawn=True))
    return list(chosen.values())


def is_pending(snapshot: Snapshot, record: FileRecord) -> bool:
    """A file that is gone keeps its results for as long as the settings allow."""
    if record.withdrawn:
        return False
    stamp = stamp_of(snapshot.path_of(record))
    if record.file_id in snapshot.files:
        return stamp not in ([], record.stamp)
    return record.refusal is None or stamp != record.stamp


def pending_files(snapshot: Snapshot) -> list[FileRecord]:
    return [record for record in snapshot.ledger.files.values() if is_pending(snapshot, record)]


def has_given_up(snapshot: Snapshot, record: FileRecord) -> bool:
    """Whether the sensor should leave the file alone until it changes."""
    is_unchanged = record.failed_stamp == stamp_of(snapshot.path_of(record))
    return record.n_failures >= snapshot.settings.automation.max_attempts and is_unchanged


def is_settling(snapshot: Snapshot, path: Path) -> bool:
    """Whether it changed too recently. The status-change time tells, since copying can backdate the other."""
    stamp = stamp_of(path)
    return bool(stamp) and abs(time.time() - stamp[2] / 1e9) < snapshot.settings.automation.settle_seconds


def is_ready(snapshot: Snapshot, record: FileRecord) -> bool:
    return not has_given_up(snapshot, record) and not is_settling(snapshot, snapshot.path_of(record))


def status_of(snapshot: Snapshot, record: FileRecord) -> tuple[str, str | None]:
    """The `status` and `error` of the `files` view, from the ledger alone."""
    if record.withdrawn:
        return "withdrawn", None
    if record.refusal and record.file_id not in snapshot.files:
        return "refused", record.refusal
    if record.failure:
        return "failed", record.failure
    return "ok" if record.file_id in snapshot.files else "pending", None
