"""report: the whole analysis on one HTML page."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.store.objects import Summary

PAGE = "report.html"


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    if not snapshot.files:
        return []
    results = sorted(
        result.key for result in snapshot.ledger.results if result.step != STEP.name and not result.superseded
    )
    files = sorted(
        (record.file_id, record.refusal or "") for record in snapshot.ledger.files.values() if not record.withdrawn
    )
    inputs = (
        results,
        files,
        [found.key for found in snapshot.parts],
        snapshot.ledger.decisions,
        snapshot.settings.cuts,
    )
    return [Task("report", inputs, partial(_make, snapshot))]


def report_path(snapshot: Snapshot) -> Path:
    """Where users open it. Each new report replaces this copy."""
    return snapshot.layout.root / PAGE


def _make(snapshot: Snapshot, folder: Path) -> Summary:
    from iact_assets.pipeline.report.page import report_page

    (folder / PAGE).write_text(page := report_page(snapshot), encoding="utf-8")
    snapshot.layout.write_text(report_path(snapshot), page)
    return {"shown": {"path": str(report_path(snapshot))}}


STEP = Step(
    "report",
    "analysis",
    "One self-contained HTML page: cut flow, example events, baselines against the network, refinement history, "
    "latent space, theta-squared, sky map and sensitivity.",
    after=("source_detection", "dl3", "irfs", "evaluation", "latent_space"),
    plan=plan,
    needs="an ingested file",
    is_per_cut=False,
    is_decision=True,  # never reused, so that going back to an earlier state also rewrites the users' copy
)
