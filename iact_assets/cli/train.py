"""iact train."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated, cast

import typer

from iact_assets.cli.console import HomeOption, exit_with_errors, open_home, print_table, say
from iact_assets.cli.run import Updater
from iact_assets.pipeline.engine.damage import heal
from iact_assets.pipeline.engine.graph import UPDATE, AnyStep, outstanding_work
from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Task, is_up_to_date
from iact_assets.pipeline.models.steps import CHECKPOINT, TENSORS
from iact_assets.store.layout import StoreError

if TYPE_CHECKING:
    from iact_assets.pipeline.models.checkpoint import Training


def train(
    cut: Annotated[int | None, typer.Option(help="Only this intensity cut, in p.e.")] = None, home: HomeOption = None
) -> None:
    """Train the networks that are out of date. Under torchrun, all ranks share each training."""
    updater = Updater(open_home(home))
    settings = Snapshot.take(updater.layout).settings
    if cut is not None and cut not in settings.cuts:
        raise StoreError(f"There is no cut at {cut} p.e.; intensity_cuts has {list(settings.cuts)}.")
    cuts = settings.cuts if cut is None else [cut]
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        for damage in heal(Snapshot.take(updater.layout)):
            say(f"damaged: {damage}")
    elif _train_on_all_ranks(updater, cuts) != 0:
        return
    # After a shared training, the step finds it finished and only has to record it.
    _run_steps(updater, [TENSORS, CHECKPOINT], cuts)
    snapshot = Snapshot.take(updater.layout)
    results = [result for each in cuts for result in snapshot.results(CHECKPOINT, each).values()]
    if not results:
        raise StoreError("There are too few labelled images to train on. Add some with `iact run --until features`.")
    rows = [(result.scope.camera, result.cut, result.summary.models[0].model_id) for result in results]
    print_table(("camera", "cut", "model"), rows)


def _run_steps(updater: Updater, steps: list[AnyStep], cuts: list[int]) -> None:
    for cut in cuts:
        if work := outstanding_work(Snapshot.take(updater.layout), steps, cut):
            say(f"Above {cut} p.e.")
            updater.errors += updater.launcher.run_steps(UPDATE, list(work), cut)
    exit_with_errors(updater.errors)


def _train_on_all_ranks(updater: Updater, cuts: list[int]) -> int:
    """Returns this process's rank. Only the first writes to the run history."""
    from iact_assets.learning.loop.distributed import torchrun_group

    # Before the ranks join, since they wait for each other only so long.
    if os.environ["RANK"] == "0":
        _run_steps(updater, [TENSORS], cuts)
    for cut in cuts:
        run_step(updater.layout, TENSORS, cut)
    snapshot = Snapshot.take(updater.layout)
    tasks = [task for cut in cuts for task in _trainings_to_do(snapshot, cut)]
    with torchrun_group(snapshot.settings.training.device) as rank:
        if rank == 0 and tasks:
            exit_with_errors(updater.launcher.run_as_job("train_under_torchrun", partial(_train, tasks)))
        else:
            _train(tasks)
    return rank


def _trainings_to_do(snapshot: Snapshot, cut: int) -> list[Task[object]]:
    """Without those that a failed check blocks."""
    done, tensors = snapshot.results(CHECKPOINT, cut), snapshot.results(TENSORS, cut)
    return [
        cast("Task[object]", task)
        for wanted, task in CHECKPOINT.tasks(snapshot, cut).items()
        if not is_up_to_date(done, wanted, task) and not any(tensors[task.scope].summary.checks.values())
    ]


def _train(tasks: list[Task[object]]) -> None:
    for task in tasks:
        cast("Training", task.prepare()).train()
