"""The steps after the per-file ones, the jobs that run them, and which of them are out of date."""

from collections.abc import Iterable
from typing import Any

from iact_assets.pipeline.engine.snapshot import READING, Snapshot
from iact_assets.pipeline.engine.step import FILE_ASSETS, FileAsset, Step
from iact_assets.pipeline.models import steps as models
from iact_assets.pipeline.refinement import steps as refinement
from iact_assets.pipeline.report import steps as report
from iact_assets.pipeline.sources import steps as sources
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import StoreError
from iact_assets.store.records import Forcing

AnyStep = Step[Any, Any]
STEPS: tuple[AnyStep, ...] = (*models.STEPS, *sources.STEPS, *refinement.STEPS, *report.STEPS)
"""In the order they run."""

INGEST, UPDATE, REFINE, SUMMARISE = "ingest_files", "update_cut", "refine_cut", "summarise"
_READ_BY_CUTS = {read.name for step in STEPS if step.is_per_cut for read in step.reads}
JOB_STEPS = {
    UPDATE: [step for step in STEPS if (step.is_per_cut or step.name in _READ_BY_CUTS) and not step.is_nightly],
    REFINE: [step for step in STEPS if step.is_nightly],
    SUMMARISE: [step for step in STEPS if not (step.is_per_cut or step.name in _READ_BY_CUTS)],
}
BY_DAY = (UPDATE, SUMMARISE)
BY_NIGHT = (UPDATE, REFINE, UPDATE, SUMMARISE)
"""The sequences of jobs that follow an ingest."""
TICKING = ("new_files", "out_of_date", "nightly_refinement")
"""The sensors and the schedule. The ledger has a Failure under each name whose last tick failed."""


def cuts_of(snapshot: Snapshot, job: str) -> list[int]:
    """The cuts to run a job for; one that covers all cuts runs once."""
    return snapshot.settings.cuts[:1] if job == SUMMARISE else snapshot.settings.cuts


def outstanding_work(snapshot: Snapshot, steps: Iterable[AnyStep], cut: int) -> dict[str, str]:
    """The steps to run, by name, each with a fingerprint of its work.

    That is empty for a step that only follows one that is out of date: it may turn out to have nothing to do.
    """
    work: dict[str, str] = {}
    for step in steps:
        if (own := step.outstanding(snapshot, cut)) or any(read.name in work for read in step.reads):
            work[step.name] = own or ""
    return work


def force(snapshot: Snapshot, asset: str, cuts: list[int] | None = None) -> None:
    """Makes an asset out of date, and all that follows from it by day; by default for every cut."""
    listed: list[AnyStep | FileAsset] = [*FILE_ASSETS, *STEPS]
    assets = {found.name: found for found in listed}
    forceable = [name for name, found in assets.items() if not (isinstance(found, Step) and found.is_nightly)]
    if asset not in forceable:
        cause = (
            "A round of refinement is history, and is not made again" if asset in assets else "There is no such asset"
        )
        raise StoreError(f"{asset}: {cause}. Choose among {', '.join(forceable)}.")
    is_per_file = isinstance(assets[asset], FileAsset)
    names = {found.name for found in FILE_ASSETS} if is_per_file else {asset}
    wanted: set[tuple[str, int | None]] = {(READING, None)} if is_per_file else set()
    for step in STEPS:
        if step.name in forceable and (step.name in names or any(read.name in names for read in step.reads)):
            names.add(step.name)
            wanted.update((step.name, step.cut_key(cut)) for cut in cuts or snapshot.settings.cuts)
    with change_ledger(snapshot.layout) as change:
        for name, cut in wanted:
            change.put(Forcing(name, cut, snapshot.n_forced(name, cut) + 1))
