"""Reading a file part's images back, without those that another file provides."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.ingest.identity import intact_location
from iact_assets.readers.errors import BadFileError
from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import BoolArray, Columns, IntArray, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import HALO_RINGS, process_batch, with_role
from iact_assets.science.repeats import RepeatFilter
from iact_assets.store.cameras import telescope_type
from iact_assets.store.duplicates import shadowed_uids
from iact_assets.store.event_parts import read_part, read_part_columns
from iact_assets.store.event_paths import example_file, pixel_order_file
from iact_assets.store.records import Ingested, Part


def camera_of(context: Context, name: str) -> Camera:
    return telescope_type(context.layout, name)


def stored_halo_suffices(halo_rings: int) -> bool:
    return 0 <= halo_rings <= HALO_RINGS


def image_sets(context: Context, found: FilePart, halo_rings: int = HALO_RINGS, cut: int = 0) -> Iterator[ImageSet]:
    """In bounded pieces, in the telescope type's pixel order. More pixels than are stored means reading the file."""
    camera = camera_of(context, found.part.camera)
    if stored_halo_suffices(halo_rings) or found.part.cleaning is None:
        pieces = read_part(context.folder_of(found.file), found.part.number, camera)
    else:
        pieces = _reprocessed(context, found, camera, halo_rings)
    shadowed = _shadowed(context, found)
    for piece in pieces:
        wanted = _is_wanted(piece.columns, shadowed, cut)
        if wanted.any():
            yield piece if wanted.all() else piece.take(np.flatnonzero(wanted))


def feature_columns(context: Context, found: FilePart, names: list[str], cut: int = 0) -> Iterator[Columns]:
    """The same rows as `image_sets`, and so as the part's predictions, without the pixels."""
    shadowed = _shadowed(context, found)
    names = list(dict.fromkeys([*names, "image_uid", "hillas_intensity"]))
    for columns in read_part_columns(context.folder_of(found.file), found.part.number, names):
        if (wanted := _is_wanted(columns, shadowed, cut)).any():
            yield take_rows(columns, wanted)


def raw_batches(context: Context, found: FilePart) -> Iterator[tuple[EventBatch, IntArray]]:
    """The part's uncleaned batches from the input file, each with its pixels' numbers in the telescope type."""
    place, camera = intact_location(context.layout, found.record), camera_of(context, found.part.camera)
    if place is None:
        raise BadFileError(
            context.path_of(found.record),
            "is needed for its uncleaned pixels, but has changed or gone since it was ingested",
        )
    orders: dict[Camera, IntArray | None] = {}
    with open_events(context.layout.root / place.path, found.record.particle) as source:
        for batch in source.batches():
            if batch.camera not in orders:
                orders[batch.camera] = batch.camera.pixel_order_in(camera) if _is_of(batch, found) else None
            if (order := orders[batch.camera]) is not None and batch.charge_pe is not None:
                yield with_role(batch, found.record.role), order


def cleaning_picture(context: Context, file: Ingested, part: Part) -> bytes | None:
    """A PNG of one image before and after cleaning. It is drawn when asked for, since few files are ever looked at."""
    from iact_assets.reports.thumbnails import cleaning_thumbnail

    if not (path := example_file(folder := context.folder_of(file), part.number)).exists():
        return None
    camera = replace(camera_of(context, part.camera), effective_focal_length_m=part.effective_focal_length_m)
    with np.load(path) as example:
        raw_pe = example["raw_pe"][np.argsort(np.load(pixel_order_file(folder, part.number)))]
        return cleaning_thumbnail(raw_pe, next(read_part(folder, part.number, camera)).take(example["row"][None]))


def in_type_order(kept: ImageSet, camera: Camera, order: IntArray) -> ImageSet:
    return ImageSet(camera, replace(kept.images, pixel=order.astype(np.uint16)[kept.images.pixel]), kept.columns)


def _is_of(batch: EventBatch, found: FilePart) -> bool:
    in_file = (found.part.camera_name_in_file, found.part.effective_focal_length_m)
    return (batch.camera.name, batch.camera.effective_focal_length_m) == in_file


def _reprocessed(context: Context, found: FilePart, camera: Camera, halo_rings: int) -> Iterator[ImageSet]:
    cleaning, repeats = context.settings.cleaning_for(camera.name, found.part.camera_name_in_file), RepeatFilter()
    for batch, order in raw_batches(context, found):
        yield in_type_order(repeats.apply(process_batch(batch, cleaning, halo_rings)).kept, camera, order)


def _shadowed(context: Context, found: FilePart) -> IntArray:
    return shadowed_uids(context.layout, found.file_id, found.shadow) if found.shadow else np.empty(0, np.int64)


def _is_wanted(columns: Columns, shadowed: IntArray, cut: int) -> BoolArray:
    return (columns["hillas_intensity"] >= cut) & ~np.isin(columns["image_uid"], shadowed)
