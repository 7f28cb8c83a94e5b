"""The step that puts the whole analysis on one HTML page."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import FILE_ASSETS, Plan, Step, Task, Work
from iact_assets.pipeline.models import steps as models
from iact_assets.pipeline.refinement import steps as refinement
from iact_assets.pipeline.sources import steps as sources
from iact_assets.store.records import Scope, Summary

if TYPE_CHECKING:
    from iact_assets.pipeline.report.page import ReportContents

PAGE = "report.html"
REPORTED = (*models.STEPS, *sources.STEPS, *refinement.STEPS)


def _plan(snapshot: Snapshot, cut: int) -> Plan[Summary]:
    def prepare() -> Work[Summary]:
        from iact_assets.pipeline.report.page import report_contents

        return partial(_write, snapshot.context, report_contents(snapshot))

    results = sorted(r.object for r in snapshot.ledger.results if r.step != REPORT.name and not r.superseded)
    files = [(index.content, index.statuses.get("refused")) for index in snapshot.indexes]
    inputs = results, files, len(snapshot.ledger.decisions), snapshot.settings.cuts
    return [Task(Scope(name="report"), inputs, prepare)] if snapshot.has_files else []


def report_path(context: Context) -> Path:
    """Where users open it. Each new report replaces this copy."""
    return context.layout.root / PAGE


def _write(context: Context, contents: ReportContents, folder: Path) -> Summary:
    (folder / PAGE).write_text(page := contents.render(), encoding="utf-8")
    context.layout.write_text(report_path(context), page)
    return Summary(shown={"path": str(report_path(context))}, uses=contents.objects)


REPORT = Step(
    "report",
    "analysis",
    "One self-contained HTML page: cut flow, example events, baselines against the network, refinement history, "
    "latent space, theta-squared, sky map and sensitivity.",
    Summary,
    reads=(*FILE_ASSETS, *REPORTED),
    plan=_plan,
    needs="an ingested file",
    is_per_cut=False,
    is_reused=False,  # so that going back to an earlier state also rewrites the users' copy
)

STEPS: tuple[Step[Any, Any], ...] = (REPORT,)
