"""Copies of some training images under more sky noise and less light, so that one model serves a campaign."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from iact_assets.learning.refinement.conditions import measure_conditions
from iact_assets.learning.refinement.matching import under_random_sky
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.images import camera_of, in_type_order, raw_batches
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.readers.errors import BadFileError
from iact_assets.science.columns import TRAIN
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed
from iact_assets.science.processing import process_batch, with_keys
from iact_assets.store.records import Result
from iact_assets.store.tensors import open_tensors, write_tensors

_SHARE, _MOST_COPIES = 0.4, 200_000
_IMAGES_PER_SKY, _IMAGES_PER_PIECE = 100, 20_000
_SEVERAL_ZENITHS_DEG = 5.0


@dataclass(frozen=True)
class VariedSkies:
    context: Context
    tensors: Result[Tensors]
    labelled: list[FilePart]

    @contextmanager
    def added_to(self, data: TrainingData) -> Iterator[TrainingData]:
        """The same rows, and the copies as more to train on. They are on disk only meanwhile."""
        if not (self._are_wanted() and len(data.train)):
            yield data
            return
        n_own, share = len(data.images), min(_SHARE, _MOST_COPIES / len(data.train))
        own = map(data.images.take, np.array_split(np.arange(n_own), 1 + n_own // _IMAGES_PER_PIECE))
        (folder := self.context.layout.new_scratch_path()).mkdir()
        try:
            write_tensors(folder, chain(own, *(self._copies(found, share) for found in self.labelled)))
            images = open_tensors(folder, data.images.camera)
            yield replace(data, images=images, train=np.r_[data.train, n_own : len(images)])
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _are_wanted(self) -> bool:
        if (wanted := self.context.settings.training.varied_skies) is not None:
            return wanted
        lowest_deg, highest_deg = self.tensors.summary.provenance.conditions["zenith_deg"] or (0, 0)
        return bool(highest_deg - lowest_deg > _SEVERAL_ZENITHS_DEG)

    def _copies(self, found: FilePart, share: float) -> Iterator[ImageSet]:
        if found.part.cleaning is None or found.record.role == "test":
            return
        settings, camera, own = self.context.settings, camera_of(self.context, found.part.camera), None
        cleaning = settings.cleaning_for(camera.name, found.part.camera_name_in_file)
        rng = np.random.default_rng([settings.training.seed, int(found.part.content, 16)])
        with suppress(BadFileError):  # a file that has gone still teaches with its stored images
            for batch, order in raw_batches(self.context, found):
                batch, own = with_keys(batch), own or measure_conditions(batch)
                is_taught = (batch.columns["split"] == TRAIN) & ~is_observed(batch.event_columns())
                batch = batch.take(is_taught & (rng.random(len(batch)) < share))
                if own is None:
                    continue
                for start in range(0, len(batch), _IMAGES_PER_SKY):
                    varied = under_random_sky(batch.take(slice(start, start + _IMAGES_PER_SKY)), own, rng)
                    kept = process_batch(varied, cleaning, settings.training.halo_rings).kept
                    rows = np.flatnonzero(kept.columns["hillas_intensity"] >= (self.tensors.cut or 0))
                    yield in_type_order(kept.take(rows), camera, order)
