"""cnn_checkpoint: supervised training."""

import shutil
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from iact_assets.learning.settings import TrainingSettings
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.models.provenance import model_entry
from iact_assets.store.objects import Summary, fingerprint
from iact_assets.store.records import Result

if TYPE_CHECKING:
    from iact_assets.learning.model import Model

_INCIDENTAL = ("device", "compile_on_gpu", "progress_bar")
_NEEDED_BY_NETWORK = {"taiga": {"gammaness", "energy"}, "cta": {"gammaness"}}


class Training(NamedTuple):
    model: Model
    n_images: int
    is_pretrained: bool
    resume: Path
    """Keeps its progress until the model is stored."""


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    settings = snapshot.settings.training
    tasks = []
    for camera, tensors in snapshot.results("square_tensors", cut).items():
        available = set(tensors.summary["network_tasks"])
        if available & _NEEDED_BY_NETWORK.get(settings.network, available):
            tasks.append(Task(camera, (tensors.fingerprint, recipe(settings)), partial(_make, snapshot, tensors)))
    return tasks


def recipe(settings: TrainingSettings) -> dict[str, Any]:
    """The settings whose change calls for a new model.

    Defaults are left out, so that a release that adds a setting does not retrain everything.
    """
    usual = asdict(TrainingSettings())
    return {name: value for name, value in asdict(settings).items() if value != usual[name] and name not in _INCIDENTAL}


def trained(snapshot: Snapshot, tensors: Result) -> Training:
    from iact_assets.learning.pretraining import after_pretraining
    from iact_assets.learning.training import train_model
    from iact_assets.pipeline.models.pretraining import head_start
    from iact_assets.pipeline.models.training_data import TrainingData

    settings, data = snapshot.settings.training, TrainingData.of(snapshot, tensors)
    resume = snapshot.layout.resume_folder(fingerprint(tensors.cut, tensors.fingerprint, recipe(settings)))
    if parent := head_start(snapshot, tensors, data, recipe(settings), resume):
        settings = after_pretraining(settings)
    model = train_model(data.images, data.train, data.validation, settings, parent=parent, resume_dir=resume)
    return Training(model, len(data.with_pixels(data.train)), parent is not None, resume)


def _make(snapshot: Snapshot, tensors: Result, folder: Path) -> Summary:
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import learning_curve_figure

    settings, (model, n_images, is_pretrained, resume) = snapshot.settings.training, trained(snapshot, tensors)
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
        n_train=n_images,
        settings=asdict(settings) | {"pretrain": is_pretrained},
        seed=settings.seed,
    )
    shown = {"model": entry["model_id"], "tasks": ", ".join(model.tasks), "training images": entry["n_train"]}
    shown |= {"epochs": len(model.history), "weights": model.n_parameters}
    shown |= {"pretrained": "on our simulator" if is_pretrained else "no"}
    return {"models": [entry], "shown": shown, "notes": _assumptions(model.source_deg)}


def _assumptions(source_deg: tuple[float, float] | None) -> list[str]:
    if source_deg is None:
        return []
    return [
        "all training gammas come from fov_lon {:.2f}, fov_lat {:.2f} deg, so reco_energy is best for a source there. "
        "Diffuse gammas give an energy for any position".format(*source_deg)
    ]


STEP = Step(
    "cnn_checkpoint",
    "training",
    "A network trained on the labelled images above the cut: safetensors plus JSON, with all that prediction needs.",
    after=("square_tensors",),
    plan=plan,
    needs="more labelled images; square_tensors says how many",
    keeps_history=True,
)
