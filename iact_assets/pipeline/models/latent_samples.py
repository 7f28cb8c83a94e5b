"""Bounded samples of an analysis's images, for looking into a network."""

from collections.abc import Iterable

import numpy as np

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.ingest.images import image_sets, stored_halo_suffices
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import GAMMA, TEST
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed
from iact_assets.store.records import Result


def simulated_sample(snapshot: Snapshot, tensors: Result, halo_rings: int, n_per_class: int) -> ImageSet:
    """Test images, drawn by their keys: up to that many gammas, and as many others."""
    data = TrainingData.of(snapshot, tensors)
    images, rows = data.images, data.with_pixels(data.test)
    if not stored_halo_suffices(halo_rings) and stored_halo_suffices(snapshot.settings.training.halo_rings):
        # The tensors were made for another network, and lack pixels that this one reads.
        parts = [found for found in snapshot.labelled_parts(tensors.scope) if found.part.has_images]
        samples = []
        for found in parts:
            pieces = image_sets(snapshot, found, halo_rings, tensors.cut or 0)
            tested = (piece.take(np.flatnonzero(piece.columns["split"] == TEST)) for piece in pieces)
            samples += _leading(tested, -(-2 * n_per_class // len(parts)))
        images = ImageSet.concatenate([images.take(rows[:0]), *samples])
        rows = np.flatnonzero(~is_observed(images.columns))
    is_gamma = images.columns["true_shower_primary_id"][rows] == GAMMA
    return images.take(np.concatenate([_drawn(images, rows[side], n_per_class) for side in (is_gamma, ~is_gamma)]))


def observed_sample(
    snapshot: Snapshot, runs: list[FilePart], halo_rings: int, cut: int, n_images: int
) -> ImageSet | None:
    """The first observed images of those runs, if there are any."""
    pieces = (piece for found in runs for piece in image_sets(snapshot, found, halo_rings, cut))
    sample = _leading((piece.take(np.flatnonzero(is_observed(piece.columns))) for piece in pieces), n_images)
    return ImageSet.concatenate(sample) if any(map(len, sample)) else None


def _leading(pieces: Iterable[ImageSet], n_images: int) -> list[ImageSet]:
    taken = []
    for piece in pieces:
        taken.append(piece.take(np.arange(min(n_images, len(piece)))))
        if (n_images := n_images - len(piece)) <= 0:
            break
    return taken


def _drawn(images: ImageSet, rows: IntArray, n_images: int) -> IntArray:
    return np.sort(rows[np.argsort(images.columns["image_uid"][rows])[:n_images]])
