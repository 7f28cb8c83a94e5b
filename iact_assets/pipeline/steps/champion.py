"""champion: the gate that a newly trained network must pass."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.refinement.rounds import untainted
from iact_assets.store.objects import Summary
from iact_assets.store.records import Decision, ModelRecord, Result


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    tasks, all_tensors = [], snapshot.results("square_tensors", cut)
    for camera, evaluated in snapshot.results("evaluation", cut).items():
        if camera in all_tensors:
            challenger = snapshot.registry.model(evaluated.summary["model_id"])
            held = snapshot.registry.champion(camera, cut)
            tainted_id = held.model_id if held and untainted(snapshot, held) != held else None
            inputs = (challenger.model_id, snapshot.registry.title(camera, cut).is_pinned, tainted_id)
            tasks.append(Task(camera, inputs, partial(_make, snapshot, challenger, all_tensors[camera])))
    return tasks


def decision_summary(snapshot: Snapshot, challenger: ModelRecord, is_promoted: bool, reason: str) -> Summary:
    """Records the gate's verdict along with the result."""
    camera, cut = challenger.camera, challenger.intensity_cut
    decision = Decision(camera, cut, "promote" if is_promoted else "refuse", challenger.model_id, reason)
    holder = (None if is_promoted else snapshot.registry.champion(camera, cut)) or challenger
    history = [earlier for earlier in snapshot.ledger.decisions if (earlier.camera, earlier.cut) == (camera, cut)]
    lines = [f"- **{entry.action}** `{entry.model_id}`: {entry.reason}" for entry in [*history, decision][:-11:-1]]
    shown = {
        "champion": holder.model_id,
        "decision": decision.action,
        "reason": reason,
        "history": "\n".join(lines) + "\n",
    }
    return {"decision": asdict(decision), "shown": shown}


def _make(snapshot: Snapshot, challenger: ModelRecord, tensors: Result, folder: Path) -> Summary:
    registry = snapshot.registry
    incumbent = registry.champion(challenger.camera, challenger.intensity_cut)
    title = registry.title(challenger.camera, challenger.intensity_cut)
    if incumbent is None:
        return decision_summary(snapshot, challenger, True, "the first model for this camera and cut")
    if not title.is_pinned and (clean := untainted(snapshot, incumbent)) != incumbent:
        reason = f"{incumbent.model_id} was refined on a run that has since been withdrawn"
        return decision_summary(snapshot, clean, True, reason)
    ancestor = registry.supervised_ancestor(incumbent)
    if ancestor.model_id == challenger.model_id or challenger.model_id in title.deposed_by_user:
        return {"shown": {"champion": incumbent.model_id, "decision": "no new challenger"}}
    if title.is_pinned:
        return decision_summary(snapshot, challenger, False, f"{incumbent.model_id} is pinned")
    if not set(ancestor.training_parts) <= set(challenger.training_parts):
        reason = f"{incumbent.model_id} learnt from images that have since been changed or withdrawn"
        return decision_summary(snapshot, challenger, True, reason)
    # A refined champion is tuned to observed data; on simulations its ancestor is the fair opponent.
    return decision_summary(snapshot, challenger, *_contest(snapshot, ancestor, challenger, tensors))


def _contest(snapshot: Snapshot, incumbent: ModelRecord, challenger: ModelRecord, tensors: Result) -> tuple[bool, str]:
    from iact_assets.learning.model import load_model
    from iact_assets.pipeline.models.training_data import TrainingData
    from iact_assets.science.comparison import compare_scores

    if lost := set(incumbent.tasks) - set(challenger.tasks):
        return False, f"it does not give {' or '.join(sorted(lost))}, which {incumbent.model_id} does"
    if gained := set(challenger.tasks) - set(incumbent.tasks):
        return True, f"it adds {' and '.join(sorted(gained))} to what {incumbent.model_id} gives"
    data = TrainingData.of(snapshot, tensors)
    rows = data.with_pixels(data.validation)
    old, new = (load_model(snapshot.folder_of(record)).predict(data.images, rows) for record in (incumbent, challenger))
    differences = compare_scores(data.columns(rows), old, new)
    worse = [difference for difference in differences if difference.is_worse]
    verdict = f"{'worse' if worse else 'no worse'} than {incumbent.model_id} on {len(rows)} validation images"
    return not worse, f"{verdict}: {'; '.join(map(str, worse or differences))}"


STEP = Step(
    "champion",
    "training",
    "The model that makes the predictions. A new network takes over unless it is worse on validation events.",
    after=("evaluation",),
    plan=plan,
    needs="an evaluated network",
    views=("promotions",),
    is_decision=True,
)
