"""Gathers the images of a round of refinement from the store and the input files, in bounded memory."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from iact_assets.learning.refinement.conditions import Conditions, measure_conditions
from iact_assets.learning.refinement.material import (
    N_PASSES,
    Matcher,
    Material,
    Simulated,
    replay_sample,
    representatives,
)
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.identity import intact_location
from iact_assets.pipeline.ingest.images import camera_of, image_sets, raw_batches, stored_halo_suffices
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.pipeline.refinement.steps import Labelled
from iact_assets.readers.errors import BadFileError
from iact_assets.science.arrays import concatenate_rows
from iact_assets.science.columns import TRAIN, VALIDATION
from iact_assets.science.events import EventBatch
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed, trainable_tasks
from iact_assets.science.processing import with_keys
from iact_assets.store.records import Result
from iact_assets.store.tensors import open_tensors

_USUAL_THROWN_INDEX = -2.0
_MOST_IMAGES_FOR_OPTICS = 60_000
_PIXELS_IN_A_STORED_IMAGE = 200


@dataclass
class Gatherer:
    """`conditions` and `notes` are filled by `gather`."""

    context: Context
    tensors: Result[Tensors]
    simulations: list[FilePart]
    halo_rings: int
    seed: int
    conditions: list[Conditions] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def gather(self, runs: list[FilePart], earlier: list[Conditions]) -> Material:
        """`earlier` are the conditions of the runs that the champion has already been refined on."""
        settings, cut = self.context.settings.refinement, self.tensors.cut or 0
        quota = math.ceil(self._bounded(settings.max_observed_images) / len(runs))
        observed = [piece for found in runs for piece in self._first_images(found, quota)]
        data = TrainingData.of(self.context, self.tensors)
        labelled = data.with_pixels(np.concatenate(data.splits))
        room = self._bounded(settings.max_simulated_images) / len(labelled)
        share, n_draws = min(room, 1.0), min(max(round(room), 1), N_PASSES)

        measured = [found for found in map(self._conditions_of, runs) if found]
        parts = self._matchable_parts()
        matched: list[ImageSet] = []
        replay = [replay_sample(data.images, labelled, share, self.seed)]
        if len(measured) < len(runs):
            self.notes.append(f"{len(runs) - len(measured)} of {len(runs)} runs are gone or came without noise pixels")
        if measured and parts:
            cleaning = self.context.settings.cleaning_for(parts[0].part.camera, parts[0].part.camera_name_in_file)
            matcher = Matcher(data.images.camera, cleaning, self.halo_rings, cut, self.seed)
            few = min(_MOST_IMAGES_FOR_OPTICS / len(labelled), share)
            shapes = concatenate_rows([piece.columns for piece in observed])
            self.conditions = matcher.with_optics(representatives(measured), shapes, self._raw(parts, few))
            matched = matcher.matched(self.conditions, self._raw(parts, share), n_draws)
            replay += matcher.replayed(earlier, self._raw(parts, share / 4))
        material = Material.join(matched, replay, observed)
        rows = (material.rows("matched", split) for split in (TRAIN, VALIDATION))
        if "gammaness" in trainable_tasks(material.images.columns, *rows):
            return material
        self.conditions = []
        self.notes.append("no simulations could be matched to the runs, so they are used as they are")
        return Material.join([], replay[:1], observed)

    def _bounded(self, n_images: int) -> int:
        """Whole cameras take far more memory than cleaned images, so fewer are taken."""
        if stored_halo_suffices(self.halo_rings):
            return n_images
        n_pixels = camera_of(self.context, self.tensors.scope.camera).n_pixels
        return max(n_images * _PIXELS_IN_A_STORED_IMAGE // max(n_pixels, _PIXELS_IN_A_STORED_IMAGE), 2000)

    def _first_images(self, found: FilePart, quota: int) -> Iterator[ImageSet]:
        for piece in image_sets(self.context, found, self.halo_rings, self.tensors.cut or 0):
            rows = np.flatnonzero(is_observed(piece.columns))[:quota]
            yield piece.take(rows)
            if (quota := quota - len(rows)) == 0:
                break

    def _conditions_of(self, found: FilePart) -> Conditions | None:
        with suppress(BadFileError):
            for batch, _ in raw_batches(self.context, found):
                if (conditions := measure_conditions(batch)) or batch.already_cleaned:
                    return conditions
        return None

    def _matchable_parts(self) -> list[FilePart]:
        parts = [f for f in self.simulations if f.part.has_images]
        there = [found for found in parts if intact_location(self.context.layout, found.record)]
        noisy = [found for found in there if found.part.statistics["pedestal_noise_pe"]]
        for n_lost, cause in ((len(parts) - len(there), "are gone"), (len(there) - len(noisy), "came already cleaned")):
            if n_lost:
                self.notes.append(f"{n_lost} of {len(parts)} simulation files {cause}, and cannot be matched")
        return noisy

    def _raw(self, parts: list[FilePart], share: float) -> Iterator[Simulated]:
        """The first `share` of each file."""
        for found in parts:
            productions, quota = found.file.info.productions, math.ceil(share * found.part.statistics["n_showers"])
            index = productions[0].spectral_index if productions else _USUAL_THROWN_INDEX
            camera = camera_of(self.context, found.part.camera)
            camera = replace(camera, effective_focal_length_m=found.part.effective_focal_length_m)
            for batch, order in raw_batches(self.context, found):
                batch, place = with_keys(batch.take(slice(quota))), np.argsort(order)
                charge_pe, peak_time_ns = (
                    None if values is None else values.take(place, 1)
                    for values in (batch.charge_pe, batch.peak_time_ns)
                )
                yield Simulated(EventBatch(camera, batch.columns, charge_pe, peak_time_ns), index)
                if (quota := quota - len(batch)) <= 0:
                    break


def open_material(context: Context, labelled: Result[Labelled]) -> Material:
    """The images are memory-mapped."""
    images = open_tensors(context.layout.objects / labelled.summary.uses[0], camera_of(context, labelled.scope.camera))
    return Material(images, tuple(labelled.summary.counts))
