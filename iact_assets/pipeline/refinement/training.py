"""The champion, trained on for one round."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from iact_assets.learning.model import load_model
from iact_assets.learning.refinement.recipes import refine
from iact_assets.learning.refinement.self_training import PseudoLabels
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.provenance import model_record
from iact_assets.pipeline.refinement.labelling import LABELS_FILE
from iact_assets.pipeline.refinement.material import open_material
from iact_assets.pipeline.refinement.steps import Labelled, Refined
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.model_figures import learning_curve_figure
from iact_assets.store.records import ModelRecord, Result


def train_on(context: Context, labelled: Result[Labelled], parent: ModelRecord, folder: Path) -> Refined:
    this, training = labelled.summary.round, context.settings.training
    model = load_model(context.folder_of(parent))
    model.settings = replace(model.settings, device=training.device, progress_bar=training.progress_bar)
    with np.load(context.folder_of(labelled) / LABELS_FILE) as stored:
        labels = PseudoLabels(**stored)
    resume = context.layout.resume_folder(labelled.object)
    model = refine(model, open_material(context, labelled), labels, RefinementSettings(**this.settings), resume)
    model.save(folder)
    (folder / "learning_curve.png").write_bytes(png_bytes(learning_curve_figure(model.history)))
    shutil.rmtree(resume, ignore_errors=True)
    # Without its shelves, a round gives the same model_id as in store format 1.
    identity = {name: value for name, value in vars(this).items() if name != "shelves"}
    record = model_record(
        labelled,
        labelled.summary.provenance,
        f"refined{labelled.summary.number}",
        (identity,),
        kind="refined",
        architecture=parent.architecture,
        tasks=parent.tasks,
        n_train=parent.n_train,
        settings=parent.settings | {"refinement": this.settings, "matched_to": labelled.summary.matched_to},
        seed=parent.seed,
        parent_id=parent.model_id,
        refined_on=sorted(set(this.runs.values())),
    )
    shown = {"model": record.model_id, "parent": parent.model_id, "epochs": len(model.history)}
    return Refined(models=[record], labelled=labelled.fingerprint, shown=shown)
