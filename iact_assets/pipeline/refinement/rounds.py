"""Which observed runs a champion should be refined on next. All of it follows from the ledger."""

from dataclasses import asdict, dataclass
from typing import Any

from iact_assets.pipeline.engine.quality import good_runs
from iact_assets.pipeline.engine.registry import Registry
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import ModelRecord, Result


@dataclass(frozen=True)
class Round:
    """All that one round of refinement depends on."""

    parent_id: str
    teacher_id: str
    runs: dict[str, str]
    """The file_id of each observed part, by the part's key."""
    settings: dict[str, Any]
    n_decided: int
    """Rounds of this camera and cut that the gate has already seen."""

    @classmethod
    def of(cls, result: Result) -> Round:
        """From a result of any of the nightly steps but the evaluation."""
        return cls(**result.summary["round"])

    @property
    def key(self) -> str:
        return fingerprint(self)


def next_round(snapshot: Snapshot, champion: ModelRecord) -> Round | None:
    """None if there is nothing to refine, or nothing new to refine it on."""
    camera, cut, settings = champion.camera, champion.intensity_cut, snapshot.settings.refinement
    teacher = snapshot.registry.champion(camera, cut if settings.teacher_cut is None else settings.teacher_cut)
    tensors = snapshot.results("square_tensors", cut).get(camera)
    if not (teacher and tensors) or snapshot.registry.title(camera, cut).is_pinned:
        return None
    if not all("gammaness" in tasks for tasks in (champion.tasks, teacher.tasks, tensors.summary["network_tasks"])):
        return None
    used = _used_runs(snapshot, champion)
    runs = {
        found.key: found.file_id
        for found in good_runs(snapshot, camera, cut)
        if found.key not in used and champion.suits(found.part) and teacher.suits(found.part)
    }
    n_decided = len(decided_rounds(snapshot, camera, cut))
    return Round(champion.model_id, teacher.model_id, runs, asdict(settings), n_decided) if runs else None


def decided_rounds(snapshot: Snapshot, camera: str, cut: int) -> list[Result]:
    return history(snapshot, "refined_champion", camera, cut)


def history(snapshot: Snapshot, step: str, camera: str, cut: int) -> list[Result]:
    return [found for found in snapshot.ledger.results if (found.step, found.scope, found.cut) == (step, camera, cut)]


def withdrawn_runs(snapshot: Snapshot, camera: str, cut: int) -> list[str]:
    """The files that some model of this camera and cut was refined on, and that have since been withdrawn."""
    models = (m for m in snapshot.registry.models.values() if (m.camera, m.intensity_cut) == (camera, cut))
    files = snapshot.ledger.files
    learnt = {file_id for model in models for file_id in model.refined_on}
    return sorted(file_id for file_id in learnt if file_id not in files or files[file_id].withdrawn)


def untainted(snapshot: Snapshot, model: ModelRecord) -> ModelRecord:
    """The model itself, or else its nearest ancestor that learnt from no withdrawn run."""
    withdrawn = set(withdrawn_runs(snapshot, model.camera, model.intensity_cut))
    return next(found for found in _lineage(snapshot.registry, model) if withdrawn.isdisjoint(found.refined_on))


def _used_runs(snapshot: Snapshot, champion: ModelRecord) -> set[str]:
    """Of the rounds decided since the same supervised model.

    The runs of a round that a withdrawal undid are fresh again; those of one that the user undid are not.
    """
    registry, place = snapshot.registry, (champion.camera, champion.intensity_cut)
    ancestor = registry.supervised_ancestor(champion)
    heads = [champion, *map(registry.model, registry.title(*place).deposed_by_user)]
    standing = {found.model_id for head in heads for found in _lineage(registry, head)}
    used: set[str] = set()
    for result in decided_rounds(snapshot, *place):
        if result.summary["is_void"]:
            continue
        challenger = registry.model(result.summary["decision"]["model_id"])
        was_refused = result.summary["decision"]["action"] == "refuse"
        if registry.supervised_ancestor(challenger) == ancestor and (was_refused or challenger.model_id in standing):
            used.update(Round.of(result).runs)
    return used


def _lineage(registry: Registry, model: ModelRecord) -> list[ModelRecord]:
    """The model, then its parent, and so on."""
    found = [model]
    while found[-1].parent_id:
        found.append(registry.model(found[-1].parent_id))
    return found
