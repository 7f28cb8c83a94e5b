"""A model on held-out events: its rows of the `evaluation` view, and their plots."""

from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.summaries import AboutModel, Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.headlines import HEADLINES
from iact_assets.reports.model_figures import resolution_figure, separation_figure
from iact_assets.science.arrays import Columns
from iact_assets.science.evaluation import evaluate
from iact_assets.store.records import ModelRecord, Result, Summary
from iact_assets.store.tables import read_view_rows, write_view_rows

Row = dict[str, Any]


def evaluate_model(
    context: Context, record: ModelRecord, tensors: Result[Tensors], baseline: Result[Summary] | None, folder: Path
) -> AboutModel:
    from iact_assets.learning.model import load_model

    data = TrainingData.of(context, tensors)
    held_out = data.with_pixels(data.held_out)
    scores = load_model(
        context.folder_of(record), assumes_source=context.settings.training.source_dependent_energy
    ).predict(data.images, held_out)
    write_view_rows(folder, "evaluation", rows := evaluation_rows(record, data.columns(held_out), scores))
    compared = {"network": rows}
    if baseline:
        baseline_rows = read_view_rows(context.folder_of(baseline), "evaluation")
        for model in baseline.summary.models:
            compared[model.architecture] = [row for row in baseline_rows if row["model_id"] == model.model_id]
    draw_performance(folder, compared)
    return AboutModel(shown={"model": record.model_id, **headline(rows)}, model_id=record.model_id)


def evaluation_rows(model: ModelRecord, columns: Columns, scores: Columns) -> list[Row]:
    keys = {"model_id": model.model_id, "camera": model.camera, "intensity_cut": model.intensity_cut}
    return [keys | measurement._asdict() for measurement in evaluate(columns, scores)]


def headline(rows: list[Row]) -> dict[str, float]:
    """The main figures over all test images."""
    overall = (row for row in rows if row["split"] == "test" and row["binned_by"] is None)
    return {row["metric"]: round(row["value"], 4) for row in overall if row["metric"] in HEADLINES}


def draw_performance(folder: Path, models: dict[str, list[Row]]) -> None:

    for name, figure in (("roc_and_q", separation_figure(models)), ("resolution", resolution_figure(models))):
        if figure is not None:
            (folder / f"{name}.png").write_bytes(png_bytes(figure))
