"""pseudo_labels: the start of a round of refinement."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.refinement.rounds import Round, decided_rounds, history, next_round
from iact_assets.store.objects import Summary, fingerprint, make_object

LABELS_FILE = "labels.npz"


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    """The next round, or else the last one if it was finished. One that can no longer finish is dropped."""
    tasks = []
    for champion in snapshot.registry.champions(cut):
        camera, wanted = champion.camera, next_round(snapshot, champion)
        if wanted is None and (last := snapshot.results("pseudo_labels", cut).get(camera)):
            is_finished = Round.of(last).n_decided < len(decided_rounds(snapshot, camera, cut))
            wanted = Round.of(last) if is_finished else None
        if wanted:
            # A round that was dropped and comes back is labelled anew, since its images may have been deleted.
            earlier = [
                found
                for found in history(snapshot, "pseudo_labels", camera, cut)
                if found.superseded or Round.of(found) != wanted
            ]
            tasks.append(Task(camera, (wanted, len(earlier) + 1), partial(_make, snapshot, wanted, len(earlier) + 1)))
    return tasks


def _make(snapshot: Snapshot, this: Round, number: int, folder: Path) -> Summary:
    import numpy as np

    from iact_assets.learning.model import load_model
    from iact_assets.learning.refinement.material import Material
    from iact_assets.learning.refinement.recipes import pseudo_labels
    from iact_assets.pipeline.ingest.images import camera_of
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.refinement_figures import confidence_figure
    from iact_assets.science.columns import TRAIN
    from iact_assets.store.tables import write_view_columns
    from iact_assets.store.tensors import open_tensors

    parent = snapshot.registry.model(this.parent_id)
    teacher = load_model(snapshot.folder_of(snapshot.registry.model(this.teacher_id)))
    name = f"round-{fingerprint(this, number)}"
    gathered = make_object(snapshot.layout, name, partial(_gather, snapshot, this, number))
    images = open_tensors(snapshot.layout.objects / name, camera_of(snapshot, parent.camera))
    material = Material(images, tuple(gathered["counts"]))
    labels = pseudo_labels(teacher, material, snapshot.settings.refinement)

    np.savez(folder / LABELS_FILE, allow_pickle=False, **labels._asdict())
    columns = {
        "image_uid": images.columns["image_uid"][labels.rows],
        "pseudo_label": labels.primary_id,
        "confidence": labels.confidence,
        "camera": parent.camera,
        "intensity_cut": parent.intensity_cut,
        "round": number,
        "model_id": this.teacher_id,
    }
    write_view_columns(folder, "pseudo_labels", [columns])
    (folder / "confidence.png").write_bytes(png_bytes(confidence_figure(labels.confidence, labels.is_gamma)))
    shown = {
        "round": number,
        "recipe": this.settings["recipe"],
        "teacher": this.teacher_id,
        "runs": len(set(this.runs.values())),
        "labelled gamma": int(labels.is_gamma.sum()),
        "labelled hadron": int(np.sum(~labels.is_gamma)),
        "left unlabelled": len(material.rows("observed", TRAIN)) - len(labels.rows),
    }
    return gathered | {"round": asdict(this), "number": number, "uses": [name], "shown": shown | gathered["shown"]}


def _gather(snapshot: Snapshot, this: Round, number: int, folder: Path) -> Summary:
    from iact_assets.learning.model import load_model
    from iact_assets.learning.refinement.conditions import Conditions
    from iact_assets.learning.refinement.material import representatives
    from iact_assets.pipeline.refinement.material import Gatherer
    from iact_assets.store.tensors import write_tensors

    parent, teacher = map(snapshot.registry.model, (this.parent_id, this.teacher_id))
    rings = [load_model(snapshot.folder_of(model)).halo_rings for model in (parent, teacher)]
    tensors = snapshot.results("square_tensors", parent.intensity_cut)[parent.camera]
    gatherer = Gatherer(snapshot, tensors, min(rings) if min(rings) < 0 else max(rings), parent.seed + 2 * number)
    earlier = [Conditions(**found) for found in parent.settings.get("matched_to", ())]
    material = gatherer.gather([found for found in snapshot.parts if found.key in this.runs], earlier)
    write_tensors(folder, [material.images])
    return {
        "counts": material.counts,
        "notes": gatherer.notes,
        "provenance": tensors.summary["provenance"],
        "matched_to": [asdict(found) for found in representatives([*earlier, *gatherer.conditions])],
        "shown": {
            "matched simulations": material.counts[0],
            "measured conditions": "".join(f"- {found}\n" for found in gatherer.conditions) or "none",
        },
    }


STEP = Step(
    "pseudo_labels",
    "refinement",
    "Images of the new observed runs that the teacher is sure of, labelled with its answer; and the simulations, "
    "matched to the noise, dead pixels, throughput and blur measured in those runs.",
    after=("predictions",),
    plan=plan,
    needs="a champion that gives gammaness and is not pinned, and a good observed run not yet used",
    views=("pseudo_labels",),
    is_nightly=True,
    keeps_history=True,
)
