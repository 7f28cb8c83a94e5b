"""From a batch of calibrated images to cleaned images with their keys and parameters."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from iact_assets.science.arrays import Columns, IntArray, take_rows
from iact_assets.science.cleaning import Selection, lit_pixels, tailcuts
from iact_assets.science.cleaning_lstchain import lstchain_cleaning
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import IDENTITY_COLUMNS, PARAMETER_COLUMNS, TEST, TRAIN
from iact_assets.science.dead_pixels import interpolate_dead_pixels
from iact_assets.science.events import CALIBRATION_EVENT_TYPES, SHOWER_EVENT_TYPES, EventBatch, complete_columns
from iact_assets.science.file_facts import Role
from iact_assets.science.identity import identify
from iact_assets.science.images import ImageSet, empty_images, sparsify
from iact_assets.science.labels import is_observed
from iact_assets.science.outcomes import Outcome
from iact_assets.science.parameters import image_parameters

MIN_PIXELS = 3
HALO_RINGS = 5  # what the default network reads


@dataclass(frozen=True)
class ProcessedBatch:
    """`kept` holds the surviving images. `events` (identity and event columns) and `outcome` cover all."""

    kept: ImageSet
    events: Columns
    outcome: IntArray
    n_interpolated: int = 0
    """Shower images in which dead pixels or NaN charges were filled in from their neighbours."""


def with_keys(batch: EventBatch) -> EventBatch:
    """Fixes the keys and the split, which may depend on the pixels, so that they outlast any change to those."""
    if IDENTITY_COLUMNS.keys() <= batch.columns.keys():
        return batch
    return replace(batch, columns=batch.columns | identify(batch.event_columns(), batch.charge_pe))


def with_role(batch: EventBatch, role: Role | None) -> EventBatch:
    """Moves the simulated showers to the splits that the role allows."""
    if role is None:
        return batch
    batch = with_keys(batch)
    split = batch.columns["split"].copy()
    is_simulated = ~is_observed(batch.event_columns())
    if role == "test":
        split[is_simulated] = TEST
    else:
        split[is_simulated & (split == TEST)] = TRAIN
    return replace(batch, columns=batch.columns | {"split": split})


def process_batch(batch: EventBatch, cleaning: Cleaning, halo_rings: int = HALO_RINGS) -> ProcessedBatch:
    batch = with_keys(batch)
    events = {name: batch.columns[name] for name in IDENTITY_COLUMNS} | batch.event_columns()
    outcome = np.full(len(batch), Outcome.UNKNOWN_TYPE, np.uint8)
    outcome[np.isin(events["event_type"], CALIBRATION_EVENT_TYPES)] = Outcome.CALIBRATION
    is_shower = np.isin(events["event_type"], SHOWER_EVENT_TYPES)
    if batch.is_impossible is not None:
        outcome[is_shower & batch.is_impossible] = Outcome.INVALID
        is_shower &= ~batch.is_impossible
    outcome[is_shower] = Outcome.CLEANING

    n_interpolated = 0
    if batch.charge_pe is None:
        parameters = complete_columns(batch.columns, PARAMETER_COLUMNS)
        rows = np.flatnonzero(is_shower & (parameters["hillas_intensity"] > 0))
        images, parameters = empty_images(len(rows)), take_rows(parameters, rows)
    else:
        batch, selection, n_filled = _repair_and_clean(batch, cleaning)
        is_usable = n_filled < batch.camera.n_pixels
        outcome[is_shower & ~is_usable] = Outcome.INVALID
        n_interpolated = int((is_shower & is_usable & (n_filled > 0)).sum())
        rows = np.flatnonzero(is_shower & (selection.n_pixels >= MIN_PIXELS))
        images = sparsify(np.asarray(batch.charge_pe), batch.peak_time_ns, selection, rows, batch.camera, halo_rings)
        parameters = image_parameters(images, batch.camera)

    kept = ImageSet(batch.camera, images, take_rows(events, rows) | parameters)
    is_valid = np.isfinite(parameters["hillas_intensity"]) & np.isfinite(parameters["hillas_length"])
    outcome[rows] = np.where(is_valid, Outcome.KEPT, Outcome.INVALID)
    return ProcessedBatch(
        kept if is_valid.all() else kept.take(np.flatnonzero(is_valid)), events, outcome, n_interpolated
    )


def select_pixels(batch: EventBatch, cleaning: Cleaning) -> Selection:
    """The pixels that survive, in a batch that has images."""
    assert batch.charge_pe is not None
    if batch.already_cleaned:
        return lit_pixels(batch.charge_pe, batch.camera)
    if cleaning.method == "lstchain":
        return lstchain_cleaning(batch.charge_pe, batch.peak_time_ns, batch.camera, cleaning, batch.pedestals)
    levels = cleaning.picture_threshold_pe, cleaning.boundary_threshold_pe, cleaning.min_picture_neighbors
    return tailcuts(batch.charge_pe, batch.camera, *levels)


def _repair_and_clean(batch: EventBatch, cleaning: Cleaning) -> tuple[EventBatch, Selection, IntArray]:
    """Cleaning notices missing charges as it goes, so a sound batch is neither searched nor copied."""
    dead = batch.pedestals.dead if batch.pedestals else np.zeros(batch.camera.n_pixels, np.bool_)
    if not dead.any() and not (selection := select_pixels(batch, cleaning)).n_missing.any():
        return batch, selection, selection.n_missing
    batch, n_filled = interpolate_dead_pixels(batch, dead)
    return batch, select_pixels(batch, cleaning), n_filled


def image_set_from(batches: Iterable[EventBatch], cleaning: Cleaning, halo_rings: int = HALO_RINGS) -> ImageSet:
    """The surviving images of batches from one camera, in memory."""
    return ImageSet.concatenate([process_batch(batch, cleaning, halo_rings).kept for batch in batches])
