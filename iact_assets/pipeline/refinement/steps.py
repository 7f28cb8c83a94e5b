"""The four steps of a round of refinement."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.quality import good_runs
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import CLEANED_EVENTS, RUN_QUALITY, Plan, Step, Task, Work, kept
from iact_assets.pipeline.models.steps import BASELINE, CHAMPION, TENSORS, plan_evaluation
from iact_assets.pipeline.models.summaries import AboutModel, Provenance
from iact_assets.pipeline.refinement.rounds import Judged, Round, next_round
from iact_assets.store.layout import StoreError
from iact_assets.store.records import Result, Scope, Summary


@dataclass(frozen=True, kw_only=True)
class Labelled(Summary):
    """The round's images are in the first object that it uses."""

    round: Round
    number: int
    counts: list[int]
    provenance: Provenance
    matched_to: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Refined(Summary):
    labelled: str
    """The fingerprint of its pseudo-labels."""


def _decided(snapshot: Snapshot, scope: Scope, cut: int) -> list[Result[Judged]]:
    return [result for result in snapshot.history(REFINED_CHAMPION, cut) if result.scope == scope]


def _is_finished(snapshot: Snapshot, labelled: Result[Labelled]) -> bool:
    return labelled.summary.round.n_decided < len(_decided(snapshot, labelled.scope, labelled.cut or 0))


def needs_mending(snapshot: Snapshot, cut: int) -> bool:
    """Whether a result of a finished round is damaged. That is made again at once, and no new round starts before."""
    finished = {scope for scope, last in snapshot.results(PSEUDO_LABELS, cut).items() if _is_finished(snapshot, last)}
    results = (result for step in STEPS for result in snapshot.results(step, cut).values())
    return any(not result.is_whole and result.scope in finished for result in results)


def _good_runs_of(snapshot: Snapshot, this: Round, camera: str, cut: int) -> list[FilePart]:
    shelves = sorted({record.shelf for record in map(snapshot.ledger.file, this.runs.values()) if record})
    return [found for shelf in shelves for found in good_runs(snapshot, camera, shelf, cut) if found.key in this.runs]


def _plan_labels(snapshot: Snapshot, cut: int) -> Plan[Labelled]:
    """The next round, or else the last one if it was finished. One that can no longer finish is dropped."""
    tasks: Plan[Labelled] = []

    def prepare(this: Round, number: int, camera: str) -> Work[Labelled]:
        from iact_assets.pipeline.refinement.labelling import Labelling

        if (tensors := snapshot.result(TENSORS, cut, camera)) is None:
            raise StoreError("the simulations of its round have been withdrawn")
        parent, teacher = map(snapshot.registry.model, (this.parent_id, this.teacher_id))
        runs, simulations = _good_runs_of(snapshot, this, camera, cut), snapshot.labelled_parts(camera, cut)
        return Labelling(snapshot.context, this, number, parent, teacher, tensors, runs, simulations)

    for champion in snapshot.registry.champions(cut):
        scope = Scope(champion.camera)
        last = snapshot.results(PSEUDO_LABELS, cut).get(scope)
        wanted = (
            None if needs_mending(snapshot, cut) else next_round(snapshot, champion, _decided(snapshot, scope, cut))
        )
        if wanted is None and last and _is_finished(snapshot, last):
            tasks += kept(last)
            wanted = None if last.is_whole else last.summary.round
        if wanted:
            # A round that was dropped and comes back is labelled anew, since its images may have been deleted.
            rounds = (found for found in snapshot.history(PSEUDO_LABELS, cut) if found.scope == scope)
            number = 1 + sum(found.superseded or found.summary.round != wanted for found in rounds)
            tasks.append(Task(scope, (wanted, number), partial(prepare, wanted, number, scope.camera)))
    return tasks


PSEUDO_LABELS = Step(
    "pseudo_labels",
    "refinement",
    "Images of the new observed runs that the teacher is sure of, labelled with its answer; and the simulations, "
    "matched to the noise, dead pixels, throughput and blur measured in those runs.",
    Labelled,
    reads=(CLEANED_EVENTS, RUN_QUALITY, TENSORS, CHAMPION),
    plan=_plan_labels,
    needs="a champion that gives gammaness and is not pinned, and a good observed run not yet used",
    views=("pseudo_labels",),
    is_nightly=True,
    keeps_history=True,
)


def _plan_checkpoint(snapshot: Snapshot, cut: int) -> Plan[Refined]:
    def prepare(labelled: Result[Labelled]) -> Work[Refined]:
        from iact_assets.pipeline.refinement.training import train_on

        return partial(train_on, snapshot.context, labelled, snapshot.registry.model(labelled.summary.round.parent_id))

    tasks: Plan[Refined] = []
    for scope, labelled in snapshot.results(PSEUDO_LABELS, cut).items():
        finished = (
            kept(snapshot.results(REFINED_CHECKPOINT, cut).get(scope)) if _is_finished(snapshot, labelled) else []
        )
        tasks += finished or [Task(scope, labelled.fingerprint, partial(prepare, labelled))]
    return tasks


REFINED_CHECKPOINT = Step(
    "refined_checkpoint",
    "refinement",
    "The champion, fine-tuned on the pseudo-labels and the matched simulations.",
    Refined,
    reads=(PSEUDO_LABELS,),
    plan=_plan_checkpoint,
    needs="pseudo-labels",
    is_nightly=True,
    keeps_history=True,
    trains=True,
)

REFINED_EVALUATION = Step(
    "refined_evaluation",
    "refinement",
    "ROC, Q, energy and angular error of the refined network, on the same unmatched test events as every other model.",
    AboutModel,
    reads=(TENSORS, BASELINE, REFINED_CHECKPOINT),
    plan=partial(plan_evaluation, REFINED_CHECKPOINT),
    needs="a refined network",
    views=("evaluation",),
    is_nightly=True,
    keeps_history=True,
)


def _plan_gate(snapshot: Snapshot, cut: int) -> Plan[Judged]:
    def prepare(labelled: Result[Labelled], model_id: str) -> Work[Judged]:
        from iact_assets.pipeline.models.gate import Standing
        from iact_assets.pipeline.refinement.gate import judge_round

        this, challenger = labelled.summary.round, snapshot.registry.model(model_id)
        are_good = len(_good_runs_of(snapshot, this, challenger.camera, cut)) == len(this.runs)
        return partial(judge_round, snapshot.context, labelled, challenger, Standing.of(snapshot, challenger), are_good)

    tasks: Plan[Judged] = []
    for scope, labelled in snapshot.results(PSEUDO_LABELS, cut).items():
        trained = snapshot.results(REFINED_CHECKPOINT, cut).get(scope)
        if _is_finished(snapshot, labelled):
            tasks += kept(snapshot.results(REFINED_CHAMPION, cut).get(scope))
        elif trained and trained.summary.labelled == labelled.fingerprint:
            tasks.append(
                Task(scope, labelled.fingerprint, partial(prepare, labelled, trained.summary.models[0].model_id))
            )
    return tasks


REFINED_CHAMPION = Step(
    "refined_champion",
    "refinement",
    "The gate. The refined network takes over only if it is better on simulations matched to the runs, no worse on "
    "the others, and treats held-out observed images as it treats the matched ones.",
    Judged,
    reads=(RUN_QUALITY, PSEUDO_LABELS, REFINED_CHECKPOINT, REFINED_EVALUATION),
    plan=_plan_gate,
    needs="a refined network",
    views=("promotions",),
    is_nightly=True,
    keeps_history=True,
    is_decision=True,
    is_reused=False,
)

STEPS: tuple[Step[Any, Any], ...] = (PSEUDO_LABELS, REFINED_CHECKPOINT, REFINED_EVALUATION, REFINED_CHAMPION)
