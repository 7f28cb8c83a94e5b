"""Images that are in more than one file. One file wins, whatever order they arrived in."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from iact_assets.store.event_paths import roster_file, shadowed_file
from iact_assets.store.layout import Layout
from iact_assets.store.objects import derive, derived_folder, fingerprint
from iact_assets.store.records import Ingested
from iact_assets.store.sql_text import NO_DOWNLOADS, literal, parquet_scan

if TYPE_CHECKING:
    from iact_assets.science.arrays import IntArray


@dataclass(frozen=True)
class Shadow:
    """The images of one file that another file provides."""

    object: str
    counts: list[list[int]]
    """Each is [part, outcome, images, xor of their keys]."""


def find_duplicates(layout: Layout, files: dict[str, Ingested]) -> dict[str, Shadow]:
    """The shadow of each file that has one, by file_id."""
    shadows: dict[str, Shadow] = {}
    for group in _overlapping_groups(files):
        ranked = {file_id: files[file_id] for file_id in sorted(group, key=lambda name: (*_rank(files[name]), name))}
        name = f"duplicates-{fingerprint([(file_id, file.object) for file_id, file in ranked.items()])}"
        found = derive(layout, name, dict[str, list[list[int]]], partial(_compare, layout, ranked))
        shadows |= {file_id: Shadow(name, counts) for file_id, counts in found.items()}
    return shadows


def shadowed_uids(layout: Layout, file_id: str, shadow: Shadow) -> IntArray:
    import pyarrow.compute as pc

    from iact_assets.store.tables import open_parquet

    table = open_parquet(shadowed_file(derived_folder(layout, shadow.object))).read(["file_id", "image_uid"])
    uids: IntArray = table.filter(pc.equal(table["file_id"], file_id))["image_uid"].to_numpy()
    return uids


def _rank(file: Ingested) -> tuple[bool, bool, bool, int, str]:
    """Lowest wins: images before parameters, exact before rounded, a whole file before an extract."""
    has_images = any(part.has_images for part in file.parts)
    as_read = all(part.cleaning is not None for part in file.parts)
    return not has_images, file.info.rounded_images, not as_read, -sum(file.counts.values()), file.digest


def _overlapping_groups(files: dict[str, Ingested]) -> list[list[str]]:
    leader = {file_id: file_id for file_id in files}

    def leader_of(file_id: str) -> str:
        while leader[file_id] != file_id:
            leader[file_id] = leader[leader[file_id]]
            file_id = leader[file_id]
        return file_id

    spans = sorted((span, file_id) for file_id, file in files.items() for span in file.spans)
    run, reach, opener = None, 0, ""
    for (obs_id, primary, first, last), file_id in spans:
        if (obs_id, primary) == run and first <= reach:
            leader[leader_of(file_id)] = leader_of(opener)
            reach = max(reach, last)
        else:
            run, reach, opener = (obs_id, primary), last, file_id
    groups = defaultdict(list)
    for file_id in files:
        groups[leader_of(file_id)].append(file_id)
    return [group for group in groups.values() if len(group) > 1]


def _compare(layout: Layout, ranked: dict[str, Ingested], folder: Path) -> dict[str, list[list[int]]]:
    import duckdb

    rosters = parquet_scan(roster_file(layout.objects / file.object) for file in ranked.values())
    limits = {"memory_limit": "1GB", "temp_directory": str(folder / "spill")}
    with duckdb.connect(config={**NO_DOWNLOADS, **limits}) as database:
        database.execute(
            f"""CREATE TABLE shadowed AS
            WITH seen AS NOT MATERIALIZED (
                SELECT image_uid, part, outcome, file_index::BIGINT AS place FROM {rosters}
            ),
            repeated AS (SELECT image_uid, min(place) AS winner FROM seen GROUP BY ALL HAVING max(place) > min(place))
            SELECT ($file_ids)[place + 1] AS file_id, image_uid, part, outcome
            FROM seen JOIN repeated USING (image_uid) WHERE place > winner""",
            {"file_ids": list(ranked)},
        )
        database.execute(f"COPY shadowed TO {literal(str(shadowed_file(folder)))}")
        counts = database.execute(
            "SELECT file_id, part, outcome, count(*), bit_xor(image_uid) FROM shadowed GROUP BY ALL ORDER BY ALL"
        ).fetchall()
    by_file = defaultdict(list)
    for file_id, *row in counts:
        by_file[file_id].append(row)
    return dict(by_file)
