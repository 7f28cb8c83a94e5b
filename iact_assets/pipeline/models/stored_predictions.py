"""Reading a file part's features together with its predictions, in bounded memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.images import feature_columns
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.columns import INDEPENDENT_ENERGY
from iact_assets.store.tables import from_arrow, open_parquet

SCORES = ("gammaness", "reco_energy", "reco_fov_lon", "reco_fov_lat")


def with_predictions(
    context: Context, scored: ScoredPart, features: Sequence[str], scores: Sequence[str] = SCORES
) -> Iterator[Columns]:
    if scored.predictions is None:
        return
    file = open_parquet(context.folder_of(scored.predictions) / "predictions.parquet")
    names = [*scores, INDEPENDENT_ENERGY]
    groups = (_for_any_source(from_arrow(file.read_row_group(n, names))) for n in range(file.num_row_groups))
    waiting: list[Columns] = []
    for columns in feature_columns(context, scored.found, list(features), scored.predictions.cut or 0):
        n_rows = len(columns["image_uid"])
        while sum(len(group[scores[0]]) for group in waiting) < n_rows:
            waiting.append(next(groups))
        joined = concatenate_rows(waiting)
        waiting = [take_rows(joined, slice(n_rows, None))]
        yield columns | take_rows(joined, slice(n_rows))


def _for_any_source(scores: Columns) -> Columns:
    """An energy that assumes a source would make the background differ between the ON and OFF regions."""
    if (independent := scores.pop(INDEPENDENT_ENERGY, None)) is not None and "reco_energy" in scores:
        scores["reco_energy"] = np.where(np.isnan(independent), scores["reco_energy"], independent)
    return scores
