"""refined_champion: the gate that a refined network must pass."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.quality import good_runs
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.refinement.rounds import Round
from iact_assets.pipeline.steps.champion import decision_summary
from iact_assets.store.objects import Summary
from iact_assets.store.records import ModelRecord, Result


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks = []
    for camera, labelled in snapshot.results("pseudo_labels", cut).items():
        trained = snapshot.results("refined_checkpoint", cut).get(camera)
        if trained and trained.summary["labelled"] == labelled.fingerprint:
            challenger = snapshot.registry.model(trained.summary["models"][0]["model_id"])
            tasks.append(Task(camera, labelled.fingerprint, partial(_make, snapshot, labelled, challenger)))
    return tasks


def _make(snapshot: Snapshot, labelled: Result, challenger: ModelRecord, folder: Path) -> Summary:
    from iact_assets.learning.model import load_model
    from iact_assets.learning.refinement.gate import judge
    from iact_assets.pipeline.refinement.material import open_material
    from iact_assets.reports.figures import png_bytes
    from iact_assets.reports.refinement_figures import gate_figure

    this = Round.of(labelled)
    if change := _change_since_start(snapshot, this, challenger):
        return decision_summary(snapshot, challenger, False, change) | {"round": asdict(this), "is_void": True}
    old, new = (
        load_model(snapshot.folder_of(model)) for model in (snapshot.registry.model(this.parent_id), challenger)
    )
    verdict = judge(old, new, open_material(snapshot, labelled))
    reason = "; ".join([verdict.reason, *labelled.summary["notes"]])
    summary = decision_summary(snapshot, challenger, verdict.is_promoted, reason)
    if verdict.checks:
        (folder / "gate.png").write_bytes(png_bytes(gate_figure(verdict.checks)))
        lines = [
            f"| {name} | {champion:.4f} | {found:.4f} | {error:.4f} | {'passed' if is_passed else '**failed**'} |\n"
            for name, champion, found, error, is_passed in verdict.checks
        ]
        header = "| Check | Champion | Challenger | Error of the difference | |\n|---|---|---|---|---|\n"
        summary["shown"]["checks"] = header + "".join(lines)
    return summary | {"round": asdict(this), "is_void": False}


def _change_since_start(snapshot: Snapshot, this: Round, challenger: ModelRecord) -> str | None:
    """What makes the round void. Its runs then stay fresh."""
    place = challenger.camera, challenger.intensity_cut
    title = snapshot.registry.title(*place)
    if title.holders[-1] != this.parent_id:
        return f"its parent {this.parent_id} is no longer champion"
    if title.is_pinned:
        return f"{this.parent_id} is pinned"
    if this.runs.keys() - {found.key for found in good_runs(snapshot, *place)}:
        return "a run that it learnt from has since been withdrawn, changed or judged bad"
    return None


STEP = Step(
    "refined_champion",
    "refinement",
    "The gate. The refined network takes over only if it is better on simulations matched to the runs, no worse on "
    "the others, and treats held-out observed images as it treats the matched ones.",
    after=("refined_evaluation",),
    plan=plan,
    needs="a refined network",
    views=("promotions",),
    is_nightly=True,
    keeps_history=True,
    is_decision=True,
)
