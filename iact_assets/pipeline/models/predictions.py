"""A champion's scores for the images of one file part."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iact_assets.analysis.sky import sky_coordinates
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.engine.shelf_index import summed_bins
from iact_assets.pipeline.ingest.images import image_sets
from iact_assets.pipeline.models.summaries import PartPredictions, ShelfPredictions
from iact_assets.science.file_facts import Site
from iact_assets.science.images import ImageSet
from iact_assets.store.records import ModelRecord, Result
from iact_assets.store.tables import write_view_columns

if TYPE_CHECKING:
    from iact_assets.learning.model import Model

_GAMMANESS_BINS = 20


def predict_part(context: Context, champion: ModelRecord, found: FilePart, folder: Path) -> PartPredictions:
    model, counts = (
        loaded(context.folder_of(champion), context.settings.training.source_dependent_energy),
        np.zeros(_GAMMANESS_BINS, np.int64),
    )

    def batches() -> Iterator[dict[str, Any]]:
        for images in image_sets(context, found, model.halo_rings, champion.intensity_cut):
            columns = prediction_columns(model, champion, images, found.file_id, found.file.info.site)
            counts[:] += np.histogram(columns.get("gammaness", ()), _GAMMANESS_BINS, (0, 1))[0]
            yield columns

    n_images, is_observed = write_view_columns(folder, "predictions", batches()), found.part.brightest_labelled_pe < 0
    return PartPredictions(
        model_id=champion.model_id, n_images=n_images, is_observed=is_observed, gammaness=counts.tolist()
    )


def overview(results: list[Result[ShelfPredictions]]) -> dict[str, object]:
    """Totals, since there is a result for every shelf."""
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import gammaness_figure

    found = defaultdict(list)
    for result in results:
        for kind, counts in result.summary.gammaness.items():
            found[f"{result.scope.camera}, {kind}"].append(counts)
    histograms = {name: np.array(total) for name, each in found.items() if any(total := summed_bins(each))}
    return {
        "models": ", ".join(sorted({result.summary.model_id for result in results})),
        "dagster/row_count": sum(result.summary.n_images for result in results),
        **({"gammaness": png_bytes(gammaness_figure(histograms))} if histograms else {}),
    }


@lru_cache(maxsize=1)
def loaded(folder: Path, assumes_source: bool) -> Model:
    from iact_assets.learning.model import load_model

    return load_model(folder, assumes_source=assumes_source)


def prediction_columns(
    model: Model, record: ModelRecord, images: ImageSet, file_id: str, site: Site | None
) -> dict[str, Any]:
    """The columns of `predictions` for the images above the model's cut."""
    rows = np.flatnonzero(images.columns["hillas_intensity"] >= record.intensity_cut)
    names = ("image_uid", "obs_id", "event_id", "tel_id", "pointing_alt", "pointing_az", "trigger_time")
    columns = {name: images.columns[name][rows] for name in names}
    if len(rows):
        columns |= model.predict(images, rows)
        columns |= sky_coordinates(columns, site) if "reco_fov_lon" in columns else {}
    keys = {"file_id": file_id, "camera": record.camera, "model_id": record.model_id}
    return {**columns, **keys, "intensity_cut": record.intensity_cut}
