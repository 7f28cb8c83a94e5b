"""The labelled, uncleaned images that a reproduction draws from an analysis's own files."""

from collections.abc import Iterator

import numpy as np

from iact_assets.learning.papers.settings import PaperSettings
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.images import feature_columns, image_sets
from iact_assets.pipeline.papers.simulated_samples import gammas_and_hadrons, key_fraction, split_by_shower
from iact_assets.science.images import ALL_PIXELS, ImageSet


def stored_images(context: Context, parts: list[FilePart], settings: PaperSettings) -> Iterator[ImageSet]:
    """About as many as are wanted, drawn by their keys from all the files alike; all of them if there are fewer."""
    lowest_pe, available = settings.lowest_intensity_pe, np.zeros(2)
    for found in parts:
        for columns in feature_columns(context, found, ["true_shower_primary_id"], lowest_pe):
            available += [side.sum() for side in gammas_and_hadrons(columns)]
    shares = np.sum(settings.wanted, axis=1) / np.maximum(available, 1)
    for found in parts:
        for piece in image_sets(context, found, ALL_PIXELS, lowest_pe):
            is_drawn = key_fraction(piece.columns["image_uid"]) < np.select(
                gammas_and_hadrons(piece.columns), shares.tolist(), 0
            )
            yield split_by_shower(piece.take(np.flatnonzero(is_drawn)), settings.wanted)
