"""What the analysis cannot make yet, and why, in plain words."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from iact_assets.pipeline.engine.quality import shelf_qualities
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step
from iact_assets.pipeline.report.steps import REPORTED
from iact_assets.pipeline.sources.steps import bundles
from iact_assets.store.catalog import catalog_folders
from iact_assets.store.garbage import was_edited


def notes(snapshot: Snapshot) -> list[str]:
    results = [f"{scope} above {cuts} p.e.: {note}." for scope, cuts, note in step_notes(snapshot, REPORTED)]
    return [*_camera_notes(snapshot), *results, *_run_notes(snapshot), *_folder_notes(snapshot)]


def step_notes(snapshot: Snapshot, steps: Iterable[Step[Any, Any]]) -> list[tuple[str, str, str]]:
    """Each with its camera and its cuts: a sentence that holds for several cuts is given once."""
    cuts = defaultdict[tuple[str, str], dict[str, None]](dict)
    for step in steps:
        for cut in snapshot.settings.cuts:
            by_camera = defaultdict(list)
            for scope, result in snapshot.results(step, step.cut_key(cut)).items():
                by_camera[scope.camera or scope.name].append(result)
            for camera, results in by_camera.items():
                for note in step.notes(results):
                    cuts[camera, note.rstrip(".")][str(cut)] = None
    return [(camera, ", ".join(where), note) for (camera, note), where in cuts.items()]


def _camera_notes(snapshot: Snapshot) -> list[str]:
    cuts, registry = snapshot.settings.cuts, snapshot.registry
    found = [
        f"{bundle.model.model_id} is pinned, so it keeps the [analysis] settings that it was pinned with."
        for cut in cuts
        for bundle in bundles(snapshot, cut)
        if registry.title(bundle.model.camera, cut).is_pinned
        and bundle.result.summary.settings != asdict(snapshot.settings.analysis)
    ]
    for camera in snapshot.cameras:
        if bare := [cut for cut in cuts if not snapshot.labelled_keys(camera, cut)]:
            found.append(f"{camera} above {bare[0]} p.e.: there are no simulated events to train on.")
        if len({origin for share in snapshot.shares(camera).values() for origin in share.labelled_origins}) > 1:
            found.append(f"{camera}: the training files are partly from our simulator; `iact withdraw` removes any.")
    for champion in registry.champions():
        cleanings = (cleaning for share in snapshot.shares(champion.camera).values() for cleaning in share.cleanings)
        if champion.intensity_cut in cuts and not all(map(champion.suits, cleanings)):
            found.append(
                f"{champion.model_id} was trained with other cleaning settings, so it scores no image cleaned with "
                "the present ones. Restore them, or let a new model take over (unpin this one if it is pinned)."
            )
    shares = (pair for index in snapshot.indexes for pair in index.cameras.items())
    names = {name.lower() for camera, share in shares for name in (camera, *share.names_in_file)}
    for name in snapshot.settings.cameras_with_own_cleaning:
        if names and name.lower() not in names:
            found.append(f"[cleaning.{name}] applies to no file; the cameras are {', '.join(snapshot.cameras)}.")
    return found


def _run_notes(snapshot: Snapshot) -> list[str]:
    judged = [quality for camera in snapshot.met_cameras for quality in shelf_qualities(snapshot, camera).values()]
    kinds = {
        "stay out of refinement": [quality.faults for quality in judged if quality.faults.n_runs],
        "differ from the training simulations": [quality.flags for quality in judged if quality.flags.n_runs],
    }
    return [
        f"Runs that {kind}: {sum(finding.n_runs for finding in findings)}, listed in the run_quality view. "
        f"The first is {findings[0].example}."
        for kind, findings in kinds.items()
        if findings
    ]


def _folder_notes(snapshot: Snapshot) -> list[str]:
    return [
        f"{catalog / 'features.duckdb'} was changed by a DuckDB client, so it is kept. Copy your tables elsewhere."
        for catalog in catalog_folders(snapshot.layout)
        if was_edited(catalog)
    ]
