"""SQL over many Parquet files, and volumes, which let a catalog name a whole shelf's files at once."""

import glob
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import batched
from pathlib import Path

from iact_assets.store.layout import Layout
from iact_assets.store.objects import Entry, derive, derived_folder, fingerprint, inventory_of
from iact_assets.store.sql_text import NO_DOWNLOADS, literal, pattern_scan

_LARGEST_MERGED_BYTES = 1 << 18
_MOST_BRANCHES = 32

RunRange = tuple[int, int]


@dataclass(frozen=True)
class Source:
    """Parquet files with the same columns that hold rows of a view."""

    pattern: str
    shape: str
    runs: RunRange | None = None
    """Holds the obs_id of every row. A query for another run opens none of the files."""
    shadowed: str | None = None
    """The pattern of a file that lists the rows to leave out."""


@dataclass(frozen=True)
class Table:
    """One Parquet file."""

    path: Path
    entry: Entry
    shadowed: Path | None = None

    def source(self, runs: RunRange | None = None) -> Source:
        shadowed = glob.escape(str(self.shadowed)) if self.shadowed else None
        return Source(glob.escape(str(self.path)), self.entry.shape, runs, shadowed)


def union_of(sources: Iterable[Source]) -> list[str]:
    """Queries whose UNION ALL BY NAME has all the rows. A file that lacks a column then gives NULL."""
    groups = defaultdict(list)
    for source in dict.fromkeys(sources):
        groups[source.shape, source.runs is not None, source.shadowed is not None].append(source)
    queries: list[str] = []
    for (_, is_ranged, _), group in groups.items():
        if is_ranged:
            group.sort(key=lambda source: source.runs or (0, 0))
        size = math.ceil(len(group) / _MOST_BRANCHES) if is_ranged else len(group)
        queries += map(_branch, batched(group, size, strict=False))
    return queries


def volume(
    layout: Layout, view: str, key: object, tables: Callable[[], list[Table]], runs: RunRange | None
) -> tuple[str, list[Source]]:
    """A derived folder with the rows of the tables: small ones merged, large ones linked. `key` names their content."""
    name = f"{view}-{fingerprint(key)}"
    patterns = derive(layout, name, dict[str, str], partial(_pack, tables))
    folder = glob.escape(str(derived_folder(layout, name)))
    return name, [Source(f"{folder}/{pattern}", shape, runs) for pattern, shape in patterns.items()]


def _branch(sources: tuple[Source, ...]) -> str:
    query = f"SELECT events.* FROM {pattern_scan(source.pattern for source in sources)} events"
    if lists := sorted({source.shadowed for source in sources if source.shadowed}):
        query += (
            f" ANTI JOIN {pattern_scan(lists)} shadowed"
            " ON events.file_id = shadowed.file_id AND events.image_uid = shadowed.image_uid"
        )
    if ends := [end for source in sources for end in source.runs or ()]:
        query += f" WHERE events.obs_id BETWEEN {min(ends)} AND {max(ends)}"
    return query


def _pack(tables: Callable[[], list[Table]], folder: Path) -> dict[str, str]:
    """Returns the shape of the files under each pattern. A pattern is safe here, since the folder never changes."""
    import duckdb

    merged, patterns = [], {}
    for number, table in enumerate(tables()):
        if table.shadowed or table.entry.size <= _LARGEST_MERGED_BYTES:
            merged.append(table.source())
            continue
        link = folder / f"{table.entry.shape}-{number}.parquet"
        try:
            link.hardlink_to(table.path)
        except OSError:  # a read-only store, on another disk
            link.symlink_to(table.path.resolve(strict=True))
        patterns[f"{table.entry.shape}-*.parquet"] = table.entry.shape
    if merged:
        with duckdb.connect(config={**NO_DOWNLOADS, "memory_limit": "1GB"}) as database:
            rows = " UNION ALL BY NAME ".join(union_of(merged))
            database.execute(
                f"SET enable_progress_bar = false; COPY ({rows}) TO {literal(str(folder / 'all.parquet'))}"
            )
        patterns["all.parquet"] = inventory_of(folder)["all.parquet"].shape
    return patterns
