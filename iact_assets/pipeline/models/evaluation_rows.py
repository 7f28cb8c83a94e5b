"""Scores as the views hold them: evaluation rows, their plots, and predictions."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iact_assets.analysis.sky import sky_coordinates
from iact_assets.science.arrays import Columns
from iact_assets.science.evaluation import evaluate
from iact_assets.science.file_facts import Site
from iact_assets.science.images import ImageSet
from iact_assets.store.records import ModelRecord

if TYPE_CHECKING:
    from iact_assets.learning.model import Model

Row = dict[str, Any]
HEADLINE_METRICS = ("auc", "background_kept_at_70", "q_factor", "energy_error", "angular_error_deg")


def evaluation_rows(model_id: str, camera: str, cut: int, columns: Columns, scores: Columns) -> list[Row]:
    keys = {"model_id": model_id, "camera": camera, "intensity_cut": cut}
    return [keys | measurement._asdict() for measurement in evaluate(columns, scores)]


def headline(rows: list[Row]) -> dict[str, float]:
    """The main figures over all test images."""
    overall = (row for row in rows if row["split"] == "test" and row["binned_by"] is None)
    return {row["metric"]: round(row["value"], 4) for row in overall if row["metric"] in HEADLINE_METRICS}


def draw_performance(folder: Path, models: dict[str, list[Row]]) -> None:
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import resolution_figure, separation_figure

    for name, figure in (("roc_and_q", separation_figure(models)), ("resolution", resolution_figure(models))):
        if figure is not None:
            (folder / f"{name}.png").write_bytes(png_bytes(figure))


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
