"""Checks of the published views, made apart from the code that they check."""

from collections.abc import Iterable

from iact_assets.pipeline.engine.publishing import catalog_of
from iact_assets.store.layout import Layout
from iact_assets.store.query import run_query
from iact_assets.store.records import FileRecord


def repeated_keys(layout: Layout, records: Iterable[FileRecord]) -> dict[str, int]:
    """How many rows of hillas_features repeat a key, for each run of those files that has any.

    The run number is part of the key, so other runs need not be read.
    """
    runs = sorted({span[0] for record in records if record.ingested for span in record.ingested.spans})
    conditions = ["obs_id IS NULL"] if runs and runs[0] < 0 else []
    if known := [run for run in runs if run >= 0]:
        conditions.append(f"obs_id BETWEEN {known[0]} AND {known[-1]} AND obs_id IN ({', '.join(map(str, known))})")
    found: dict[str, int] = {}
    for condition in conditions:
        query = f"""SELECT obs_id, sum(n - 1) FROM (
            SELECT obs_id, count(*) AS n FROM hillas_features WHERE {condition} GROUP BY obs_id, image_uid HAVING n > 1
        ) GROUP BY obs_id"""
        with run_query(catalog_of(layout), query, memory_limit="1GB") as answer:
            found |= {f"run {obs_id}": int(n_repeats) for obs_id, n_repeats in answer.fetchall()}
    return found
