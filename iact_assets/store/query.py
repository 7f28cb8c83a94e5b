"""Read-only SQL on the current catalog."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import duckdb

from iact_assets.store.catalog import UNTOUCHED_COPY
from iact_assets.store.layout import StoreError
from iact_assets.store.sql_text import NO_DOWNLOADS, literal

if TYPE_CHECKING:
    import pyarrow as pa


@contextmanager
def run_query(
    catalog: Path, query: str, parameters: list[object] | None = None, memory_limit: str | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """The answer, to be fetched inside the block."""
    with _opened_for(query, catalog, memory_limit) as database:
        yield database.execute(query, parameters)


def query_table(catalog: Path, query: str, parameters: list[object]) -> pa.Table:
    with _opened_for(query, catalog) as database:
        return database.sql(query, params=parameters or None).to_arrow_table()


@contextmanager
def _opened_for(query: str, catalog: Path, memory_limit: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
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
            yield database
    except duckdb.Error as error:
        raise StoreError(str(error)) from error


def _refuse_writes(database: duckdb.DuckDBPyConnection, query: str) -> None:
    """A read-only database would still let COPY and ATTACH write other files."""
    explained = re.sub(r"^\s*explain(\s+analy[sz]e)?\s", "", query, flags=re.IGNORECASE)
    statements = database.extract_statements(explained)
    if not statements or not all(map(_only_reads, statements)):
        raise StoreError("The store is read-only: give a SELECT, DESCRIBE, SHOW, SUMMARIZE, PIVOT or EXPLAIN.")


def _only_reads(statement: duckdb.Statement) -> bool:
    if statement.type == duckdb.StatementType.MULTI:  # how a PIVOT is parsed, wherever it stands
        return bool(re.match(r"\s*(pivot|select|from|with)\b", statement.query, re.IGNORECASE))
    return statement.type == duckdb.StatementType.SELECT
