"""What the analysis cannot make yet, and why, in plain words."""

from collections import defaultdict

from iact_assets.pipeline.engine.quality import run_quality
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.steps.irfs import pinned_notes
from iact_assets.store.garbage import was_edited


def notes(snapshot: Snapshot) -> list[str]:
    return [*_camera_notes(snapshot), *_result_notes(snapshot), *_run_notes(snapshot), *_folder_notes(snapshot)]


def _camera_notes(snapshot: Snapshot) -> list[str]:
    found = pinned_notes(snapshot)
    for camera in snapshot.cameras:
        if bare := [cut for cut in snapshot.settings.cuts if not snapshot.labelled_parts(camera, cut)]:
            found.append(f"{camera} above {bare[0]} p.e.: there are no simulated events to train on.")
        if len({part.file.info["from_our_simulator"] for part in snapshot.labelled_parts(camera)}) > 1:
            found.append(f"{camera}: the training files are partly from our simulator; `iact withdraw` removes any.")
    for champion in snapshot.registry.champions():
        is_wanted = champion.intensity_cut in snapshot.settings.cuts
        if is_wanted and not all(champion.suits(found.part) for found in snapshot.parts_of(champion.camera)):
            found.append(
                f"{champion.model_id} was trained with other cleaning settings, so it scores no image cleaned with "
                "the present ones. Restore them, or let a new model take over (unpin this one if it is pinned)."
            )
    names = {name.lower() for item in snapshot.parts for name in (item.part.camera, item.part.camera_name_in_file)}
    for name in snapshot.settings.cameras_with_own_cleaning:
        if names and name.lower() not in names:
            found.append(f"[cleaning.{name}] applies to no file; the cameras are {', '.join(snapshot.cameras)}.")
    return found


def _result_notes(snapshot: Snapshot) -> list[str]:
    """A sentence that holds for several cuts is given once."""
    cuts: dict[tuple[str, str], list[int]] = defaultdict(list)
    for result in snapshot.ledger.results:
        if not result.superseded and result.cut in (None, *snapshot.settings.cuts):
            for note in result.summary.get("notes", ()):
                cuts[result.scope, note.rstrip(".")] += [] if result.cut is None else [result.cut]
    return [
        f"{scope} above {', '.join(map(str, sorted(set(where))))} p.e.: {note}." if where else f"{note}."
        for (scope, note), where in cuts.items()
    ]


def _run_notes(snapshot: Snapshot) -> list[str]:
    found = []
    for kind, column in (("stay out of refinement", "faults"), ("differ from the training simulations", "flags")):
        if runs := [run for run in run_quality(snapshot) if run[column]]:
            example = f"{snapshot.ledger.files[runs[0]['file_id']].path}: {runs[0][column]}"
            found.append(f"Runs that {kind}: {len(runs)}, listed in the run_quality view. The first is {example}.")
    return found


def _folder_notes(snapshot: Snapshot) -> list[str]:
    return [
        f"{catalog / 'features.duckdb'} was changed by a DuckDB client, so it is kept. Copy your tables elsewhere."
        for catalog in snapshot.layout.catalogs.iterdir()
        if was_edited(catalog)
    ]
