"""Read-only SQL on the current catalog."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from iact_assets.store.catalog import UNTOUCHED_COPY
from iact_assets.store.layout import StoreError
from iact_assets.store.sql_text import NO_DOWNLOADS, literal


@contextmanager
def run_query(
    catalog: Path, query: str, parameters: list[object] | None = None, memory_limit: str | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """The answer, to be fetched inside the block."""
    try:
        with (
            TemporaryDirectory() as spill,
            duckdb.connect(config={**NO_DOWNLOADS, "temp_directory": spill}) as database,
        ):
            _refuse_writes(database, query)
            database.execute(f"ATTACH {literal(str(catalog / UNTOUCHED_COPY))} AS features (READ_ONLY); USE features")
            database.execute("SET enable_progress_bar = false")
            if memory_limit:
                database.execute(f"SET memory_limit = {literal(memory_limit)}")
            yield database.execute(query, parameters)
    except duckdb.Error as error:
        raise StoreError(str(error)) from error


def _refuse_writes(database: duckdb.DuckDBPyConnection, query: str) -> None:
    """A read-only database would still let COPY and ATTACH write other files."""
    explained = re.sub(r"^\s*explain(\s+analy[sz]e)?\s", "", query, flags=re.IGNORECASE)
    kinds = [statement.type for statement in database.extract_statements(explained)]
    select, create = duckdb.StatementType.SELECT, duckdb.StatementType.CREATE  # PIVOT makes a temporary type
    if not kinds or kinds[-1] != select or any(kind not in (select, create) for kind in kinds):
        raise StoreError("The store is read-only: give one SELECT, DESCRIBE, SHOW, SUMMARIZE, PIVOT or EXPLAIN.")
