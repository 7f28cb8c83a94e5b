"""Supervised training of one camera's network."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.learning.model import Model
from iact_assets.learning.pretraining import after_pretraining
from iact_assets.learning.training import train_model
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.step import Edition
from iact_assets.pipeline.models.pretraining import head_start
from iact_assets.pipeline.models.provenance import model_record
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import LEARNT_FILE, TrainingData
from iact_assets.pipeline.models.varied_skies import VariedSkies
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.model_figures import learning_curve_figure
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Result, Summary


@dataclass(frozen=True)
class Training:
    context: Context
    tensors: Result[Tensors]
    recipe: dict[str, Any]
    edition: Edition
    skies: VariedSkies

    @property
    def resume(self) -> Path:
        """Keeps its progress until the model is stored."""
        key = fingerprint(self.tensors.cut, self.tensors.fingerprint, self.recipe, *self.edition)
        return self.context.layout.resume_folder(key)

    def train(self) -> tuple[Model, list[str]]:
        """Also gives the object of the model that it started from, if any."""
        settings, data = self.context.settings.training, TrainingData.of(self.context, self.tensors)
        parent, objects = head_start(self.context, self.tensors, data, self.recipe, self.resume)
        settings = after_pretraining(settings) if parent else settings
        with self.skies.added_to(data) as varied:
            rows = varied.train, varied.validation
            model = train_model(varied.images, *rows, settings, parent=parent, resume_dir=self.resume)
        return model, objects if parent else []

    def __call__(self, folder: Path) -> Summary:
        settings, data = self.context.settings.training, TrainingData.of(self.context, self.tensors)
        model, pretrained = self.train()
        model.save(folder)
        np.save(folder / LEARNT_FILE, data.image_digests(rows := data.with_pixels(data.train)))
        (folder / "learning_curve.png").write_bytes(png_bytes(learning_curve_figure(model.history)))
        shutil.rmtree(self.resume, ignore_errors=True)
        record = model_record(
            self.tensors,
            self.tensors.summary.provenance,
            settings.network,
            (self.recipe, *self.edition),
            kind="supervised",
            architecture=settings.network,
            tasks=list(model.tasks),
            n_train=len(rows),
            settings=asdict(settings) | {"pretrain": bool(pretrained)},
            seed=settings.seed,
        )
        shown = {"model": record.model_id, "tasks": ", ".join(model.tasks), "training images": record.n_train}
        shown |= {"epochs": len(model.history), "weights": model.n_parameters}
        shown |= {"pretrained": "on our simulator" if pretrained else "no"}
        return Summary(models=[record], shown=shown, notes=_assumptions(model.source_deg), uses=pretrained)


def _assumptions(source_deg: tuple[float, float] | None) -> list[str]:
    if source_deg is None:
        return []
    return [
        "all training gammas come from fov_lon {:.2f}, fov_lat {:.2f} deg, so reco_energy is best for a source there. "
        "Diffuse gammas give an energy for any position".format(*source_deg)
    ]
