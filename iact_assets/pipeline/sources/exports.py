"""Writing DL2 and DL3 files to a folder of the user's."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Step
from iact_assets.pipeline.models.scored_parts import ScoredPart, scored_parts
from iact_assets.pipeline.sources.run_steps import OBSERVATIONS
from iact_assets.pipeline.sources.steps import DL3, IRFS
from iact_assets.store.layout import StoreError
from iact_assets.store.records import ModelRecord


def export_dl2(snapshot: Snapshot, cut: int, out: Path) -> Iterator[tuple[Path, str | None]]:
    """One file for each input file and camera, each yielded when it is complete, with a remark if there is one."""
    jobs = []
    for champion in snapshot.registry.champions(cut):
        by_file = defaultdict(list)
        for shelf in snapshot.shares(champion.camera):
            for scored in scored_parts(snapshot, champion, shelf):
                if scored.predictions and scored.predictions.summary.n_images:
                    by_file[scored.found.file_id].append(scored)
        jobs += [(out / f"{file_id}.{champion.camera}.dl2.h5", champion, own) for file_id, own in by_file.items()]
    if not jobs:
        raise StoreError(f"There are no predictions above {cut} p.e. to export. `iact status` says what is lacking.")
    out.mkdir(parents=True, exist_ok=True)
    for path in set(out.glob("*.dl2.h5")).difference(path for path, _, _ in jobs):
        if snapshot.ledger.file(path.name.partition(".")[0]):
            path.unlink()
    for path, champion, parts in jobs:
        with _appearing_whole(path) as partial:
            is_renumbered = _write_dl2(snapshot, champion, parts, partial)
        yield path, "its event numbers were missing or repeated, so event_id counts images" if is_renumbered else None


def export_dl3(snapshot: Snapshot, cut: int, out: Path) -> dict[Path, int]:
    """The number of runs in each folder written: `out`, or with several cameras a folder in it for each."""
    from iact_assets.exports.dl3 import write_indexes
    from iact_assets.store.cameras import telescope_types

    results, runs = snapshot.results(DL3, cut), defaultdict[str, dict[str, Path]](dict)
    for scope in sorted(results):
        for piece in snapshot.pieces(DL3, cut, scope).values():
            for name in sorted(name for name in piece.files if name.endswith(".fits")):
                runs[scope.camera][name] = snapshot.folder_of(piece) / name
    folders = {camera: out / camera if len(runs) > 1 else out for camera in runs}
    wanted = {folders[camera] / name for camera, files in runs.items() for name in files}
    for folder in (out, *(out / camera for camera in telescope_types(snapshot.layout))):
        _remove_stale_runs(folder, wanted)
    if not runs:
        steps: tuple[Step[Any, Any], ...] = IRFS, OBSERVATIONS, DL3
        causes = [note for step in steps for note in step.notes([*snapshot.results(step, step.cut_key(cut)).values()])]
        raise StoreError(
            f"There is no DL3 above {cut} p.e.: it needs observed runs with times and pointing, a champion, and "
            "simulated gammas with thrown counts." + "".join(f"\n{cause}" for cause in causes)
        )
    written = {}
    for camera, files in runs.items():
        (folder := folders[camera]).mkdir(parents=True, exist_ok=True)
        for name, stored in files.items():
            with _appearing_whole(folder / name) as partial:
                shutil.copyfile(stored, partial)
        write_indexes(folder, list(files))
        written[folder] = len(files)
    return written


def _remove_stale_runs(folder: Path, wanted: set[Path]) -> None:
    """Those of an earlier export, with the indexes that list them. Other files stay."""
    from iact_assets.exports.dl3 import INDEX_FILES, is_ours

    for path in folder.glob("dl3_*.fits"):
        if path not in wanted and path.stem.removeprefix("dl3_").isdecimal() and is_ours(path):
            for stale in (*(folder / name for name in INDEX_FILES), path):
                stale.unlink(missing_ok=True)


def _write_dl2(snapshot: Snapshot, champion: ModelRecord, parts: list[ScoredPart], path: Path) -> bool:
    from iact_assets.exports.dl2 import DL2_COLUMNS, write_dl2
    from iact_assets.pipeline.ingest.images import camera_of
    from iact_assets.store.dl2_rows import dl2_rows
    from iact_assets.store.event_paths import features_file

    file, known = parts[0].found.file, camera_of(snapshot, champion.camera)
    features = [features_file(snapshot.folder_of(file), scored.found.part.number) for scored in parts]
    predictions = [
        snapshot.folder_of(scored.predictions) / "predictions.parquet" for scored in parts if scored.predictions
    ]
    cameras = [replace(known, effective_focal_length_m=scored.found.part.effective_focal_length_m) for scored in parts]
    attributes = {"IACT MODEL": champion.model_id, "IACT INTENSITY CUT": str(champion.intensity_cut)}
    attributes |= {"IACT SIMULATOR": "yes"} if file.info.from_our_simulator else {}
    with dl2_rows(snapshot.layout, features, predictions, list(DL2_COLUMNS)) as images:
        by_telescope = {tel_id: cameras[place] for tel_id, place in images.features_of_telescope.items()}
        write_dl2(path, by_telescope, file.info, images.chunks, attributes)
    return images.is_renumbered


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
