"""Dagster's SQLite event log, in the same files, at a fraction of the time for each event.

Dagster's own builds an engine for every statement, and so compiles each anew. An input file brings nine events.
"""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy
from dagster._core.instance import InstanceRef
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster._serdes import ConfigurableClassData

_INDEX = "index"
_BUSY_TIMEOUT_S = 120
_MOST_OPEN_FILES = 8


class EventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        self.has_table = cache(self.has_table)  # type: ignore[method-assign]
        super().__init__(base_dir)

    def run_connection(self, run_id: str | None = None) -> AbstractContextManager[sqlalchemy.Connection]:
        assert run_id is not None
        return (self._engines.get(run_id) or self._new_engine(run_id)).begin()

    def index_connection(self) -> AbstractContextManager[sqlalchemy.Connection]:
        return self.run_connection(_INDEX)

    def store_event(self, event: dg.EventLogEntry) -> None:
        super().store_event(event)
        # The UI follows a run by watching its file, and while that is open, writes only reach the one beside it.
        os.utime(self.path_for_shard(event.run_id))

    def dispose(self) -> None:
        self._close_files()
        super().dispose()

    def _close_files(self) -> None:
        engines, self._engines = self._engines, {}
        for engine in list(engines.values()):
            engine.dispose()

    def _new_engine(self, shard: str) -> sqlalchemy.Engine:
        if len(self._engines) >= _MOST_OPEN_FILES:
            self._close_files()
        with super().run_connection(shard):  # makes the tables
            pass
        url, options = self.conn_string_for_shard(shard), {"timeout": _BUSY_TIMEOUT_S}
        engine = self._engines[shard] = sqlalchemy.create_engine(url, connect_args=options, max_overflow=-1)
        # A power cut can then lose the last events, but never damage the file. Results are in our own ledger.
        sqlalchemy.event.listen(engine, "connect", lambda opened, _: opened.execute("PRAGMA synchronous = NORMAL"))
        return engine


class Storage(DagsterSqliteStorage):
    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Any) -> Storage:
        return cls.from_local(inst_data=inst_data, **config_value)

    @cached_property
    def event_log_storage(self) -> EventLog:
        return EventLog(str(Path(self.base_dir, "history", "runs")))


class Instance(dg.DagsterInstance):
    """Named in dagster.yaml. Unlike a `storage` section there, it needs no path, so the analysis can move."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        usual = InstanceRef.config_defaults(base_dir)
        assert usual["storage"] is not None
        return {**usual, "storage": ConfigurableClassData(__name__, "Storage", usual["storage"].config_yaml)}
