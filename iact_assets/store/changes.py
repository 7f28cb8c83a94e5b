"""Changing the ledger, and keeping its indexes, shelves and journal in step."""

import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from iact_assets.store import journal
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import (
    CURRENT,
    TOP,
    connect,
    decoded,
    now,
    piece_drawer,
    shelf_drawer,
    stamp_text,
    state_of,
)
from iact_assets.store.objects import to_json
from iact_assets.store.records import KINDS, UNSHELVED, Decision, FileRecord, Record, Result, Scope, Shelf, StoredResult

FILES_ON_A_SHELF = 256
"""A shelf that has this many takes no new run."""


@dataclass
class Transaction:
    _connection: sqlite3.Connection
    _revision: int
    _entries: list[journal.Entry] = field(default_factory=list)
    _shelves: dict[int, Shelf] = field(default_factory=dict)
    """Those that have changed."""

    def file(self, file_id: str) -> FileRecord | None:
        found: FileRecord | None = self._get("file", file_id)
        return found

    def file_at(self, path: str) -> FileRecord | None:
        row = self._connection.execute("SELECT file_id FROM paths WHERE path = ?", [path]).fetchone()
        return self.file(row[0]) if row else None

    def files_holding(self, size: int, digest: str) -> list[FileRecord]:
        rows = self._connection.execute("SELECT file_id FROM contents WHERE size = ? AND digest = ?", [size, digest])
        return [self._get("file", file_id) for (file_id,) in rows.fetchall()]

    def give_up(self, name: str) -> None:
        """Lets an object that was made in vain be deleted, as if it had been replaced."""
        unwanted: StoredResult = Result("", None, Scope(), name, name, {}, {}, now())
        self.put(unwanted)
        self.remove(unwanted)

    def result(self, key: str) -> StoredResult | None:
        found: StoredResult | None = self._get("result", key)
        return found

    def results_of(self, step: str, cut: int | None, scope: Scope) -> list[StoredResult]:
        query = "SELECT body FROM records WHERE key > ? AND key < ? AND kind = 'result' AND until = ?"
        start = f"{step}/{cut}//{scope}/"
        return [decoded("result", row[0]) for row in self._connection.execute(query, [start, f"{start}g", CURRENT])]

    def put(self, record: Record) -> None:
        if isinstance(record, FileRecord):
            record = replace(record, shelf=self._shelf_for(record))
        self._replace(KINDS[type(record)], record.key, record)

    def remove(self, record: Record) -> None:
        self._replace(KINDS[type(record)], record.key, None)

    def decide(self, decision: Decision) -> None:
        query = "SELECT count(*) FROM records WHERE drawer = ? AND until = ? AND kind = 'decision'"
        (number,) = self._connection.execute(query, [TOP, CURRENT]).fetchone()
        self.put(replace(decision, decided_at=now(), number=number))

    def _get(self, kind: str, key: str) -> Any:
        row = self._row(kind, key)
        return decoded(kind, row[2]) if row else None

    def _row(self, kind: str, key: str) -> tuple[int, int, str] | None:
        query = "SELECT id, place, body FROM records WHERE key = ? AND kind = ? AND until = ?"
        row: tuple[int, int, str] | None = self._connection.execute(query, [key, kind, CURRENT]).fetchone()
        return row

    def _replace(self, kind: str, key: str, new: Record | None) -> None:
        execute, row, body = self._connection.execute, self._row(kind, key), to_json(new) if new else None
        if body == (row[2] if row else None):
            return
        old = decoded(kind, row[2]) if row else None
        if row:
            execute("UPDATE records SET until = ?, retired_at = ? WHERE id = ?", [self._revision, time.time(), row[0]])
            if isinstance(old, FileRecord):
                self._index_file(old, row[2], -1)
        if new and body:
            (number,) = execute("SELECT coalesce(max(id), 0) + 1 FROM records").fetchone()
            values = [number, kind, key, _drawer_of(new), row[1] if row else number, self._revision, CURRENT, body]
            execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)", values)
            self._connection.executemany("INSERT INTO uses VALUES (?, ?)", [(n, number) for n in objects_of(new)])
            if isinstance(new, FileRecord):
                self._index_file(new, body, +1)
        if (lasting := journal.lasting_part(new)) != journal.lasting_part(old):
            self._entries.append((kind, key, lasting))

    def _index_file(self, record: FileRecord, body: str, sign: int) -> None:
        shelf, execute = self._shelf(record.shelf), self._connection.execute
        digest = shelf.digest ^ xxhash.xxh3_64_intdigest(body.encode()) >> 1
        self._shelves[shelf.number] = replace(shelf, n_files=shelf.n_files + sign, digest=digest)
        for place in record.locations:
            if sign > 0:
                stamp = None if place.withdrawn else stamp_text(place.stamp or [])
                execute("INSERT OR REPLACE INTO paths VALUES (?, ?, ?)", [place.path, record.file_id, stamp])
            else:
                execute("DELETE FROM paths WHERE path = ? AND file_id = ?", [place.path, record.file_id])
        if file := record.ingested:
            statement = "INSERT INTO contents VALUES (?, ?, ?)"
            if sign < 0:
                statement = "DELETE FROM contents WHERE size = ? AND digest = ? AND file_id = ?"
            execute(statement, [file.size, file.digest, record.file_id])

    def _shelf(self, number: int) -> Shelf:
        return self._shelves.get(number) or self._get("shelf", str(number)) or Shelf(number)

    def _shelf_for(self, record: FileRecord) -> int:
        """That of its runs. A file that holds runs of several shelves joins those into one."""
        if record.ingested is None:
            return UNSHELVED
        known, execute = self.file(record.file_id), self._connection.execute
        if known and known.ingested and known.ingested.object == record.ingested.object:
            return known.shelf
        runs = [span[:2] for span in record.ingested.spans]
        query = "SELECT shelf FROM runs WHERE obs_id = ? AND primary_id = ?"
        homes = sorted({row[0] for run in runs for row in execute(query, run)})
        number = homes[0] if homes else self._open_shelf(record.ingested.is_simulation)
        for other in homes[1:]:
            execute("UPDATE runs SET shelf = ? WHERE shelf = ?", [number, other])
            query = "SELECT key, body FROM records WHERE drawer = ? AND until = ?"
            for key, body in execute(query, [shelf_drawer(other), CURRENT]).fetchall():
                self._replace("file", key, replace(decoded("file", body), shelf=number))
        self._connection.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?)", [(*run, number) for run in runs])
        return number

    def _open_shelf(self, is_simulated: bool) -> int:
        """Simulations get the odd numbers, and observed runs the even ones."""
        query = "SELECT max(key + 0) FROM records WHERE drawer = ? AND until = ? AND kind = 'shelf' AND key % 2 = ?"
        (stored,) = self._connection.execute(query, [TOP, CURRENT, is_simulated]).fetchone()
        number = max(stored or 0, 2 - is_simulated, *(n for n in self._shelves if n % 2 == is_simulated))
        return number + 2 * (self._shelf(number).n_files >= FILES_ON_A_SHELF)


def objects_of(record: Record) -> set[str]:
    if isinstance(record, FileRecord):
        return {record.ingested.object} if record.ingested else set()
    return {record.object, *record.uses} if isinstance(record, Result) else set()


@contextmanager
def change_ledger(layout: Layout, path: Path | None = None) -> Iterator[Transaction]:
    """`path` names a new ledger that is being built to replace the store's."""
    if layout.is_read_only and path is None:
        raise StoreError(f"{layout.root}: is read-only. It can be queried; to change it, work on a copy.")
    with connect(layout, path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        change = Transaction(connection, state_of(layout, connection)[0] + 1)
        yield change
        for shelf in change._shelves.values():
            change.put(shelf)
        if connection.total_changes:
            connection.execute("UPDATE state SET revision = ?, token = ?", [change._revision, uuid.uuid4().hex])
            journal.append(layout, change._revision, change._entries if journal.exists(layout) else _all_of(connection))
        connection.execute("COMMIT")


def _all_of(connection: sqlite3.Connection) -> list[journal.Entry]:
    """Starts a journal anew."""
    rows = connection.execute("SELECT kind, key, body FROM records WHERE until = ? ORDER BY place", [CURRENT])
    return [(kind, key, lasting) for kind, key, body in rows if (lasting := journal.lasting_part(decoded(kind, body)))]


def _drawer_of(record: Record) -> str:
    if isinstance(record, FileRecord):
        return shelf_drawer(record.shelf)
    return piece_drawer(record.step, record.cut, record.owner) if isinstance(record, Result) and record.owner else TOP
