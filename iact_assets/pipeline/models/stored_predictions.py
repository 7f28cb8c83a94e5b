"""Reading a file part's features together with its predictions, in bounded memory."""

from collections.abc import Iterator, Sequence

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.images import feature_columns
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.store.tables import from_arrow, open_parquet

SCORES = ("gammaness", "reco_energy", "reco_fov_lon", "reco_fov_lat")


def with_predictions(
    context: Context, scored: ScoredPart, features: Sequence[str], scores: Sequence[str] = SCORES
) -> Iterator[Columns]:
    if scored.predictions is None:
        return
    file = open_parquet(context.folder_of(scored.predictions) / "predictions.parquet")
    groups = (from_arrow(file.read_row_group(group, list(scores))) for group in range(file.num_row_groups))
    waiting: list[Columns] = []
    for columns in feature_columns(context, scored.found, list(features), scored.predictions.cut or 0):
        n_rows = len(columns["image_uid"])
        while sum(len(group[scores[0]]) for group in waiting) < n_rows:
            waiting.append(next(groups))
        joined = concatenate_rows(waiting)
        waiting = [take_rows(joined, slice(n_rows, None))]
        yield columns | take_rows(joined, slice(n_rows))
