"""features.duckdb: a link to a small database of views on immutable files.

A change builds a new database and swaps the link, so no reader is ever blocked or sees half of it.
"""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iact_assets.science.columns import SPLITS
from iact_assets.store.duplicates import Shadow
from iact_assets.store.event_paths import features_file, pixels_file, shadowed_file
from iact_assets.store.layout import Layout, StoreError, flush_to_disk
from iact_assets.store.records import Ingested, Result
from iact_assets.store.sql_text import NO_DOWNLOADS, literal, parquet_scan
from iact_assets.store.views import VIEWS

DATABASE = "features.duckdb"
UNTOUCHED_COPY = "untouched.duckdb"
MANIFEST = "manifest.json"
_SPLIT_NAMES = f"{list(SPLITS)}[split + 1]"
_SQL_TYPES = {
    "string": "VARCHAR", "bool": "BOOLEAN", "timestamp": "TIMESTAMP", "float32": "FLOAT", "float64": "DOUBLE",
    "int8": "TINYINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT", "uint16": "USMALLINT",
}  # fmt: skip
_EVENT_VIEWS = {
    "hillas_features": (features_file, f"SELECT * REPLACE ({_SPLIT_NAMES} AS split) FROM {{}}"),
    "cleaned_events": (
        pixels_file,
        "SELECT * EXCLUDE (n_masked) REPLACE (pixel_id[:n_masked] AS pixel_id, charge_pe[:n_masked] AS charge_pe, "
        "peak_time_ns[:n_masked] AS peak_time_ns) FROM {} WHERE n_masked > 0",
    ),
}


@dataclass(frozen=True)
class Contents:
    files: dict[str, Ingested]
    shadows: dict[str, Shadow]
    results: list[Result]
    """Each adds its `<view>.parquet` files to those views."""
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The small views, in full."""

    @property
    def objects(self) -> set[str]:
        items: list[Ingested | Shadow | Result] = [*self.files.values(), *self.shadows.values(), *self.results]
        return {item.object for item in items}


def current_catalog(layout: Layout) -> Path | None:
    """Its folder, unless there is none or it was built somewhere else."""
    folder = layout.catalog_link.resolve().parent
    if folder.parent == layout.catalogs.resolve() and (folder / DATABASE).exists():
        return folder if read_manifest(folder)["root"] == str(layout.root) else None
    return None


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text())
    return manifest


def publish_catalog(layout: Layout, state: str, contents: Contents) -> None:
    """`state` is a fingerprint of what the contents came from. The caller holds the catalog lock."""
    import duckdb

    partial = layout.new_scratch_path()
    folder = layout.catalogs / partial.name.removeprefix("partial-")
    partial.mkdir()
    try:
        try:
            _build(layout, partial / DATABASE, contents)
        except duckdb.Error as error:
            raise StoreError(f"{layout.catalog_link}: cannot be rebuilt: {error}") from error
        # Clients open the linked file, perhaps for writing, which locks others out. `iact sql` uses this copy.
        shutil.copy2(partial / DATABASE, partial / UNTOUCHED_COPY)
        manifest = {"root": str(layout.root), "state": state, "objects": sorted(contents.objects)}
        (partial / MANIFEST).write_text(json.dumps(manifest))
        for path in partial.iterdir():
            flush_to_disk(path)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    if previous := current_catalog(layout):
        os.utime(previous / MANIFEST)  # its grace period starts now
    link = layout.new_scratch_path()
    link.symlink_to((folder / DATABASE).relative_to(layout.root))
    link.replace(layout.catalog_link)


def _build(layout: Layout, path: Path, contents: Contents) -> None:
    import duckdb

    from iact_assets.store.tables import rows_to_arrow

    with duckdb.connect(config=dict(NO_DOWNLOADS)) as database:
        # Without a storage version, older clients refuse the file.
        database.execute(f"ATTACH {literal(str(path))} AS built (STORAGE_VERSION 'v1.0.0'); USE built; BEGIN")
        for name, view in VIEWS.items():
            kind = "TABLE" if name in contents.rows else "VIEW"
            if kind == "TABLE":
                database.execute(f"CREATE TABLE {name} AS {_empty(name)}")
                if contents.rows[name]:
                    database.from_arrow(rows_to_arrow(contents.rows[name], view.columns)).insert_into(name)
            else:
                database.execute(f"CREATE VIEW {name} AS {_definition(layout, name, contents) or _empty(name)}")
            comments = [f"COMMENT ON {kind} {name} IS {literal(view.meaning)}"]
            for column, (_, unit, meaning) in view.columns.items():
                comment = literal(f"{meaning} [{unit or 'no unit'}]")
                comments.append(f'COMMENT ON COLUMN {name}."{column}" IS {comment}')
            database.execute("; ".join(comments))
        database.execute("COMMIT; CHECKPOINT built")


def _definition(layout: Layout, view: str, contents: Contents) -> str | None:
    if view not in _EVENT_VIEWS:
        objects = dict.fromkeys(result.object for result in contents.results if f"{view}.parquet" in result.files)
        return (
            f"FROM {parquet_scan(layout.objects / name / f'{view}.parquet' for name in objects)}" if objects else None
        )
    file_of, template = _EVENT_VIEWS[view]
    whole: list[Path] = []
    partly: list[Path] = []
    for file_id, file in contents.files.items():
        paths = [file_of(layout.objects / file.object, part.number) for part in file.parts if part.n_kept]
        (partly if file_id in contents.shadows else whole).extend(paths)
    scans = [f"FROM {parquet_scan(whole)}"] if whole else []
    if partly:
        lists = sorted({shadowed_file(layout.objects / shadow.object) for shadow in contents.shadows.values()})
        scans.append(
            f"SELECT events.* FROM {parquet_scan(partly)} events ANTI JOIN {parquet_scan(lists)} shadowed "
            "ON events.file_id = shadowed.file_id AND events.image_uid = shadowed.image_uid"
        )
    return template.format(f"({' UNION ALL '.join(scans)})") if scans else None


def _empty(view: str) -> str:
    """No rows, but the same columns as with rows."""
    columns = []
    for name, column in VIEWS[view].columns.items():
        dtype = "string" if name == "split" else column.dtype
        element = dtype.removesuffix("[]")
        columns.append(f'NULL::{_SQL_TYPES[element]}{dtype.removeprefix(element)} AS "{name}"')
    return f"SELECT {', '.join(columns)} WHERE false"
