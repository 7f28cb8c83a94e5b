"""One pass over one file: clean, parametrise, count and write."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from iact_assets.pipeline.settings import Settings
from iact_assets.readers.opening import EventFile
from iact_assets.science.arrays import IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import Role
from iact_assets.science.labels import is_observed
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import ProcessedBatch, process_batch, with_role
from iact_assets.science.repeats import RepeatFilter, Spans
from iact_assets.science.run_statistics import RunStatistics
from iact_assets.store.event_parts import PartWriter, RosterWriter
from iact_assets.store.event_paths import example_file
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Ingested, Part

TypeOf = Callable[[Camera], tuple[Camera, IntArray]]
"""Gives a camera's telescope type, and the number of each of its pixels there."""


@dataclass
class _OpenPart:
    number: int
    camera: str
    name_in_file: str
    effective_focal_length_m: float
    cleaning: Cleaning
    is_cleaned_by_us: bool
    has_images: bool
    writer: PartWriter
    statistics: RunStatistics = field(default_factory=RunStatistics)
    n_kept: int = 0
    brightest_pe: dict[bool, float] = field(default_factory=lambda: {False: -1.0, True: -1.0})
    """By whether the image is observed."""

    def add(self, batch: EventBatch, processed: ProcessedBatch, folder: Path) -> None:
        kept = processed.kept
        self.writer.add(kept)
        self.statistics.add(batch, processed)
        intensity, observed = kept.columns["hillas_intensity"], is_observed(kept.columns)
        for kind, brightest in self.brightest_pe.items():
            self.brightest_pe[kind] = float(intensity[observed == kind].max(initial=brightest))
        if self.n_kept == 0 and len(kept) and batch.charge_pe is not None:
            row = np.argsort(intensity)[int(0.8 * len(kept))]
            raw_pe = batch.charge_pe[np.flatnonzero(processed.outcome == Outcome.KEPT)[row]]
            np.savez(example_file(folder, self.number), row=row, raw_pe=raw_pe)
        self.n_kept += len(kept)

    def close(self, origin: object) -> Part:
        self.writer.flush()
        cleaning = asdict(self.cleaning) if self.is_cleaned_by_us else None
        return Part(
            self.number,
            self.camera,
            self.name_in_file,
            self.effective_focal_length_m,
            fingerprint(origin, self.number, self.camera, cleaning),
            cleaning,
            self.has_images,
            self.n_kept,
            self.brightest_pe[False],
            self.brightest_pe[True],
            self.statistics.summary(),
        )


class _Parts:
    def __init__(self, type_of: TypeOf, settings: Settings, file_id: str, folder: Path, closing: ExitStack) -> None:
        self._type_of, self._settings, self._file_id = type_of, settings, file_id
        self._folder, self._closing = folder, closing
        self._by_source: dict[tuple, _OpenPart] = {}
        self.open: dict[tuple, _OpenPart] = {}

    def of(self, batch: EventBatch) -> _OpenPart:
        kind = (batch.already_cleaned, batch.charge_pe is None)
        if (batch.camera, kind) not in self._by_source:
            known, order = self._type_of(batch.camera)
            key = (known.name, batch.camera.name, batch.camera.effective_focal_length_m, order.tobytes(), kind)
            if key not in self.open:
                self.open[key] = self._start(batch, known.name, order)
            self._by_source[batch.camera, kind] = self.open[key]
        return self._by_source[batch.camera, kind]

    def _start(self, batch: EventBatch, camera: str, order: IntArray) -> _OpenPart:
        number, has_images = len(self.open), batch.charge_pe is not None
        return _OpenPart(
            number,
            camera,
            batch.camera.name,
            batch.camera.effective_focal_length_m,
            self._settings.cleaning_for(camera, batch.camera.name),
            has_images and not batch.already_cleaned,
            has_images,
            PartWriter(self._closing, self._folder, number, {"file_id": self._file_id, "camera": camera}, order),
        )


def process_file(
    type_of: TypeOf,
    settings: Settings,
    source: EventFile,
    file_id: str,
    recipe: str,
    digest: Callable[[], str],
    folder: Path,
    role: Role | None = None,
) -> Ingested:
    """Fills `folder`."""
    counts, repeats, spans = np.zeros(len(Outcome), np.int64), RepeatFilter(), Spans()
    n_interpolated = 0
    with ExitStack() as closing:
        parts, roster = _Parts(type_of, settings, file_id, folder, closing), RosterWriter(closing, folder)
        for batch in source.batches():
            part = parts.of(batch)
            processed = repeats.apply(process_batch(with_role(batch, role), part.cleaning))
            part.add(batch, processed, folder)
            roster.add(processed.events, processed.outcome, part.number)
            spans.add(processed.events)
            n_interpolated += processed.n_interpolated
            counts += np.bincount(processed.outcome, minlength=len(Outcome))
        roster.flush()
        # The spans carry the primary, which may come from the file's name and not its content.
        origin = (recipe.partition("/")[0], digest(), spans.as_lists(), *filter(None, [role]))
        finished = [part.close(origin) for part in parts.open.values()]
    by_name = {outcome.count_column: int(counts[outcome]) for outcome in Outcome}
    info = replace(source.info, n_interpolated=int(n_interpolated))
    return Ingested(digest(), recipe, info, by_name, spans.as_lists(), finished)
