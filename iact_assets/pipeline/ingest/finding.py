"""Looking at the disk for input files that are new or have changed. Nothing here opens one.

Paths are plain strings here: at 100,000 files, making a Path of each takes longer than asking the disk.
"""

import math
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.readers.naming import is_event_file
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import known_paths

MAX_FILES_IN_FOLDER = 1_000_000
PATIENCE = 20
"""A large analysis's files are looked at again only after this many times as long as the last look took."""
_ALWAYS_LOOKED_AT = 2000
_CLOCK_STEP_NS = 2_000_000_000


@dataclass(frozen=True)
class _Listing:
    changed_ns: int
    files: list[str]
    folders: list[str]


@dataclass(frozen=True)
class _Sweep:
    changed: list[str]
    ended_s: float
    took_s: float


_listings: dict[str, _Listing] = {}
_sweeps: dict[Path, _Sweep] = {}


def stamp_of(path: Path) -> list[int]:
    """Changes when the file does. Empty if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def event_files_in(folder: Path, layout: Layout, problems: list[str] | None = None) -> list[Path]:
    """A folder that cannot be listed is passed over, and named in `problems`."""
    listings = _listings_under(folder, layout, problems)
    return [Path(parent, name) for parent, listing in listings for name in listing.files if is_event_file(name)]


def unregistered_inbox_files(snapshot: Snapshot, problems: list[str] | None = None) -> list[Path]:
    layout = snapshot.layout
    listings = _listings_under(layout.inbox, layout, problems) if layout.inbox.exists() else []

    def unknown() -> list[Path]:
        known, found = _known_paths(snapshot), list[Path]()
        for parent, listing in listings:
            stored = parent.removeprefix(f"{layout.root}/")
            names = (name for name in listing.files if f"{stored}/{name}" not in known)
            found += (Path(parent, name) for name in names if is_event_file(name))
        return found

    if all(_listings.get(parent) is listing for parent, listing in listings):
        return snapshot.remember(("unregistered", *((parent, found.changed_ns) for parent, found in listings)), unknown)
    return unknown()


def changed_paths(snapshot: Snapshot, patience: float = PATIENCE, most: int | None = None) -> list[str]:
    """The stored paths at which something else lies than was read there. Of more than `most`, a sample is looked at."""
    root, started_s = snapshot.layout.root, time.monotonic()
    if (last := _sweeps.get(root)) and started_s - last.ended_s < patience * last.took_s:
        return last.changed
    known, changed, folder = _known_paths(snapshot), [], os.open(root, os.O_RDONLY)
    step = math.ceil(len(known) / most) if most and known else 1
    try:
        for path, stamp in islice(known.items(), random.randrange(step), None, step):
            if stamp is not None:
                try:
                    found = os.stat(path, dir_fd=folder)
                except OSError:
                    continue
                if f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}" != stamp:
                    changed.append(path)
    finally:
        os.close(folder)
    if len(known) > _ALWAYS_LOOKED_AT and step == 1:
        _sweeps[root] = _Sweep(changed, time.monotonic(), time.monotonic() - started_s)
    return changed


def _known_paths(snapshot: Snapshot) -> dict[str, str | None]:
    return snapshot.remember("paths", lambda: known_paths(snapshot.layout))


def _listings_under(folder: Path, layout: Layout, problems: list[str] | None) -> list[tuple[str, _Listing]]:
    found, n_files = [], 0
    for parent, listing in _walk(str(folder), {str(layout.store), str(layout.dagster)}, problems):
        found.append((parent, listing))
        if (n_files := n_files + len(listing.files)) > MAX_FILES_IN_FOLDER:
            raise StoreError(f"{folder}: holds more than {MAX_FILES_IN_FOLDER:,} files. Name a smaller folder.")
    return found


def _walk(folder: str, visited: set[str], problems: list[str] | None) -> Iterator[tuple[str, _Listing]]:
    """Follows links to folders, once each."""
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        listing = _list(folder)
    except OSError as error:
        if problems is not None:
            problems.append(f"{folder}: cannot be listed ({error.strerror})")
        return
    yield folder, listing
    for name in listing.folders:
        yield from _walk(f"{folder}/{name}", visited, problems)


def _list(folder: str) -> _Listing:
    """A folder that has been at rest is listed again only once it changes."""
    changed_ns = Path(folder).stat().st_ctime_ns
    if (last := _listings.get(folder)) and last.changed_ns == changed_ns:
        return last
    is_at_rest, files, folders = time.time_ns() - changed_ns > _CLOCK_STEP_NS, list[str](), list[str]()
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith((".", "lost+found")):
                (folders if entry.is_dir() else files).append(entry.name)
    if Path(folder, "store", "format").exists():  # an analysis
        files, folders = [], [name for name in folders if name == "inbox"]
    listing = _Listing(changed_ns, sorted(files), sorted(folders))
    if is_at_rest:
        _listings[folder] = listing
    return listing
