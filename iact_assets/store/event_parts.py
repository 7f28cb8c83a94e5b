"""The Parquet files that hold one input file's events.

Each part has features and pixels, row for row. The roster lists every image read, kept or not.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa

from iact_assets.science.arrays import Columns, IntArray, concatenate_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import EVENT_COLUMNS, IDENTITY_COLUMNS, PARAMETER_COLUMNS, Column
from iact_assets.science.images import ImageSet, SparseImages
from iact_assets.store.event_paths import features_file, pixel_order_file, pixels_file, roster_file
from iact_assets.store.tables import arrow_schema, from_arrow, open_parquet, parquet_writer, to_arrow
from iact_assets.store.views import FILE_IDS, IMAGE_UID, VIEWS

ROWS_PER_GROUP = 32_768
PIXELS_PER_GROUP = 4_000_000
_FEATURES = VIEWS["hillas_features"].columns
_IN_MEMORY = [*IDENTITY_COLUMNS, *EVENT_COLUMNS, *PARAMETER_COLUMNS]
_PIXEL_KEYS = IMAGE_UID | FILE_IDS | {"n_masked": Column("int32", "", "The mask comes first, then its halo")}
_PIXEL_LISTS = {name: VIEWS["cleaned_events"].columns[name] for name in ("pixel_id", "charge_pe", "peak_time_ns")}
_ROSTER_EVENTS = ("obs_id", "tel_id", "event_type", "trigger_time", "pointing_alt", "pointing_az")
_ROSTER = (
    IMAGE_UID
    | {"outcome": Column("uint8", "", "An Outcome"), "part": Column("int16", "", "Number of the part")}
    | {name: EVENT_COLUMNS[name] for name in _ROSTER_EVENTS}
)


class PartWriter:
    """Gathers small batches into row groups. Pixels keep the file's numbering."""

    def __init__(self, closing: ExitStack, folder: Path, number: int, labels: dict[str, str], order: IntArray) -> None:
        np.save(pixel_order_file(folder, number), order.astype(np.uint16))
        self._labels = labels
        self._features = closing.enter_context(parquet_writer(features_file(folder, number), arrow_schema(_FEATURES)))
        pixel_schema = arrow_schema(_PIXEL_KEYS | _PIXEL_LISTS)
        self._pixels = closing.enter_context(parquet_writer(pixels_file(folder, number), pixel_schema))
        self._waiting: list[ImageSet] = []
        self._n_rows = self._n_pixels = 0

    def add(self, kept: ImageSet) -> None:
        self._waiting.append(kept)
        self._n_rows += len(kept)
        self._n_pixels += len(kept.images.pixel)
        if self._n_rows >= ROWS_PER_GROUP or self._n_pixels >= PIXELS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._n_rows:
            group = ImageSet.concatenate(self._waiting)
            self._features.write_table(to_arrow(group.columns | self._labels, _FEATURES))
            self._pixels.write_table(self._pixel_table(group))
        self._waiting, self._n_rows, self._n_pixels = [], 0, 0

    def _pixel_table(self, group: ImageSet) -> pa.Table:
        images = group.images
        has_pixels = np.diff(images.offsets) > 0
        n_masked = np.where(has_pixels, group.columns["morphology_n_pixels"], 0)
        table = to_arrow({**group.columns, **self._labels, "n_masked": n_masked}, _PIXEL_KEYS)
        offsets = pa.array(images.offsets.astype(np.int32))
        for name, values in zip(_PIXEL_LISTS, (images.pixel, images.charge_pe, images.peak_time_ns), strict=True):
            table = table.append_column(name, pa.ListArray.from_arrays(offsets, pa.array(values, from_pandas=True)))
        return table


class RosterWriter:
    def __init__(self, closing: ExitStack, folder: Path) -> None:
        self._writer = closing.enter_context(parquet_writer(roster_file(folder), arrow_schema(_ROSTER)))
        self._waiting: list[Columns] = []
        self._n_rows = 0

    def add(self, events: Columns, outcome: IntArray, part: int) -> None:
        columns = events | {"outcome": outcome, "part": np.full(len(outcome), part, np.int16)}
        self._waiting.append({name: columns[name] for name in _ROSTER})
        self._n_rows += len(outcome)
        if self._n_rows >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._n_rows:
            self._writer.write_table(to_arrow(concatenate_rows(self._waiting), _ROSTER))
        self._waiting, self._n_rows = [], 0


def read_part(folder: Path, number: int, camera: Camera) -> Iterator[ImageSet]:
    """One row group at a time, in the pixel order of the telescope type `camera`."""
    order = np.load(pixel_order_file(folder, number))
    pixels = open_parquet(pixels_file(folder, number))
    for group, columns in enumerate(read_part_columns(folder, number)):
        table = pixels.read_row_group(group, ["n_masked", *_PIXEL_LISTS])
        lists = [table[name].combine_chunks() for name in _PIXEL_LISTS]
        pixel, charge_pe, peak_time_ns = (
            values.values.to_numpy(zero_copy_only=False, writable=True) for values in lists
        )
        offsets = lists[0].offsets.to_numpy().astype(np.int64)
        n_masked = table["n_masked"].to_numpy()
        run_lengths = np.column_stack([n_masked, np.diff(offsets) - n_masked]).ravel()
        in_mask = np.repeat(np.tile([True, False], len(n_masked)), run_lengths)
        yield ImageSet(camera, SparseImages(offsets, order[pixel], charge_pe, peak_time_ns, in_mask), columns)


def read_part_columns(folder: Path, number: int, names: list[str] = _IN_MEMORY) -> Iterator[Columns]:
    features = open_parquet(features_file(folder, number))
    for group in range(features.num_row_groups):
        yield _with_unknowns(features.read_row_group(group, names), names, _FEATURES)


def read_roster(folder: Path, names: list[str]) -> Columns:
    return _with_unknowns(open_parquet(roster_file(folder)).read(names), names, _ROSTER)


def _with_unknowns(table: pa.Table, names: list[str], declared: dict[str, Column]) -> Columns:
    """A file from an earlier release lacks the columns that were added since."""
    present = set(table.column_names)
    for field in arrow_schema({name: declared[name] for name in names if name not in present}):
        table = table.append_column(field, pa.nulls(len(table), field.type))
    return from_arrow(table)
