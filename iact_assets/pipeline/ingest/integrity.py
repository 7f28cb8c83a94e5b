"""Checks of the published views, made apart from the code that they check."""

from iact_assets.pipeline.engine.publishing import catalog_of
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.query import run_query


def repeated_keys(snapshot: Snapshot, file_ids: list[str]) -> dict[str, int]:
    """How many rows of hillas_features repeat a key, for each run of those files that has any.

    The run number is part of the key, so other runs need not be read.
    """
    found = {}
    runs = sorted(
        {span[0] for file_id in file_ids if file_id in snapshot.files for span in snapshot.files[file_id].spans}
    )
    query = """SELECT obs_id, sum(n - 1) FROM (
        SELECT obs_id, count(*) AS n FROM hillas_features
        WHERE obs_id IS NULL OR obs_id BETWEEN ? AND ? GROUP BY obs_id, image_uid HAVING n > 1
    ) GROUP BY obs_id"""
    if runs:
        with run_query(catalog_of(snapshot.layout), query, [runs[0], runs[-1]], memory_limit="1GB") as answer:
            found = {f"run {obs_id}": int(n_repeats) for obs_id, n_repeats in answer.fetchall()}
    return found
