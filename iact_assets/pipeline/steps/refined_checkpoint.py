"""refined_checkpoint: the champion, trained on for one round."""

import shutil
from functools import partial
from pathlib import Path

from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.models.provenance import model_entry
from iact_assets.pipeline.refinement.rounds import Round
from iact_assets.pipeline.steps.pseudo_labels import LABELS_FILE
from iact_assets.store.objects import Summary
from iact_assets.store.records import Result


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    return [
        Task(camera, labelled.fingerprint, partial(_make, snapshot, labelled))
        for camera, labelled in snapshot.results("pseudo_labels", cut).items()
    ]


def _make(snapshot: Snapshot, labelled: Result, folder: Path) -> Summary:
    from dataclasses import replace

    import numpy as np

    from iact_assets.learning.model import load_model
    from iact_assets.learning.refinement.recipes import refine
    from iact_assets.learning.refinement.self_training import PseudoLabels
    from iact_assets.pipeline.refinement.material import open_material
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.model_figures import learning_curve_figure

    this, training = Round.of(labelled), snapshot.settings.training
    parent = snapshot.registry.model(this.parent_id)
    model = load_model(snapshot.folder_of(parent))
    model.settings = replace(model.settings, device=training.device, progress_bar=training.progress_bar)
    with np.load(snapshot.folder_of(labelled) / LABELS_FILE) as stored:
        labels = PseudoLabels(**stored)
    resume = snapshot.layout.resume_folder(labelled.object)
    model = refine(model, open_material(snapshot, labelled), labels, RefinementSettings(**this.settings), resume)
    model.save(folder)
    (folder / "learning_curve.png").write_bytes(png_bytes(learning_curve_figure(model.history)))
    shutil.rmtree(resume, ignore_errors=True)
    entry = model_entry(
        labelled,
        f"refined{labelled.summary['number']}",
        this,
        kind="refined",
        architecture=parent.architecture,
        tasks=parent.tasks,
        n_train=parent.n_train,
        settings=parent.settings | {"refinement": this.settings, "matched_to": labelled.summary["matched_to"]},
        seed=parent.seed,
        parent_id=parent.model_id,
        refined_on=sorted({*parent.refined_on, *this.runs.values()}),
    )
    shown = {"model": entry["model_id"], "parent": parent.model_id, "epochs": len(model.history)}
    return {"models": [entry], "labelled": labelled.fingerprint, "shown": shown}


STEP = Step(
    "refined_checkpoint",
    "refinement",
    "The champion, fine-tuned on the pseudo-labels and the matched simulations.",
    after=("pseudo_labels",),
    plan=plan,
    needs="pseudo-labels",
    is_nightly=True,
    keeps_history=True,
)
