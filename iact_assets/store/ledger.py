"""The one mutable part of the store: which objects are current. SQLite makes each change atomic."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from iact_assets.store.layout import Layout
from iact_assets.store.records import Decision, Failure, FileRecord, Result

_BUSY_TIMEOUT_S = 120
Record = FileRecord | Result | Failure
_KINDS = {FileRecord: "file", Result: "result", Failure: "failure"}


@dataclass(frozen=True)
class LedgerState:
    revision: int
    files: dict[str, FileRecord]
    results: list[Result]
    decisions: list[Decision]
    failures: list[Failure]


@dataclass(frozen=True)
class Transaction:
    _connection: sqlite3.Connection

    def file(self, file_id: str) -> FileRecord | None:
        row = self._connection.execute("SELECT body FROM records WHERE kind = 'file' AND key = ?", [file_id]).fetchone()
        return FileRecord.from_dict(json.loads(row[0])) if row else None

    def put(self, record: Record) -> None:
        self._connection.execute(
            "INSERT INTO records VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET body = excluded.body WHERE body != excluded.body",
            [_KINDS[type(record)], record.key, json.dumps(asdict(record))],
        )

    def remove(self, record: Record) -> None:
        self._connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", [_KINDS[type(record)], record.key])

    def decide(self, decision: Decision) -> None:
        body = json.dumps(asdict(replace(decision, decided_at=now())))
        self._connection.execute(
            "INSERT INTO records SELECT 'decision', count(*), ? FROM records WHERE kind = 'decision'", [body]
        )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def read_ledger(layout: Layout) -> LedgerState:
    """Records come in the order they were first made."""
    with _connect(layout) as connection:
        connection.execute("BEGIN")
        revision = _revision(connection)
        rows = connection.execute("SELECT kind, body FROM records ORDER BY rowid").fetchall()
    bodies = defaultdict(list)
    for kind, body in rows:
        bodies[kind].append(json.loads(body))
    return LedgerState(
        revision,
        {body["file_id"]: FileRecord.from_dict(body) for body in bodies["file"]},
        [Result(**body) for body in bodies["result"]],
        [Decision(**body) for body in bodies["decision"]],
        [Failure(**body) for body in bodies["failure"]],
    )


@contextmanager
def change_ledger(layout: Layout) -> Iterator[Transaction]:
    with _connect(layout) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield Transaction(connection)
        if connection.total_changes:
            connection.execute(f"PRAGMA user_version = {_revision(connection) + 1}")
        connection.execute("COMMIT")


def _revision(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def _connect(layout: Layout) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(layout.ledger_file, timeout=_BUSY_TIMEOUT_S, isolation_level=None)) as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS records (kind TEXT, key TEXT, body TEXT, UNIQUE (kind, key))")
        yield connection
