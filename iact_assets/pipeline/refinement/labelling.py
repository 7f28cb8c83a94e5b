"""The start of a round: its images are gathered, and the teacher labels the observed ones."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.learning.model import load_model
from iact_assets.learning.refinement.conditions import Conditions
from iact_assets.learning.refinement.material import Material, representatives
from iact_assets.learning.refinement.recipes import pseudo_labels
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.models.summaries import Provenance, Tensors
from iact_assets.pipeline.refinement.material import Gatherer
from iact_assets.pipeline.refinement.rounds import Round
from iact_assets.pipeline.refinement.steps import Labelled
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.refinement_figures import confidence_figure
from iact_assets.science.columns import TRAIN
from iact_assets.store.objects import fingerprint, make_object
from iact_assets.store.records import ModelRecord, Result, Summary
from iact_assets.store.tables import write_view_columns
from iact_assets.store.tensors import open_tensors, write_tensors

LABELS_FILE = "labels.npz"


@dataclass(frozen=True, kw_only=True)
class _Gathered(Summary):
    counts: list[int]
    provenance: Provenance
    matched_to: list[dict[str, Any]]


@dataclass(frozen=True)
class Labelling:
    context: Context
    round: Round
    number: int
    parent: ModelRecord
    teacher: ModelRecord
    tensors: Result[Tensors]
    runs: list[FilePart]
    simulations: list[FilePart]

    def __call__(self, folder: Path) -> Labelled:
        context, parent, name = self.context, self.parent, f"round-{fingerprint(self.round, self.number)}"
        gathered = make_object(context.layout, name, _Gathered, self._gather)
        images = open_tensors(context.layout.objects / name, camera_of(context, parent.camera))
        material = Material(images, tuple(gathered.counts))
        labels = pseudo_labels(load_model(context.folder_of(self.teacher)), material, context.settings.refinement)

        np.savez(folder / LABELS_FILE, allow_pickle=False, **labels._asdict())
        columns = {
            "image_uid": images.columns["image_uid"][labels.rows],
            "pseudo_label": labels.primary_id,
            "confidence": labels.confidence,
            "camera": parent.camera,
            "intensity_cut": parent.intensity_cut,
            "round": self.number,
            "model_id": self.teacher.model_id,
        }
        write_view_columns(folder, "pseudo_labels", [columns])
        (folder / "confidence.png").write_bytes(png_bytes(confidence_figure(labels.confidence, labels.is_gamma)))
        shown = {
            "round": self.number,
            "recipe": self.round.settings["recipe"],
            "teacher": self.teacher.model_id,
            "runs": len(set(self.round.runs.values())),
            "labelled gamma": int(labels.is_gamma.sum()),
            "labelled hadron": int(np.sum(~labels.is_gamma)),
            "left unlabelled": len(material.rows("observed", TRAIN)) - len(labels.rows),
        }
        summary = replace(gathered, uses=[name], shown=shown | gathered.shown)
        return Labelled(**vars(summary), round=self.round, number=self.number)

    def _gather(self, folder: Path) -> _Gathered:
        rings = [load_model(self.context.folder_of(model)).halo_rings for model in (self.parent, self.teacher)]
        halo_rings, seed = min(rings) if min(rings) < 0 else max(rings), self.parent.seed + 2 * self.number
        gatherer = Gatherer(self.context, self.tensors, self.simulations, halo_rings, seed)
        earlier = [Conditions(**found) for found in self.parent.settings.get("matched_to", ())]
        material = gatherer.gather(self.runs, earlier)
        write_tensors(folder, [material.images])
        return _Gathered(
            counts=list(material.counts),
            notes=gatherer.notes,
            provenance=self.tensors.summary.provenance,
            matched_to=[asdict(found) for found in representatives([*earlier, *gatherer.conditions])],
            shown={
                "matched simulations": material.counts[0],
                "measured conditions": "".join(f"- {found}\n" for found in gatherer.conditions) or "none",
            },
        )
