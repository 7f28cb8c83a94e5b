"""The steps after the per-file ones, in the order they run, and which of them are out of date."""

from collections.abc import Iterable

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step
from iact_assets.pipeline.steps import (
    baseline,
    champion,
    checkpoint,
    dl3,
    evaluation,
    irfs,
    latent_space,
    predictions,
    pseudo_labels,
    refined_champion,
    refined_checkpoint,
    refined_evaluation,
    report,
    source_detection,
    tensors,
)

STEPS: tuple[Step, ...] = (
    tensors.STEP,
    checkpoint.STEP,
    baseline.STEP,
    evaluation.STEP,
    champion.STEP,
    predictions.STEP,
    latent_space.STEP,
    irfs.STEP,
    source_detection.STEP,
    dl3.STEP,
    pseudo_labels.STEP,
    refined_checkpoint.STEP,
    refined_evaluation.STEP,
    refined_champion.STEP,
    report.STEP,
)

INGEST, UPDATE, REFINE, SUMMARISE = "ingest_files", "update_cut", "refine_cut", "summarise"
JOB_STEPS = {
    UPDATE: [step for step in STEPS if step.is_per_cut and not step.is_nightly],
    REFINE: [step for step in STEPS if step.is_nightly],
    SUMMARISE: [step for step in STEPS if not step.is_per_cut],
}


def cuts_of(snapshot: Snapshot, job: str) -> list[int]:
    """The cuts to run a job for; one that covers all cuts runs once."""
    return snapshot.settings.cuts[:1] if job == SUMMARISE else snapshot.settings.cuts


def outstanding_work(snapshot: Snapshot, steps: Iterable[Step], cut: int) -> dict[str, str]:
    """The steps to run, by name, each with a fingerprint of its work.

    That is empty for a step that only follows one that is out of date: it may turn out to have nothing to do.
    """
    work: dict[str, str] = {}
    for step in steps:
        if (own := step.outstanding(snapshot, cut)) or work.keys() & set(step.after):
            work[step.name] = own or ""
    return work
