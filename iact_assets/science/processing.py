"""From a batch of calibrated images to cleaned images with their keys and parameters."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from iact_assets.science.arrays import Columns, IntArray, take_rows
from iact_assets.science.cleaning import tailcut_mask
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import PARAMETER_COLUMNS
from iact_assets.science.events import CALIBRATION_EVENT_TYPES, SHOWER_EVENT_TYPES, EventBatch, complete_columns
from iact_assets.science.identity import identify
from iact_assets.science.images import ImageSet, empty_images, sparsify
from iact_assets.science.outcomes import Outcome
from iact_assets.science.parameters import image_parameters

MIN_PIXELS = 3
HALO_RINGS = 1


@dataclass(frozen=True)
class ProcessedBatch:
    """`kept` holds the surviving images. `events` (identity and event columns) and `outcome` cover all."""

    kept: ImageSet
    events: Columns
    outcome: IntArray


def process_batch(batch: EventBatch, cleaning: Cleaning, halo_rings: int = HALO_RINGS) -> ProcessedBatch:
    events = batch.event_columns()
    events = identify(events, batch.charge_pe) | events
    outcome = np.full(len(batch), Outcome.UNKNOWN_TYPE, np.uint8)
    outcome[np.isin(events["event_type"], CALIBRATION_EVENT_TYPES)] = Outcome.CALIBRATION
    is_shower = np.isin(events["event_type"], SHOWER_EVENT_TYPES)
    outcome[is_shower] = Outcome.CLEANING

    if batch.charge_pe is None:
        parameters = complete_columns(batch.columns, PARAMETER_COLUMNS)
        rows = np.flatnonzero(is_shower & (parameters["hillas_intensity"] > 0))
        images, parameters = empty_images(len(rows)), take_rows(parameters, rows)
    else:
        mask = batch.charge_pe > 0 if batch.already_cleaned else tailcut_mask(batch.charge_pe, batch.camera, cleaning)
        rows = np.flatnonzero(is_shower & (mask.view(np.uint8).sum(axis=1, dtype=np.uint16) >= MIN_PIXELS))
        images = sparsify(batch.charge_pe, batch.peak_time_ns, mask, rows, batch.camera, halo_rings)
        parameters = image_parameters(images, batch.camera)

    kept = ImageSet(batch.camera, images, take_rows(events, rows) | parameters)
    is_valid = np.isfinite(parameters["hillas_intensity"]) & np.isfinite(parameters["hillas_length"])
    outcome[rows] = np.where(is_valid, Outcome.KEPT, Outcome.INVALID)
    return ProcessedBatch(kept if is_valid.all() else kept.take(np.flatnonzero(is_valid)), events, outcome)


def image_set_from(batches: Iterable[EventBatch], cleaning: Cleaning, halo_rings: int = HALO_RINGS) -> ImageSet:
    """The surviving images of batches from one camera, in memory."""
    return ImageSet.concatenate([process_batch(batch, cleaning, halo_rings).kept for batch in batches])
