"""Deleting what has been given up. An object that the ledger has never heard of is left alone."""

import fcntl
import re
import time
from contextlib import suppress
from pathlib import Path

from iact_assets.store.catalog import (
    DATABASE,
    MANIFEST,
    UNTOUCHED_COPY,
    catalog_folders,
    current_catalog,
    read_manifest,
)
from iact_assets.store.changes import objects_of
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import CURRENT, connect, decoded
from iact_assets.store.objects import delete

_ABANDONED_AFTER_S = {"partial": 6 * 3600, "resume": 14 * 86400}
_CLOSED_CATALOG_S = 600
_DERIVED = re.compile(r"[a-z_]+-[0-9a-f]{16}")
_ROWS_AT_ONCE = 2000
_SMALLEST_DATABASE_BYTES = 3 * 4096  # its headers


def collect_garbage(layout: Layout, grace_s: float) -> None:
    """Keeps whatever a catalog needs while it is current, open or just replaced. Nobody may be working."""
    current, derived, oldest = current_catalog(layout), set[str](), CURRENT - 1
    brief_s = min(grace_s, _CLOSED_CATALOG_S)
    for folder in catalog_folders(layout):
        if folder == current or _age_s(folder / MANIFEST) < brief_s or _is_open(folder):
            manifest = read_manifest(folder)
            derived.update(manifest.derived)
            oldest = min(oldest, manifest.revision)
        elif not was_edited(folder):
            delete(layout, folder)
    for folder in layout.derived.iterdir():
        if folder.name not in derived and _DERIVED.fullmatch(folder.name) and _age_s(folder) >= brief_s:
            delete(layout, folder)
    while _forget_retired(layout, oldest, time.time() - grace_s):
        pass
    for path in layout.scratch.iterdir():
        if _age_s(path) > _ABANDONED_AFTER_S.get(path.name.partition("-")[0], float("inf")):
            delete(layout, path)


def was_edited(catalog: Path) -> bool:
    """Whether a client saved something of its own in it."""
    with suppress(FileNotFoundError):
        edited, untouched = (catalog / DATABASE).stat(), (catalog / UNTOUCHED_COPY).stat()
        if edited.st_size < _SMALLEST_DATABASE_BYTES:
            return False
        return (
            edited.st_mtime > untouched.st_mtime + 1
            or edited.st_size != untouched.st_size
            or any(catalog.glob("*.wal"))
        )
    return False


def _forget_retired(layout: Layout, revision: int, before: float) -> bool:
    """Drops some rows that were retired by then, and the objects that only they used. Returns whether it found any."""
    query = f"""SELECT id, kind, body FROM records INDEXED BY retired
        WHERE until < {CURRENT} AND until <= ? AND retired_at <= ? LIMIT {_ROWS_AT_ONCE}"""
    with connect(layout) as connection:
        if rows := connection.execute(query, [revision, before]).fetchall():
            connection.execute("BEGIN IMMEDIATE")
            for number, kind, body in rows:
                connection.execute("DELETE FROM records WHERE id = ?", [number])
                for name in objects_of(decoded(kind, body)):
                    connection.execute("DELETE FROM uses WHERE object = ? AND record = ?", [name, number])
                    if not connection.execute("SELECT 1 FROM uses WHERE object = ?", [name]).fetchone():
                        delete(layout, layout.objects / name)
            connection.execute("COMMIT")
    return bool(rows)


def _is_open(catalog: Path) -> bool:
    """DuckDB holds a POSIX lock on each file that it has open."""
    for name in (DATABASE, UNTOUCHED_COPY):
        try:
            with suppress(FileNotFoundError), (catalog / name).open("r+b") as stream:
                fcntl.lockf(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            return True
    return False


def _age_s(path: Path) -> float:
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return float("inf")
