"""The one mutable part of the store: which objects are current. SQLite makes each change atomic.

A change adds rows and retires the ones they replace. So a reader can ask for more of the revision that it started
with, holding no lock, and a retired row is the evidence on which its objects are later deleted.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.objects import from_json
from iact_assets.store.records import TYPES, Decision, Failure, FileRecord, Forcing, Scope, Shelf, StoredResult

CURRENT = 1 << 62
"""The `until` of a row that has not been retired."""
TOP = ""
"""The drawer of all that is neither a file nor a piece of a result."""
_BUSY_TIMEOUT_S = 120
_SCHEMA = f"""
    CREATE TABLE state (revision INTEGER, token TEXT);
    INSERT INTO state VALUES (0, '');
    CREATE TABLE records (
        id INTEGER PRIMARY KEY, kind TEXT, key TEXT, drawer TEXT, place INTEGER,
        since INTEGER, until INTEGER, retired_at REAL, body TEXT
    );
    CREATE INDEX by_key ON records (key, kind, until);
    CREATE INDEX by_drawer ON records (drawer, until);
    CREATE INDEX retired ON records (until) WHERE until < {CURRENT};
    CREATE TABLE uses (object TEXT, record INTEGER, PRIMARY KEY (object, record)) WITHOUT ROWID;
    CREATE TABLE paths (path TEXT PRIMARY KEY, file_id TEXT, stamp TEXT) WITHOUT ROWID;
    CREATE TABLE contents (size INTEGER, digest TEXT, file_id TEXT, PRIMARY KEY (size, digest, file_id)) WITHOUT ROWID;
    CREATE TABLE runs (obs_id INT, primary_id INT, shelf INT, PRIMARY KEY (obs_id, primary_id)) WITHOUT ROWID;
"""


class LostLedgerError(StoreError):
    def __init__(self, layout: Layout, cause: object) -> None:
        super().__init__(
            f"{layout.ledger_file}: is missing, empty or damaged ({cause}). Nothing was changed or deleted. "
            "Restore it from a backup, or rebuild it with `iact check --repair`."
        )


@dataclass(frozen=True)
class LedgerState:
    """One revision. Records come in the order they were first made; files and pieces are read when asked for."""

    layout: Layout
    revision: int
    token: str
    """Tells this revision from the same number in a copy or a restored backup."""
    shelves: list[Shelf]
    results: list[StoredResult]
    decisions: list[Decision]
    failures: list[Failure]
    forcings: list[Forcing]

    def files_on(self, shelf: int) -> list[FileRecord]:
        return self._select("drawer = ?", shelf_drawer(shelf))

    def file(self, file_id: str) -> FileRecord | None:
        return next(iter(self._select("key = ? AND kind = 'file'", file_id)), None)

    def pieces(self, step: str, cut: int | None, owner: Scope) -> list[StoredResult]:
        return self._select("drawer = ?", piece_drawer(step, cut, owner))

    def _select(self, condition: str, value: str) -> list[Any]:
        with connect(self.layout) as connection:
            return [decoded(*row) for row in _rows(connection, condition, value, self.revision)]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def shelf_drawer(number: int) -> str:
    return f"shelf/{number}"


def piece_drawer(step: str, cut: int | None, owner: Scope) -> str:
    return f"pieces/{step}/{cut}/{owner}"


def stamp_text(stamp: list[int]) -> str:
    return " ".join(map(str, stamp))


@lru_cache(maxsize=16_384)
def decoded(kind: str, body: str) -> Any:
    return from_json(body, TYPES[kind])


def read_ledger(layout: Layout, known: LedgerState | None = None) -> LedgerState:
    """Returns `known` if nothing has changed since."""
    with connect(layout) as connection:
        connection.execute("BEGIN")
        revision, token = state_of(layout, connection)
        if known and (known.layout, known.token) == (layout, token):
            return known
        rows = _rows(connection, "drawer = ?", TOP, revision)
    found = defaultdict(list)
    for kind, body in rows:
        found[kind].append(decoded(kind, body))
    return LedgerState(
        layout, revision, token, *(found[kind] for kind in ("shelf", "result", "decision", "failure", "forcing"))
    )


def known_paths(layout: Layout) -> dict[str, str | None]:
    """Every path at which a file is or was, with its `stamp_text`, or None if a change there is of no interest."""
    with connect(layout) as connection:
        return dict(connection.execute("SELECT path, stamp FROM paths"))


def file_ids_at(layout: Layout, paths: list[str]) -> dict[str, str]:
    """Of those stored paths that are known."""
    with connect(layout) as connection:
        connection.execute("BEGIN")
        rows = (connection.execute("SELECT path, file_id FROM paths WHERE path = ?", [p]).fetchone() for p in paths)
        return dict(filter(None, rows))


def files_of_size(layout: Layout, size: int, digest: str | None = None) -> list[str]:
    """The file_ids of a few ingested files of that size and, if it is given, digest."""
    query = "SELECT file_id FROM contents WHERE size = ? AND digest BETWEEN ? AND ? LIMIT 20"
    with connect(layout) as connection:
        return [row[0] for row in connection.execute(query, [size, digest or "", digest or "z"])]


def verify_ledger(layout: Layout) -> None:
    with connect(layout) as connection:
        state_of(layout, connection)
        if (fault := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise LostLedgerError(layout, fault)


def create_ledger(path: Path) -> None:
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"BEGIN; {_SCHEMA} COMMIT")


def state_of(layout: Layout, connection: sqlite3.Connection) -> tuple[int, str]:
    if (state := connection.execute("SELECT revision, token FROM state").fetchone()) is None:
        raise LostLedgerError(layout, "it has no rows")
    return state[0], state[1]


@contextmanager
def connect(layout: Layout, path: Path | None = None) -> Iterator[sqlite3.Connection]:
    """Never creates the file: an empty ledger would say that nothing is in use."""
    path = path or layout.ledger_file
    try:
        address = f"{path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, timeout=_BUSY_TIMEOUT_S, isolation_level=None, uri=True)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        is_damaged = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if is_damaged or "no such table" in str(error) or not path.exists():
            raise LostLedgerError(layout, error) from None
        raise


def _rows(connection: sqlite3.Connection, condition: str, value: str, revision: int) -> list[tuple[str, str]]:
    query = f"SELECT place, kind, body FROM records WHERE {condition} AND until > ? AND since <= ?"
    return [row[1:] for row in sorted(connection.execute(query, [value, revision, revision]))]
