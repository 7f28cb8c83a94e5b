"""features.duckdb: a link to a small database of views on immutable files.

A change builds a new database and swaps the link, so no reader is ever blocked or sees half of it.
"""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from iact_assets.science.columns import SPLITS
from iact_assets.store.layout import Layout, StoreError, flush_to_disk
from iact_assets.store.objects import fingerprint, from_json, to_json
from iact_assets.store.scans import Source, union_of
from iact_assets.store.sql_text import NO_DOWNLOADS, literal
from iact_assets.store.views import VIEWS

DATABASE = "features.duckdb"
UNTOUCHED_COPY = "untouched.duckdb"
MANIFEST = "manifest.json"
_SQL_TYPES = {
    "string": "VARCHAR", "bool": "BOOLEAN", "timestamp": "TIMESTAMP", "float32": "FLOAT", "float64": "DOUBLE",
    "int8": "TINYINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT", "uint16": "USMALLINT",
    "date32": "DATE",
}  # fmt: skip
_ABSOLUTE_PATHS = "SELECT * REPLACE (if(path LIKE '/%', path, {root} || path) AS path) FROM {rows}"
_FROM_STORED_ROWS = {
    "files": _ABSOLUTE_PATHS,
    "models": _ABSOLUTE_PATHS,
    "hillas_features": f"SELECT * REPLACE ({list(SPLITS)}[split + 1] AS split) FROM {{rows}}",
    "cleaned_events": "SELECT * REPLACE (pixel_id[:n_masked] AS pixel_id, charge_pe[:n_masked] AS charge_pe, "
    "peak_time_ns[:n_masked] AS peak_time_ns) FROM {rows} WHERE n_masked > 0",
    # Summed here, since stored sums would have to be written again for every new file. Li & Ma's equation 17.
    "source_detection": """SELECT * REPLACE (
        time_so_far AS cumulative_live_time, a - alpha * b AS cumulative_excess,
        sign(a - alpha * b) * sqrt(2 * greatest(0, if(a > 0, a * ln((1 + alpha) / alpha * a / (a + b)), 0)
            + if(b > 0, b * ln((1 + alpha) * b / (a + b)), 0))) AS cumulative_significance
    ) FROM (
        SELECT *, sum(live_time) OVER so_far AS time_so_far, sum(n_on) OVER so_far AS a, sum(n_off) OVER so_far AS b
        FROM {rows} WINDOW so_far AS (
            PARTITION BY bundle_id, source, source_ra, source_dec ORDER BY start_time, tel_id, obs_id, file_ids[1]
            ROWS UNBOUNDED PRECEDING
        )
    )""",
}


@dataclass(frozen=True)
class Manifest:
    root: str = ""
    state: str = ""
    """A fingerprint of the files that the views read."""
    views: str = ""
    """A fingerprint of their declarations."""
    revision: int = 0
    """It needs no object that the ledger had given up by then."""
    derived: list[str] = field(default_factory=list)
    n_bytes: int = field(default=0, compare=False)
    """Of the database. One that is shorter has been cut."""


def catalog_folders(layout: Layout) -> list[Path]:
    return [folder for folder in layout.catalogs.iterdir() if re.fullmatch("[0-9a-f]{32}", folder.name)]


def current_catalog(layout: Layout) -> Path | None:
    """Its folder, unless there is none, it is damaged, or it was built somewhere else or by another release."""
    folder = layout.catalog_link.resolve().parent
    if folder.parent == layout.catalogs.resolve() and all((folder / n).exists() for n in (DATABASE, UNTOUCHED_COPY)):
        manifest = read_manifest(folder)
        is_whole = all((folder / name).stat().st_size >= manifest.n_bytes for name in (DATABASE, UNTOUCHED_COPY))
        return folder if is_whole and (manifest.root, manifest.views) == (str(layout.root), _declarations()) else None
    return None


def read_manifest(folder: Path) -> Manifest:
    with suppress(FileNotFoundError, ValueError):
        return from_json((folder / MANIFEST).read_bytes(), Manifest)
    return Manifest()


def publish_catalog(layout: Layout, sources: dict[str, list[Source]], revision: int, derived: set[str]) -> None:
    """Builds a catalog unless the current one reads the same files. The caller holds the catalog lock."""
    queries = {name: _definition(layout, name, sources.get(name, [])) for name in VIEWS}
    manifest = Manifest(str(layout.root), fingerprint(queries), _declarations(), revision, sorted(derived))
    previous = current_catalog(layout)
    if previous and (known := read_manifest(previous)).state == manifest.state:
        if known != manifest:
            layout.write_text(previous / MANIFEST, to_json(replace(manifest, n_bytes=known.n_bytes)))
        return
    partial = layout.new_scratch_path()
    folder = layout.catalogs / partial.name.removeprefix("partial-")
    partial.mkdir()
    try:
        _build(layout, partial / DATABASE, queries)
        # Clients open the linked file, perhaps for writing, which locks others out. `iact sql` uses this copy.
        shutil.copy2(partial / DATABASE, partial / UNTOUCHED_COPY)
        (partial / MANIFEST).write_text(to_json(replace(manifest, n_bytes=(partial / DATABASE).stat().st_size)))
        for path in partial.iterdir():
            flush_to_disk(path)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    if previous:
        os.utime(previous / MANIFEST)  # its grace period starts now
    link = layout.new_scratch_path()
    link.symlink_to((folder / DATABASE).relative_to(layout.catalog_link.parent))
    link.replace(layout.catalog_link)


@cache
def _declarations() -> str:
    return fingerprint(VIEWS, _FROM_STORED_ROWS)


def _build(layout: Layout, path: Path, queries: dict[str, str]) -> None:
    import duckdb

    # Without a storage version, older clients refuse the file. DuckDB misplaces its log if the path holds a "?".
    options = "STORAGE_VERSION 'v1.0.0', RECOVERY_MODE no_wal_writes"
    statements = [f"ATTACH {literal(str(path))} AS built ({options}); USE built; BEGIN"]
    for name, view in VIEWS.items():
        statements += [f"CREATE VIEW {name} AS {queries[name]}", f"COMMENT ON VIEW {name} IS {literal(view.meaning)}"]
        for column, (_, unit, meaning) in view.columns.items():
            comment = literal(f"{meaning} [{unit or 'no unit'}]")
            statements.append(f'COMMENT ON COLUMN {name}."{column}" IS {comment}')
    try:
        with duckdb.connect(config=dict(NO_DOWNLOADS)) as database:
            database.execute("; ".join([*statements, "COMMIT; CHECKPOINT built"]))
    except duckdb.Error as error:
        raise StoreError(
            f"{layout.catalog_link}: cannot be rebuilt: {error}. `iact check` looks for damage."
        ) from error


def _definition(layout: Layout, view: str, sources: list[Source]) -> str:
    """Every declared column, whichever of them the files have."""
    if not sources:
        return _no_rows(view, {"split": "string"})
    rows = f"({' UNION ALL BY NAME '.join([_no_rows(view, {}), *union_of(sources)])})"
    shown = _FROM_STORED_ROWS.get(view, "FROM {rows}").format(rows=rows, root=literal(f"{layout.root}/"))
    return f"SELECT {', '.join(f'"{name}"' for name in VIEWS[view].columns)} FROM ({shown})"


def _no_rows(view: str, other_types: dict[str, str]) -> str:
    columns = []
    for name, column in VIEWS[view].columns.items():
        dtype = other_types.get(name, column.dtype)
        element = dtype.removesuffix("[]")
        columns.append(f'NULL::{_SQL_TYPES[element]}{dtype.removeprefix(element)} AS "{name}"')
    return f"SELECT {', '.join(columns)} WHERE false"
