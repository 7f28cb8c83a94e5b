"""cnn_checkpoint: supervised training."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from iact_assets.learning.settings import TrainingSettings
from iact_assets.pipeline.provenance import model_entry
from iact_assets.pipeline.snapshot import Snapshot
from iact_assets.pipeline.step import Step, Task
from iact_assets.store.objects import Summary, fingerprint
from iact_assets.store.records import Result

_NEEDED_BY_NETWORK = {"taiga": {"gammaness", "energy"}, "cta": {"gammaness"}}


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    settings = snapshot.settings.training
    tasks = []
    for camera, tensors in snapshot.results("square_tensors", cut).items():
        available = set(tensors.summary["network_tasks"])
        if available & _NEEDED_BY_NETWORK.get(settings.network, available):
            tasks.append(Task(camera, (tensors.fingerprint, recipe(settings)), partial(_make, snapshot, tensors)))
    return tasks


def recipe(settings: TrainingSettings) -> dict[str, Any]:
    """The settings whose change calls for a new model. Moving to another device does not."""
    return {name: value for name, value in asdict(settings).items() if name not in ("device", "progress_bar")}


def _make(snapshot: Snapshot, tensors: Result, folder: Path) -> Summary:
    from iact_assets.learning.training import train_model
    from iact_assets.pipeline.training_data import TrainingData
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import learning_curve_figure

    settings, data = snapshot.settings.training, TrainingData.of(snapshot, tensors)
    resume = snapshot.layout.resume_folder(fingerprint(tensors.cut, tensors.fingerprint, recipe(settings)))
    model = train_model(data.images, data.train, data.validation, settings, resume_dir=resume)
    model.save(folder)
    (folder / "learning_curve.png").write_bytes(png_bytes(learning_curve_figure(model.history)))
    shutil.rmtree(resume, ignore_errors=True)
    entry = model_entry(
        tensors,
        settings.network,
        recipe(settings),
        kind="supervised",
        architecture=settings.network,
        tasks=list(model.tasks),
        n_train=len(data.with_pixels(data.train)),
        settings=recipe(settings),
        seed=settings.seed,
    )
    shown = {"model": entry["model_id"], "tasks": ", ".join(model.tasks), "training images": entry["n_train"]}
    return {"models": [entry], "shown": shown | {"epochs": len(model.history), "weights": model.n_parameters}}


STEP = Step(
    "cnn_checkpoint",
    "training",
    "A network trained on the labelled images above the cut: safetensors plus JSON, with all that prediction needs.",
    after=("square_tensors",),
    plan=plan,
    needs="more labelled images; square_tensors says how many",
    keeps_history=True,
)
