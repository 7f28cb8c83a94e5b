"""The labelled images of one camera and cut, as the steps that train and evaluate see them."""

from dataclasses import dataclass

import numpy as np

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.ingest.images import camera_of
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.science.arrays import Columns, IntArray, take_rows
from iact_assets.science.columns import TEST, TRAIN, VALIDATION
from iact_assets.science.images import ImageSet
from iact_assets.store.records import Result
from iact_assets.store.tensors import open_tensors

LEARNT_FILE = "learnt_images.npy"
"""Beside a network: the `image_digests` of its training images."""


@dataclass(frozen=True)
class TrainingData:
    """`images` is memory-mapped and holds all cuts; the row numbers select this one."""

    images: ImageSet
    train: IntArray
    validation: IntArray
    test: IntArray

    @classmethod
    def of(cls, context: Context, tensors: Result[Tensors]) -> TrainingData:
        return cls.open(context, tensors.summary.uses[0], tensors.scope.camera, tensors.cut or 0)

    @classmethod
    def open(cls, context: Context, shared_object: str, camera: str, cut: int) -> TrainingData:
        images = open_tensors(context.layout.objects / shared_object, camera_of(context, camera))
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

    def image_digests(self, rows: IntArray) -> IntArray:
        """Each changes with the image's key or with what cleaning left of it."""
        columns = self.images.columns
        digests: IntArray = np.bitwise_xor(columns["image_uid"][rows], columns["hillas_intensity"][rows].view(np.int32))
        return digests
