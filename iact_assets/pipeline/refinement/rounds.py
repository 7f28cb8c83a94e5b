"""Which observed runs a champion should be refined on next. All of it follows from the ledger."""

from dataclasses import asdict, dataclass, field
from typing import Any

from iact_assets.pipeline.engine.quality import evenly, good_runs, shelf_qualities
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import TENSORS
from iact_assets.store.records import ModelRecord, Result, Summary

MOST_FILES_IN_A_ROUND = 256
_MOST_SHELVES_READ = 3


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
    shelves: list[str] = field(default_factory=list)
    """The good runs of each shelf that it stands for, as a fingerprint. Of many, `runs` is an even sample."""


@dataclass(frozen=True, kw_only=True)
class Judged(Summary):
    """The gate's result."""

    round: Round
    is_void: bool


def next_round(snapshot: Snapshot, champion: ModelRecord, decided: list[Result[Judged]]) -> Round | None:
    """None if there is nothing to refine, or nothing new to refine it on."""
    camera, cut, settings = champion.camera, champion.intensity_cut, snapshot.settings.refinement
    teacher = snapshot.registry.champion(camera, cut if settings.teacher_cut is None else settings.teacher_cut)
    tensors = snapshot.result(TENSORS, cut, camera)
    if not (teacher and tensors) or snapshot.registry.title(camera, cut).is_pinned:
        return None
    if not all("gammaness" in tasks for tasks in (champion.tasks, teacher.tasks, tensors.summary.network_tasks)):
        return None
    earlier = _standing_rounds(snapshot, champion, decided)
    used, covered = {key for done in earlier for key in done.runs}, {name for done in earlier for name in done.shelves}
    fresh = {n: quality for n, quality in shelf_qualities(snapshot, camera).items() if quality.good not in covered}
    runs = []
    for number, quality in fresh.items():
        cleanings = snapshot.shares(camera)[number].cleanings
        if len(fresh) > _MOST_SHELVES_READ and all(model.suits(c) for model in (champion, teacher) for c in cleanings):
            runs += [(run.key, run.file_id) for run in quality.sample if run.brightest_pe >= cut]
        elif any(champion.suits(cleaning) and teacher.suits(cleaning) for cleaning in cleanings):
            good = good_runs(snapshot, camera, number, cut)
            runs += [
                (f.key, f.file_id) for f in good if champion.suits(f.part.cleaning) and teacher.suits(f.part.cleaning)
            ]
    chosen = dict(evenly([run for run in runs if run[0] not in used], MOST_FILES_IN_A_ROUND))
    shelves = [quality.good for quality in fresh.values()]
    return (
        Round(champion.model_id, teacher.model_id, chosen, asdict(settings), len(decided), shelves) if chosen else None
    )


def _standing_rounds(snapshot: Snapshot, champion: ModelRecord, decided: list[Result[Judged]]) -> list[Round]:
    """Those decided since the same supervised model.

    The runs of a round that a withdrawal undid are fresh again; those of one that the user undid are not.
    """
    registry, rounds = snapshot.registry, []
    ancestor = registry.supervised_ancestor(champion)
    heads = [champion, *map(registry.model, registry.title(champion.camera, champion.intensity_cut).deposed_by_user)]
    standing = {found.model_id for head in heads for found in registry.lineage(head)}
    for result in decided:
        if (decision := result.summary.decision) and not result.summary.is_void:
            is_kin = registry.supervised_ancestor(registry.model(decision.model_id)) == ancestor
            if is_kin and (decision.action == "refuse" or decision.model_id in standing):
                rounds.append(result.summary.round)
    return rounds
