"""A reproduction as a step. It is built from its settings, so it is in no job that runs by itself."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from iact_assets.learning.papers.settings import PaperSettings
from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import CLEANED_EVENTS, HILLAS_FEATURES, Plan, Step, Task, Work
from iact_assets.pipeline.models.provenance import code_version
from iact_assets.store.layout import StoreError
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Scope, Summary

DESCRIPTIONS = {
    "taiga": "The experiments of Postnikov et al. (arXiv:1907.10480): cleaning, rotations, sample size, Q beside "
    "Hillas cuts, and three ways to estimate energy. It runs only when asked, and changes no model.",
    "cta": "The experiments of Riquelme et al. (ICPRAM 2023): self-training on pseudo-labels, within an intensity "
    "cut and across two, with the controls. It runs only when asked, and changes no model.",
}
_PAPERS_CAMERA = {"taiga": "TAIGA", "cta": "LST"}


@dataclass(frozen=True, kw_only=True)
class Reproduced(Summary):
    about: list[str]
    tables: list[Any]
    """Each is a title, a header and rows."""


def step_name(paper: str) -> str:
    return f"{paper}_reproduction"


def job_name(paper: str) -> str:
    return f"reproduce_{paper}"


def reproduction_step(settings: PaperSettings, say: Callable[[str], None] = print) -> Step[Reproduced]:
    def plan(snapshot: Snapshot, cut: int) -> Plan[Reproduced]:
        parts = parts_to_use(snapshot, settings)
        key = fingerprint(asdict(settings), [found.key for found in parts], code_version())
        name = f"{settings.paper}-{key[:8]}"

        def prepare() -> Work[Reproduced]:
            from iact_assets.pipeline.papers.running import run_reproduction

            return partial(run_reproduction, snapshot.context, settings, parts, name, say)

        return [Task(Scope(name=name), key, prepare)]

    return Step(
        step_name(settings.paper),
        "papers",
        DESCRIPTIONS[settings.paper],
        Reproduced,
        reads=(CLEANED_EVENTS, HILLAS_FEATURES),
        plan=plan,
        needs="nothing",
        views=("reproductions",),
        is_per_cut=False,
        keeps_history=True,
        trains=True,
    )


def parts_to_use(snapshot: Snapshot, settings: PaperSettings) -> list[FilePart]:
    """Of the camera that was named, else the paper's, else the only one. None for simulated data."""
    if settings.data != "store":
        return []
    usable = {}
    for camera in snapshot.cameras:
        labelled = snapshot.labelled_parts(camera, settings.lowest_intensity_pe)
        if parts := [found for found in labelled if found.part.has_images]:
            usable[camera] = parts
    if not usable:
        raise StoreError(
            f"{snapshot.layout.root} holds no simulated images above {settings.lowest_intensity_pe} p.e. "
            "Add some with `iact run FILE --until features`."
        )
    chosen = settings.camera or (next(iter(usable)) if len(usable) == 1 else _PAPERS_CAMERA[settings.paper])
    for camera, parts in usable.items():
        if camera.lower() == chosen.lower():
            return parts
    raise StoreError(f"There are no simulated images of {chosen}. Choose a camera among {', '.join(usable)}.")
