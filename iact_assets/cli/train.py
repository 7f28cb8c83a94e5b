"""iact train."""

from typing import TYPE_CHECKING, Annotated, cast

import typer

from iact_assets.cli.console import HomeOption, open_home, print_table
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
    from iact_assets.learning.loop.distributed import torchrun_group

    layout = open_home(home)
    settings = Snapshot.take(layout).settings
    if cut is not None and cut not in settings.cuts:
        raise StoreError(f"There is no cut at {cut} p.e.; intensity_cuts has {list(settings.cuts)}.")
    cuts = settings.cuts if cut is None else [cut]
    for each in cuts:
        run_step(layout, TENSORS, each)
    snapshot = Snapshot.take(layout)
    with torchrun_group(settings.training.device) as rank:
        for each in cuts:
            done = snapshot.results(CHECKPOINT, each)
            for wanted, task in CHECKPOINT.tasks(snapshot, each).items():
                if isinstance(task, Task) and not is_up_to_date(done, wanted, task):
                    cast("Training", task.prepare()).train()
    if rank == 0:
        # The step finds each training finished, and only has to record it.
        results = [result for each in cuts for result in run_step(layout, CHECKPOINT, each).results]
        if not results:
            raise StoreError(
                "There are too few labelled images to train on. Add some with `iact run --until features`."
            )
        rows = [(result.scope.camera, result.cut, result.summary.models[0].model_id) for result in results]
        print_table(("camera", "cut", "model"), rows)
