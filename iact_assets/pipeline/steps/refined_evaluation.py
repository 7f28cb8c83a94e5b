"""refined_evaluation: the refined network on the held-out simulations."""

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.pipeline.steps.evaluation import evaluation_tasks


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    return evaluation_tasks(snapshot, cut, "refined_checkpoint")


STEP = Step(
    "refined_evaluation",
    "refinement",
    "ROC, Q, energy and angular error of the refined network, on the same unmatched test events as every other model.",
    after=("refined_checkpoint",),
    plan=plan,
    needs="a refined network",
    views=("evaluation",),
    is_nightly=True,
    keeps_history=True,
)
