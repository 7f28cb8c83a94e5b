"""The gate that a refined network must pass."""

from pathlib import Path

from iact_assets.learning.model import load_model
from iact_assets.learning.refinement.gate import judge
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.gate import Standing
from iact_assets.pipeline.refinement.material import open_material
from iact_assets.pipeline.refinement.rounds import Judged
from iact_assets.pipeline.refinement.steps import Labelled
from iact_assets.reports.figures import png_bytes
from iact_assets.reports.refinement_figures import gate_figure
from iact_assets.store.records import ModelRecord, Result


def judge_round(
    context: Context,
    labelled: Result[Labelled],
    challenger: ModelRecord,
    standing: Standing,
    are_runs_good: bool,
    folder: Path,
) -> Judged:
    this = labelled.summary.round
    if (change := _change_since_start(this.parent_id, standing, are_runs_good)) or standing.champion is None:
        return Judged(**vars(standing.verdict(challenger, False, change)), round=this, is_void=True)
    old, new = (load_model(context.folder_of(model)) for model in (standing.champion, challenger))
    verdict = judge(old, new, open_material(context, labelled))
    summary = standing.verdict(challenger, verdict.is_promoted, "; ".join([verdict.reason, *labelled.summary.notes]))
    if verdict.checks:
        (folder / "gate.png").write_bytes(png_bytes(gate_figure(verdict.checks)))
        lines = [
            f"| {name} | {champion:.4f} | {found:.4f} | {error:.4f} | {'passed' if is_passed else '**failed**'} |\n"
            for name, champion, found, error, is_passed in verdict.checks
        ]
        header = "| Check | Champion | Challenger | Error of the difference | |\n|---|---|---|---|---|\n"
        summary.shown["checks"] = header + "".join(lines)
    return Judged(**vars(summary), round=this, is_void=False)


def _change_since_start(parent_id: str, standing: Standing, are_runs_good: bool) -> str:
    """What makes the round void, if anything. Its runs then stay fresh."""
    if standing.title.holders[-1] != parent_id:
        return f"its parent {parent_id} is no longer champion"
    if standing.title.is_pinned:
        return f"{parent_id} is pinned"
    return "" if are_runs_good else "a run that it learnt from has since been withdrawn, changed or judged bad"
