"""Bounded samples of an analysis's images, for looking into a network."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from iact_assets.learning.model import load_model
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.images import image_sets, stored_halo_suffices
from iact_assets.pipeline.models.latent_study import study_latent_space
from iact_assets.pipeline.models.summaries import AboutModel, Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import GAMMA, TEST
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import is_observed
from iact_assets.store.records import ModelRecord, Result


def study_model(
    context: Context,
    record: ModelRecord,
    tensors: Result[Tensors],
    labelled: list[FilePart],
    runs: list[FilePart],
    n_images: int,
    folder: Path,
) -> AboutModel:
    model = load_model(context.folder_of(record))
    simulated = simulated_sample(context, tensors, labelled, model.halo_rings, n_images)
    observed = observed_sample(context, runs, model.halo_rings, record.intensity_cut, n_images)
    keys = {"model_id": record.model_id, "camera": record.camera, "intensity_cut": record.intensity_cut}
    shown = study_latent_space(model, simulated, observed, keys, folder)
    return AboutModel(model_id=record.model_id, shown={"model": record.model_id, **shown})


def simulated_sample(
    context: Context, tensors: Result[Tensors], labelled: list[FilePart], halo_rings: int, n_per_class: int
) -> ImageSet:
    """Test images, drawn by their keys: up to that many gammas, and as many others."""
    data = TrainingData.of(context, tensors)
    images, rows = data.images, data.with_pixels(data.test)
    if not stored_halo_suffices(halo_rings) and stored_halo_suffices(context.settings.training.halo_rings):
        # The tensors were made for another network, and lack pixels that this one reads.
        parts = [found for found in labelled if found.part.has_images]
        samples = []
        for found in parts:
            pieces = image_sets(context, found, halo_rings, tensors.cut or 0)
            tested = (piece.take(np.flatnonzero(piece.columns["split"] == TEST)) for piece in pieces)
            samples += _leading(tested, -(-2 * n_per_class // len(parts)))
        images = ImageSet.concatenate([images.take(rows[:0]), *samples])
        rows = np.flatnonzero(~is_observed(images.columns))
    is_gamma = images.columns["true_shower_primary_id"][rows] == GAMMA
    return images.take(np.concatenate([_drawn(images, rows[side], n_per_class) for side in (is_gamma, ~is_gamma)]))


def observed_sample(
    context: Context, runs: list[FilePart], halo_rings: int, cut: int, n_images: int
) -> ImageSet | None:
    """The first observed images of those runs, if there are any."""
    pieces = (piece for found in runs for piece in image_sets(context, found, halo_rings, cut))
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
