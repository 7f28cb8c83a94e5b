"""Between our arrays, where NaN and UNKNOWN mean missing, and Parquet, where NULL does."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from iact_assets.science.arrays import Columns
from iact_assets.science.columns import UNKNOWN, Column
from iact_assets.store.views import VIEWS


def arrow_schema(declared: Mapping[str, Column]) -> pa.Schema:
    return _schema(tuple(declared.items()))


def to_arrow(columns: Mapping[str, Any], declared: Mapping[str, Column]) -> pa.Table:
    """A value that is no array stands for a whole column of it. Columns not given are NULL."""
    n_rows = next(len(values) for values in columns.values() if isinstance(values, np.ndarray))
    schema = arrow_schema(declared)
    return pa.table([_arrow_array(columns.get(field.name), field.type, n_rows) for field in schema], schema=schema)


def from_arrow(table: pa.Table | pa.RecordBatch) -> Columns:
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        has_unknowns = column.null_count and pa.types.is_signed_integer(column.type)
        columns[name] = (column.fill_null(UNKNOWN) if has_unknowns else column).to_numpy(zero_copy_only=False)
    return columns


def rows_to_arrow(rows: Iterable[Mapping[str, Any]], declared: Mapping[str, Column]) -> pa.Table:
    without_nan = [{name: None if value != value else value for name, value in row.items()} for row in rows]
    return pa.Table.from_pylist(without_nan, arrow_schema(declared))


def parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Dictionaries only pay for text; building them for measured values takes most of the writing time.
    text = [field.name for field in schema if pa.types.is_string(field.type)]
    flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
    return pq.ParquetWriter(path, schema, compression="lz4", use_dictionary=text, write_statistics=flat)


def write_view_rows(folder: Path, view: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Makes the rows part of that SQL view, once the result that owns `folder` is recorded."""
    pq.write_table(rows_to_arrow(rows, VIEWS[view].columns), folder / f"{view}.parquet")


def write_view_columns(folder: Path, view: str, batches: Iterable[Mapping[str, Any]]) -> int:
    """Like `write_view_rows`, for streamed batches of arrays. Returns the number of rows."""
    return write_columns(folder / f"{view}.parquet", VIEWS[view].columns, batches)


def write_columns(path: Path, declared: Mapping[str, Column], batches: Iterable[Mapping[str, Any]]) -> int:
    n_rows = 0
    with parquet_writer(path, arrow_schema(declared)) as writer:
        for batch in batches:
            table = to_arrow(batch, declared)
            writer.write_table(table)
            n_rows += len(table)
    return n_rows


def join_parquet_files(paths: list[Path]) -> Path:
    """Returns one of the paths, which now holds the rows of all."""
    if len(paths) > 1:
        joined = paths[0].with_suffix(".joined")
        try:
            with parquet_writer(joined, open_parquet(paths[0]).schema_arrow) as writer:
                for path in paths:
                    for batch in open_parquet(path).iter_batches():
                        writer.write_batch(batch)
            joined.replace(paths[0])
        finally:
            joined.unlink(missing_ok=True)
    return paths[0]


def read_view_rows(folder: Path, view: str) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = open_parquet(folder / f"{view}.parquet").read().to_pylist()
    return rows


def open_parquet(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(pa.OSFile(str(path)))


@cache
def _schema(declared: tuple[tuple[str, Column], ...]) -> pa.Schema:
    return pa.schema([(name, _arrow_type(column.dtype)) for name, column in declared])


def _arrow_type(dtype: str) -> pa.DataType:
    if dtype.endswith("[]"):
        return pa.list_(_arrow_type(dtype.removesuffix("[]")))
    return pa.timestamp("ms") if dtype == "timestamp" else pa.type_for_alias(dtype)


def _arrow_array(values: Any, arrow_type: pa.DataType, n_rows: int) -> pa.Array:
    if not isinstance(values, np.ndarray):
        return pa.repeat(pa.scalar(values, arrow_type), n_rows)
    if values.dtype.kind not in "fi":
        return pa.array(values, arrow_type)
    missing = np.isnan(values) if values.dtype.kind == "f" else values == UNKNOWN
    array = pa.array(values, mask=missing if missing.any() else None)
    return array if array.type == arrow_type else array.cast(arrow_type)
