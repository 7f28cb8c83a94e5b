"""Scoring files with the champion, without adding them to the analysis."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iact_assets.learning.model import Model, load_model
from iact_assets.pipeline.engine.quality import differences
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.files import file_id_of
from iact_assets.pipeline.ingest.images import in_type_order
from iact_assets.pipeline.models.predictions import prediction_columns
from iact_assets.readers.errors import BadFileError
from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.processing import process_batch
from iact_assets.science.repeats import RepeatFilter
from iact_assets.science.run_statistics import RunStatistics
from iact_assets.store.cameras import find_type
from iact_assets.store.layout import StoreError
from iact_assets.store.records import ModelRecord
from iact_assets.store.tables import join_parquet_files, write_columns
from iact_assets.store.views import VIEWS


@dataclass
class PredictionReport:
    n_scored: int = 0
    n_read: int = 0
    model_ids: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Scorer:
    record: ModelRecord
    model: Model
    cleaning: Cleaning
    order: IntArray
    statistics: RunStatistics = field(default_factory=RunStatistics)


def predict_files(
    snapshot: Snapshot, paths: list[Path], out: Path, cut: int | None = None, particle: str | None = None
) -> PredictionReport:
    """Writes the columns of `predictions`. A bad file adds no rows; if no file is good, nothing is written.

    Each camera is scored by its champion of that cut, or of its lowest.
    """
    champions: dict[str, ModelRecord] = {}
    for champion in snapshot.registry.champions(cut):
        if champion.intensity_cut in snapshot.settings.cuts:
            champions.setdefault(champion.camera, champion)
    if not champions:
        which = "" if cut is None else f" for the cut {cut}; the cuts are {snapshot.settings.cuts}"
        raise StoreError(f"There is no champion{which}. `iact run` trains one, and `iact status` says what it lacks.")
    _check_output(out, paths)
    report, repeats, models = PredictionReport(), RepeatFilter(), {}

    def scorer_for(camera: Camera) -> _Scorer | None:
        known, order = find_type(snapshot.layout, camera) or (camera, None)
        if order is None or (record := champions.get(known.name)) is None:
            return None
        if record.model_id not in models:
            models[record.model_id] = load_model(
                snapshot.folder_of(record), assumes_source=snapshot.settings.training.source_dependent_energy
            )
        usual = snapshot.settings.cleaning_for(known.name, camera.name)
        return _Scorer(
            record, models[record.model_id], Cleaning(**record.cleaning) if record.cleaning else usual, order
        )

    pieces = {path: out.with_name(f".{uuid.uuid4().hex}.partial") for path in paths}
    try:
        written = []
        for path, piece in pieces.items():
            file_id, seen_before = file_id_of(snapshot.layout.stored_path(path)), repeats.copy()
            try:
                batches = _scored(path, particle, file_id, scorer_for, repeats, report)
                report.n_scored += write_columns(piece, VIEWS["predictions"].columns, batches)
                written.append(piece)
            except BadFileError as error:
                report.refusals.append(str(error))
                repeats = seen_before
        if written:
            join_parquet_files(written).replace(out)
    finally:
        for piece in pieces.values():
            piece.unlink(missing_ok=True)
    return report


def _check_output(out: Path, paths: list[Path]) -> None:
    if out.is_dir() or any(out.resolve() == path.resolve() for path in paths):
        raise StoreError(f"{out}: is a folder or one of the inputs. Give --out the name of a Parquet file.")
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as stream:
            if stream.read(4) != b"PAR1":
                raise StoreError(f"{out}: exists and is not a Parquet file, so it is not overwritten.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _scored(
    path: Path,
    particle: str | None,
    file_id: str,
    scorer_for: Callable[[Camera], _Scorer | None],
    repeats: RepeatFilter,
    report: PredictionReport,
) -> Iterator[dict[str, Any]]:
    scorers: dict[Camera, _Scorer | None] = {}
    n_read = 0
    with open_events(path, particle) as source:
        for batch in source.batches():
            if batch.charge_pe is None:
                raise BadFileError(path, "holds only image parameters, and a network needs the images")
            if batch.camera not in scorers:
                scorers[batch.camera] = scorer_for(batch.camera)
            if (scorer := scorers[batch.camera]) is None:
                continue
            processed = repeats.apply(process_batch(batch, scorer.cleaning, scorer.model.halo_rings))
            scorer.statistics.add(batch, processed)
            n_read += len(batch)
            images = in_type_order(processed.kept, scorer.model.camera, scorer.order)
            yield prediction_columns(scorer.model, scorer.record, images, file_id, source.info.site)
    used = [scorer for scorer in scorers.values() if scorer]
    if unknown := sorted({camera.name for camera, scorer in scorers.items() if scorer is None}):
        cause = f"there is no champion for its camera {', '.join(unknown)}; a model serves one telescope type only"
        if not used:
            raise BadFileError(path, cause)
        report.refusals.append(f"{path}: only partly scored, since {cause}")
    report.n_read += n_read
    for scorer in used:
        report.model_ids.add(scorer.record.model_id)
        report.warnings += [
            f"{path}: {flag}" for flag in differences(scorer.statistics.summary(), scorer.record.conditions)
        ]
