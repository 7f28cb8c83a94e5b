"""A file's features joined with their predictions, in the order and with the keys that ctapipe's tables need."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from iact_assets.science.arrays import Columns
from iact_assets.store.layout import Layout
from iact_assets.store.sql_text import NO_DOWNLOADS, parquet_scan
from iact_assets.store.tables import from_arrow

_ROWS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Dl2Rows:
    """`is_renumbered` if the file's event numbers were missing or repeated, and now count its images from 1."""

    features_of_telescope: dict[int, int]
    """For each tel_id, the position of its features file among those given."""
    is_renumbered: bool
    chunks: Iterator[Columns]


@contextmanager
def dl2_rows(
    layout: Layout, features: Sequence[Path], predictions: Sequence[Path], names: Sequence[str]
) -> Iterator[Dl2Rows]:
    """The columns `names`, sorted by obs_id, event_id and tel_id. An unknown obs_id is 0, and an unknown tel_id 1."""
    spill = layout.new_scratch_path()
    config: dict[str, Any] = {**NO_DOWNLOADS, "memory_limit": "1GB", "temp_directory": str(spill)}
    try:
        with duckdb.connect(config=config) as database:
            database.execute(
                f"""SET enable_progress_bar = false;
                CREATE VIEW images AS
                SELECT seen.* REPLACE (coalesce(seen.obs_id, 0) AS obs_id, coalesce(seen.tel_id, 1) AS tel_id),
                       scores.* EXCLUDE (image_uid, file_id, obs_id, event_id, tel_id, camera)
                FROM (SELECT *, file_index::BIGINT AS place FROM {parquet_scan(features)}) seen
                JOIN {parquet_scan(predictions)} scores USING (image_uid)"""
            )
            places = dict(database.execute("SELECT tel_id, min(place) FROM images GROUP BY ALL").fetchall())
            unfit = "FROM images GROUP BY obs_id, event_id, tel_id HAVING event_id IS NULL OR count(*) > 1"
            is_renumbered = bool(database.execute(f"SELECT 1 {unfit} LIMIT 1").fetchall())
            numbered = "row_number() OVER (ORDER BY event_id, trigger_time, image_uid)" if is_renumbered else "event_id"
            rows = f"SELECT * REPLACE ({numbered} AS event_id) FROM images"
            answer = database.sql(f"SELECT {', '.join(names)} FROM ({rows}) ORDER BY obs_id, event_id, tel_id")
            yield Dl2Rows(places, is_renumbered, map(from_arrow, answer.to_arrow_reader(_ROWS_PER_CHUNK)))
    finally:
        shutil.rmtree(spill, ignore_errors=True)
