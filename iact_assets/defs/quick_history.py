"""Dagster opens SQLite anew for each event, and waits for the disk on each commit and again on each close."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from sqlalchemy import Engine, event


@contextmanager
def quick_history() -> Iterator[None]:
    """Keeps Dagster's SQLite files open, and flushes them at the end. A power cut may cost them their last events."""
    held: set[str] = set()

    def on_connect(connection: object, _: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        with suppress(sqlite3.OperationalError):  # another process is creating it
            if path and path not in held:
                spare = sqlite3.connect(path, check_same_thread=False)
                # Dagster chooses this mode too, but only after it has made its tables one by one.
                spares.enter_context(closing(spare)).execute("PRAGMA journal_mode = WAL")
                spare.execute("PRAGMA schema_version")
                held.add(path)
        if path in held:
            connection.execute("PRAGMA synchronous = NORMAL")

    with ExitStack() as spares:
        event.listen(Engine, "connect", on_connect)
        spares.callback(event.remove, Engine, "connect", on_connect)
        yield
