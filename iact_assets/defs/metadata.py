"""Turning summaries into what the UI shows."""

from functools import cache
from typing import Any

import dagster as dg

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.reports.data_uris import data_uri
from iact_assets.store.records import Result
from iact_assets.store.views import VIEWS


@cache
def schema_metadata(view: str) -> dict[str, Any]:
    columns = [
        dg.TableColumn(name, column.dtype, f"{column.meaning} [{column.unit}]" if column.unit else column.meaning)
        for name, column in VIEWS[view].columns.items()
    ]
    return {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": view}


def displayed(values: dict[str, Any]) -> dict[str, Any]:
    """Bytes are a PNG, and text of several lines is Markdown."""

    def display(value: Any) -> Any:
        if isinstance(value, bytes):
            return dg.MetadataValue.md(f"![figure]({data_uri(value)})")
        return dg.MetadataValue.md(value) if isinstance(value, str) and "\n" in value else value

    return {label: display(value) for label, value in values.items()}


def results_overview(snapshot: Snapshot, results: list[Result[Any]]) -> dict[str, Any]:
    overview: dict[str, Any] = {}
    for result in results:
        pictures = [snapshot.folder_of(result) / name for name in result.files if name.endswith(".png")]
        values: dict[str, Any] = {picture.stem.replace("_", " "): picture.read_bytes() for picture in pictures}
        values |= result.summary.shown
        if notes := result.summary.notes:
            values["not made"] = "; ".join(notes)
        overview |= {f"{result.scope}: {label}": value for label, value in values.items()}
    return overview
