"""Doing a step's tasks that are out of date, and recording their results."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Kept, ShelfTask, Step, Task, Work, fingerprint_of, is_up_to_date
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import now
from iact_assets.store.objects import delete, fingerprint, inventory_of, make_object
from iact_assets.store.records import Failure, Result, Scope, Summary

TRAINING_LOCK = "training"
_MOST_UNRECORDED = 2000  # more would hold the ledger for seconds


@dataclass(frozen=True)
class StepOutcome[S]:
    results: list[Result[S]]
    n_computed: int


def run_step[S: Summary](layout: Layout, step: Step[S, Any], cut: int) -> StepOutcome[S]:
    """Other steps, and this one for other cuts, may run beside it.

    The results replace the old ones together or, if there are thousands, a few shelves at a time. If a task fails, the
    others are still done and recorded.
    """
    key = step.cut_key(cut)
    # Both gates write the same title.
    with layout.working(), layout.lock(f"{'title' if step.is_decision else step.name}-{key}"):
        run = _Run(Snapshot.take(layout), step, cut)
        results = run.bring_up_to_date(step.tasks(run.snapshot, cut), run.snapshot.results(step, key))
        run.record()
        publish(layout)
    if run.errors:
        raise run.errors[0][1]
    return StepOutcome(results, run.n_computed)


@dataclass
class _Run:
    snapshot: Snapshot
    step: Step[Any, Any]
    cut: int
    fresh: list[Result[Any]] = field(default_factory=list)
    replaced: list[Result[Any]] = field(default_factory=list)
    errors: list[tuple[Scope, Exception]] = field(default_factory=list)
    n_computed: int = 0

    @property
    def key(self) -> int | None:
        return self.step.cut_key(self.cut)

    def bring_up_to_date(
        self, tasks: dict[str, Any], before: dict[Scope, Result[Any]], owner: Scope | None = None
    ) -> list[Result[Any]]:
        """The results of the tasks. A task that fails keeps its earlier one, if it has one."""
        scopes = {task.scope for task in tasks.values()}
        after = {scope: result for scope, result in before.items() if scope in scopes}
        for scope in before.keys() - scopes:
            self.replaced += [
                before[scope],
                *(() if owner else self.snapshot.pieces(self.step, self.key, scope).values()),
            ]
        for wanted, task in tasks.items():
            if isinstance(task, Kept) or is_up_to_date(before, wanted, task):
                continue
            try:
                after[task.scope] = self._do(wanted, task, owner)
            except Exception as error:
                self.errors.append((task.scope, error))
                continue
            self.replaced += [before[task.scope]] if task.scope in before else []
            self.fresh.append(after[task.scope])
            if owner is None:
                self.n_computed += 1
                if len(self.fresh) > _MOST_UNRECORDED:
                    self.record()
        return [after[task.scope] for task in tasks.values() if task.scope in after]

    def record(self) -> None:
        causes = "; ".join(f"{scope}: {_words(error)}" for scope, error in self.errors[:3])
        with change_ledger(self.snapshot.layout) as change:
            for result in self.replaced:
                if self.step.keeps_history:
                    change.put(replace(result, superseded=True, uses=[]))
                else:
                    change.remove(result)
            for result in self.fresh:
                change.put(result)
                if result.summary.decision:
                    change.decide(result.summary.decision)
            (change.put if causes else change.remove)(Failure(self.step.name, self.key, causes))
        self.fresh, self.replaced = [], []

    def _do(self, wanted: str, task: Task[Any] | ShelfTask[Any, Any], owner: Scope | None) -> Result[Any]:
        if owner is None:
            self._refuse_unsound_inputs(task.scope.camera)
        if isinstance(task, Task):
            kind = self.step.piece if owner else self.step.summary
            return replace(self._made(wanted, task.scope, kind, task.prepare), owner=owner, part=task.part)
        edition, n_errors = self.step.edition(self.snapshot, self.cut), len(self.errors)
        tasks = {fingerprint_of(piece, edition): piece for piece in task.pieces()}
        pieces = self.bring_up_to_date(tasks, self.snapshot.pieces(self.step, self.key, task.scope), task.scope)
        is_whole = len(self.errors) == n_errors
        wanted = wanted if is_whole else fingerprint(wanted, [piece.fingerprint for piece in pieces])
        return replace(
            self._made(wanted, task.scope, self.step.summary, lambda: task.gather(pieces)), is_whole=is_whole
        )

    def _made(self, wanted: str, scope: Scope, kind: type[Summary], prepare: Callable[[], Work[Any]]) -> Result[Any]:
        layout, step = self.snapshot.layout, self.step
        name = f"{step.name}-{fingerprint(self.key, wanted, None if step.is_reused else self.snapshot.ledger.token)}"
        summary = make_object(layout, name, kind, lambda folder: self._work(prepare(), folder))
        if not all((layout.objects / used).exists() for used in summary.uses) and not step.keeps_history:
            delete(layout, layout.objects / name)  # it outlived an object that it needs
            summary = make_object(layout, name, kind, lambda folder: self._work(prepare(), folder))
        earlier = self.snapshot.history(step, self.key) if step.keeps_history else []
        finished_at = next((result.finished_at for result in earlier if result.object == name), now())
        files, is_history = (
            inventory_of(layout.objects / name),
            step.keeps_history or step.is_decision or step.is_journalled,
        )
        return Result(
            step.name, self.key, scope, wanted, name, summary, files, finished_at, summary.uses, is_history=is_history
        )

    def _work(self, work: Work[Any], folder: Path) -> Any:
        with ExitStack() as held:
            if self.step.trains:
                held.enter_context(self.snapshot.layout.lock(TRAINING_LOCK))
            return work(folder)

    def _refuse_unsound_inputs(self, camera: str) -> None:
        for read in self.step.reads:
            if isinstance(read, Step) and read.checks and (result := self.snapshot.result(read, self.key, camera)):
                for check, fault in result.summary.checks.items():
                    if fault:
                        raise StoreError(f"it is blocked until the check {check} of {read.name} passes: {fault}")


def _words(error: Exception) -> str:
    return str(error) if isinstance(error, StoreError) else f"{type(error).__name__}: {error}"
