"""A step says what work it would do; comparing that with the ledger tells what is out of date."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import change_ledger, now
from iact_assets.store.objects import Summary, fingerprint, make_object
from iact_assets.store.records import Decision, Failure, Result

STEP_LOCK = "steps"


@dataclass(frozen=True)
class Task:
    """One piece of a step's work. `inputs` must cover everything that its result depends on.

    `make` fills an empty folder and returns a summary. In the folder, `<view>.parquet` joins that SQL view
    and `*.png` shows in the UI. In the summary these keys have a meaning:
      shown     {label: number or text} for the UI
      checks    {name of one of the step's checks: what is wrong, or None}
      notes     sentences for `iact status` on what could not be made
      models    ModelRecords, as dicts, for the registry
      decision  a Decision, as a dict, recorded together with the result
      uses      other objects that must outlive the result
    """

    scope: str
    """Unique within the step and cut; usually the camera."""
    inputs: object
    make: Callable[[Path], Summary]
    part: str | None = None
    """The key of the one file part that it describes, if any."""

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.scope, self.inputs)


@dataclass(frozen=True)
class Step:
    """Becomes a Dagster asset. `plan` reads the snapshot only, since sensors and `iact status` call it."""

    name: str
    group: str
    description: str
    after: tuple[str, ...]
    plan: Callable[[Snapshot, int], list[Task]]
    """Takes the cut; a step that is not per cut gets the lowest."""
    needs: str
    """Completes "Nothing to do: it needs ..."."""
    checks: tuple[tuple[str, str], ...] = ()
    """Names and descriptions."""
    views: tuple[str, ...] = ()
    is_per_cut: bool = True
    is_nightly: bool = False
    keeps_history: bool = False
    """Replaced results stay in the store and in the views."""
    is_decision: bool = False
    """Its outcome depends on when it is taken, so an earlier result is never reused."""
    overview: Callable[[list[Result]], dict[str, object]] | None = None
    """For the UI, in place of each result's own "shown" and pictures. Bytes are a PNG."""

    def cut_key(self, cut: int) -> int | None:
        return cut if self.is_per_cut else None

    def tasks(self, snapshot: Snapshot, cut: int) -> list[Task]:
        return self.plan(snapshot, cut if self.is_per_cut else snapshot.settings.cuts[0])

    def outstanding(self, snapshot: Snapshot, cut: int) -> str | None:
        """A fingerprint of the work to do, or None if the step is up to date."""
        wanted = {task.scope: task.fingerprint for task in self.tasks(snapshot, cut)}
        done = {scope: result.fingerprint for scope, result in snapshot.results(self.name, self.cut_key(cut)).items()}
        return None if wanted == done else fingerprint(self.name, wanted)


@dataclass(frozen=True)
class StepOutcome:
    results: list[Result]
    n_computed: int


def run_step(layout: Layout, step: Step, cut: int) -> StepOutcome:
    """Does what is out of date. One step runs at a time in an analysis, which also shares out the GPU.

    The results replace the old ones together. If a task fails, the others are still done and recorded.
    """
    key = step.cut_key(cut)
    with layout.lock(STEP_LOCK):
        snapshot = Snapshot.take(layout)
        before, after, errors = snapshot.results(step.name, key), {}, []
        for task in step.tasks(snapshot, cut):
            if task.scope in before:
                after[task.scope] = before[task.scope]
            if task.scope not in before or before[task.scope].fingerprint != task.fingerprint:
                try:
                    after[task.scope] = _do(snapshot, step, key, task)
                except Exception as error:
                    errors.append((task.scope, error))
        fresh = [result for scope, result in after.items() if result is not before.get(scope)]
        replaced = [result for scope, result in before.items() if result is not after.get(scope)]
        failure = Failure(step.name, key, "; ".join(f"{scope}: {_words(error)}" for scope, error in errors[:3]))
        _record(layout, step, fresh, replaced, failure)
        publish(layout)
    if errors:
        raise errors[0][1]
    return StepOutcome(list(after.values()), len(fresh))


def _do(snapshot: Snapshot, step: Step, cut: int | None, task: Task) -> Result:
    occasion = snapshot.ledger.revision if step.is_decision else None
    name = f"{step.name}-{fingerprint(cut, task.fingerprint, occasion)}"
    summary = make_object(snapshot.layout, name, task.make)
    files = sorted(path.name for path in (snapshot.layout.objects / name).iterdir())
    finished_at = next((result.finished_at for result in _earlier(snapshot, step) if result.object == name), now())
    return Result(step.name, cut, task.scope, task.fingerprint, name, summary, files, finished_at, task.part)


def _earlier(snapshot: Snapshot, step: Step) -> list[Result]:
    return snapshot.ledger.results if step.keeps_history else []


def _record(layout: Layout, step: Step, fresh: list[Result], replaced: list[Result], failure: Failure) -> None:
    with change_ledger(layout) as change:
        for result in replaced:
            if step.keeps_history:
                change.put(replace(result, superseded=True))
            else:
                change.remove(result)
        for result in fresh:
            change.put(result)
            if decision := result.summary.get("decision"):
                change.decide(Decision(**decision))
        if failure.error:
            change.put(failure)
        else:
            change.remove(failure)


def _words(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
