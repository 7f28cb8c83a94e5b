"""evaluation: the newest network on held-out events, beside the baselines."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.store.objects import Summary
from iact_assets.store.records import ModelRecord, Result


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    return evaluation_tasks(snapshot, cut, "cnn_checkpoint")


def evaluation_tasks(snapshot: Snapshot, cut: int, trained_by: str) -> list[Task]:
    """Each model is evaluated once, on the labelled set of its time."""
    tasks, all_tensors = [], snapshot.results("square_tensors", cut)
    for camera, trained in snapshot.results(trained_by, cut).items():
        if camera in all_tensors and trained.summary.get("models"):
            record = snapshot.registry.model(trained.summary["models"][0]["model_id"])
            tasks.append(Task(camera, record.model_id, partial(_make, snapshot, record, all_tensors[camera])))
    return tasks


def _make(snapshot: Snapshot, record: ModelRecord, tensors: Result, folder: Path) -> Summary:
    from iact_assets.learning.model import load_model
    from iact_assets.pipeline.models.evaluation_rows import draw_performance, evaluation_rows, headline
    from iact_assets.pipeline.models.training_data import TrainingData
    from iact_assets.store.tables import read_view_rows, write_view_rows

    data = TrainingData.of(snapshot, tensors)
    held_out = data.with_pixels(data.held_out)
    scores = load_model(snapshot.folder_of(record)).predict(data.images, held_out)
    rows = evaluation_rows(record.model_id, record.camera, record.intensity_cut, data.columns(held_out), scores)
    write_view_rows(folder, "evaluation", rows)
    compared = {"network": rows}
    if baseline := snapshot.results("hillas_baseline", record.intensity_cut).get(record.camera):
        baseline_rows = read_view_rows(snapshot.folder_of(baseline), "evaluation")
        for entry in baseline.summary["models"]:
            compared[entry["architecture"]] = [row for row in baseline_rows if row["model_id"] == entry["model_id"]]
    draw_performance(folder, compared)
    return {"shown": {"model": record.model_id, **headline(rows)}, "model_id": record.model_id}


STEP = Step(
    "evaluation",
    "training",
    "ROC, Q, energy and angular error of the newest network on test events, beside the Hillas baselines.",
    after=("cnn_checkpoint", "hillas_baseline"),
    plan=plan,
    needs="a trained network",
    views=("evaluation",),
    keeps_history=True,
)
