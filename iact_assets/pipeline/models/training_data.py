"""The labelled images of one camera and cut, as the steps that train and evaluate see them."""

from dataclasses import dataclass

import numpy as np

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.science.arrays import Columns, IntArray, take_rows
from iact_assets.science.columns import TEST, TRAIN, VALIDATION
from iact_assets.science.images import ImageSet
from iact_assets.store.records import Result
from iact_assets.store.tensors import open_tensors


@dataclass(frozen=True)
class TrainingData:
    """`images` is memory-mapped and holds all cuts; the row numbers select this one."""

    images: ImageSet
    train: IntArray
    validation: IntArray
    test: IntArray

    @classmethod
    def of(cls, snapshot: Snapshot, tensors: Result) -> TrainingData:
        """From a result of square_tensors."""
        return cls.open(snapshot, tensors.summary["uses"][0], tensors.scope, tensors.cut or 0)

    @classmethod
    def open(cls, snapshot: Snapshot, shared_object: str, camera: str, cut: int) -> TrainingData:
        images = open_tensors(snapshot.layout.objects / shared_object, camera_of(snapshot, camera))
        is_above, split = images.columns["hillas_intensity"] >= cut, images.columns["split"]
        return cls(images, *(np.flatnonzero(is_above & (split == wanted)) for wanted in (TRAIN, VALIDATION, TEST)))

    @property
    def splits(self) -> tuple[IntArray, IntArray, IntArray]:
        return self.train, self.validation, self.test

    @property
    def held_out(self) -> IntArray:
        """Validation rows, then test rows."""
        return np.concatenate([self.validation, self.test])

    def with_pixels(self, rows: IntArray) -> IntArray:
        """Leaves out the rows from files that hold only parameters."""
        offsets = self.images.images.offsets
        return rows[offsets[rows + 1] > offsets[rows]]

    def columns(self, rows: IntArray) -> Columns:
        return take_rows(self.images.columns, rows)
