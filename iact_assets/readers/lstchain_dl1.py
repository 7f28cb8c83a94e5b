"""lstchain's DL1 and DL2 files. Their parameter table also holds each event's type, time, pointing and truth."""

import re
from collections.abc import Iterator

import h5py
import numpy as np

from iact_assets.readers.hdf5_images import ID_COLUMNS, image_blocks, is_rounded
from iact_assets.readers.hdf5_instrument import Instrument
from iact_assets.readers.hdf5_tables import Table, attribute, find_table, tables_in
from iact_assets.readers.limits import rows_per_batch
from iact_assets.readers.lstchain_monitoring import Monitoring, with_monitored
from iact_assets.readers.plausible import known_pointing
from iact_assets.readers.simulations import with_derived_truth
from iact_assets.readers.stored_parameters import NO_IMAGES_NOTE, stored_parameters
from iact_assets.science.arrays import Columns, IntArray, take_rows
from iact_assets.science.columns import EVENT_COLUMNS, PARAMETER_COLUMNS
from iact_assets.science.events import PEDESTAL_EVENT, SHOWER_EVENT, UNKNOWN_EVENT, EventBatch
from iact_assets.science.file_facts import FileInfo, Site

_TELESCOPE = "dl1/event/telescope"
_OBSERVED = -9999
_LST1_SITE = Site(-17.89149701, 28.76152611, 2199.883)
_RENAMED = {
    "timing_slope": "time_gradient", "timing_intercept": "intercept",
    "leakage_intensity_width_1": "leakage1_intensity", "leakage_intensity_width_2": "leakage2_intensity",
    "leakage_pixels_width_1": "leakage1_pixel", "leakage_pixels_width_2": "leakage2_pixel",
}  # fmt: skip
_QUANTITIES = {
    "pointing_alt": ("alt_tel", "mc_alt_tel"), "pointing_az": ("az_tel", "mc_az_tel"), "true_energy": ("mc_energy",),
    "true_alt": ("mc_alt",), "true_az": ("mc_az",), "true_core_x": ("mc_core_x",), "true_core_y": ("mc_core_y",),
}  # fmt: skip
# The trigger board's bits, in files from before the event type, as ctapipe_io_lst reads them.
_MONO, _STEREO, _FLASH, _SINGLE_PE, _PEDESTAL = 1, 2, 4, 8, 32
_EVENT_TYPE_OF_BITS = {
    _MONO: SHOWER_EVENT, _STEREO: SHOWER_EVENT, _MONO | _STEREO: SHOWER_EVENT,
    _FLASH: 0, _FLASH | _MONO: 0, _SINGLE_PE: 1, _PEDESTAL: PEDESTAL_EVENT,
}  # fmt: skip


def is_lstchain(file: h5py.File) -> bool:
    parameters = _parameter_tables(file)[1].values()
    return bool(tables_in(file, f"{_TELESCOPE}/image")) or any("intensity" in table for table in parameters)


def read_batches(file: h5py.File, info: FileInfo) -> Iterator[EventBatch]:
    images, (level, parameters) = tables_in(file, f"{_TELESCOPE}/image"), _parameter_tables(file)
    if missing := images.keys() - parameters.keys():
        raise ValueError(f"has images but no table /{_TELESCOPE}/parameters/{min(missing)}, which says what they are")
    instrument, seen = Instrument(file, info), set[int]()
    for name, table in parameters.items():
        version = attribute(table.dataset, "LSTCHAIN_VERSION") or attribute(file, "LSTCHAIN_VERSION") or ""
        info.format = f"lstchain {level} {version}".strip()
        # A DL2 table has lost the rows that failed its filters.
        if name in images and (level == "DL1" or images[name].n_rows == table.n_rows):
            batches = _image_batches(images[name], table, instrument, Monitoring(file, info), info)
        else:
            info.note(NO_IMAGES_NOTE)
            batches = _parameter_batches(table, instrument, info)
        for batch in batches:
            seen.update(np.unique(batch.columns["tel_id"]).tolist())
            yield batch
    listed = instrument.telescopes()
    processed = _processed_telescopes(file, list(parameters.values()), instrument.tel_ids, seen)
    info.telescopes = [telescope for telescope in listed if telescope.tel_id in processed]


def _parameter_tables(file: h5py.File) -> tuple[str, dict[str, Table]]:
    """lstchain moves the table to /dl2 when it adds its reconstruction."""
    tables = tables_in(file, f"{_TELESCOPE}/parameters")
    dl2_tables = {} if tables else tables_in(file, "dl2/event/telescope/parameters")
    return ("DL2", dl2_tables) if dl2_tables else ("DL1", tables)


def _processed_telescopes(file: h5py.File, tables: list[Table], listed: list[int], seen: set[int]) -> set[int]:
    """Older files list the whole simulated array, although lstchain read only some of it: by default, LST-1."""
    for table in tables:
        for numbers in re.findall(r"""allowed_tels["']: *\[([\d, ]+)\]""", str(attribute(table.dataset, "config"))):
            if seen <= (allowed := set(map(int, re.findall(r"\d+", numbers)))):
                return allowed
    triggers = find_table(file, "dl1/event/subarray/trigger")
    if triggers is None or "tels_with_trigger" not in triggers:
        return seen
    has_triggered = np.atleast_1d(triggers.read(0, rows_per_batch())["tels_with_trigger"].any(axis=0))
    if len(has_triggered) != len(listed):
        return seen
    # If it passed over any that triggered, it was told which to read.
    return set(listed) if set(np.array(listed)[has_triggered].tolist()) <= seen else seen


def _image_batches(
    images: Table, table: Table, instrument: Instrument, monitoring: Monitoring, info: FileInfo
) -> Iterator[EventBatch]:
    if images.n_rows != table.n_rows:
        raise ValueError(f"has {images.n_rows:,} images but {table.n_rows:,} rows in {table.name}")
    info.rounded_images |= is_rounded(images)
    start = 0
    for block in image_blocks(images):
        rows = table.read(start, start + len(block.charge_pe))
        columns = _event_columns(table, rows, info)
        start += len(rows)
        if any((ids != columns[key]).any() for key, ids in block.ids.items()):
            raise ValueError(f"{images.name} and {table.name} list different events")
        for own, pedestals in monitoring.stretches(table, rows):
            peak_time_ns = None if block.peak_time_ns is None else block.peak_time_ns[own]
            for batch in instrument.batches(take_rows(columns, own), block.charge_pe[own], peak_time_ns):
                yield with_monitored(batch, pedestals)


def _event_columns(table: Table, rows: np.ndarray, info: FileInfo) -> Columns:
    columns: Columns = {name: rows[table.require(name)].astype(np.int64) for name in ID_COLUMNS}
    is_simulation = (
        "mc_energy" in table and (rows[table.require("mc_type")] != _OBSERVED).any() and (rows["mc_energy"] > 0).any()
    )
    for name, candidates in _QUANTITIES.items():
        if (column := table.first_of(*candidates)) and (is_simulation or not name.startswith("true_")):
            unit = EVENT_COLUMNS[name].unit
            columns[name] = table.quantity(rows, column, unit, assumed="rad" if unit == "deg" else None)
    if {"pointing_alt", "pointing_az"} <= columns.keys():
        columns["pointing_alt"], columns["pointing_az"] = known_pointing(
            columns["pointing_alt"], columns["pointing_az"]
        )
    if "event_type" in table:
        columns["event_type"] = rows["event_type"]
    if is_simulation:
        return with_derived_truth(columns | {"true_shower_primary_id": rows["mc_type"]})

    if time_column := table.first_of("trigger_time", "dragon_time"):
        columns["trigger_time"] = np.where(rows[time_column] > 0, rows[time_column], np.nan)
    if "event_type" not in table:
        columns["event_type"] = _types_from_trigger_bits(table, rows)
        info.note("The file records no event types; they were taken from the trigger bits.")
    if info.site is None:
        info.site = _LST1_SITE
        info.note("The file records no site; LST-1's is assumed.")
    return columns


def _types_from_trigger_bits(table: Table, rows: np.ndarray) -> IntArray:
    """From the clock board's record of them, or from the trigger board's own where that is missing."""
    bits = rows[table.require("event_type", "ucts_trigger_type", "trigger_type")].astype(np.int64)
    if "trigger_type" in table:
        bits = np.where((bits > 0) & (bits < 255), bits, rows["trigger_type"])
    kinds = _EVENT_TYPE_OF_BITS
    return np.select([bits == pattern for pattern in kinds], list(kinds.values()), UNKNOWN_EVENT)


def _parameter_batches(table: Table, instrument: Instrument, info: FileInfo) -> Iterator[EventBatch]:
    candidates = {
        name: table.first_of(name, name.removeprefix("hillas_").removeprefix("morphology_"), _RENAMED.get(name, ""))
        for name in (*PARAMETER_COLUMNS, "hillas_x", "hillas_y")
    }
    names = {name: column for name, column in candidates.items() if column}
    for start in range(0, table.n_rows, rows_per_batch()):
        block = table.read(start, start + rows_per_batch())
        for tel_id in np.unique(block[table.require("tel_id")]).tolist():
            camera, rows = instrument.camera(tel_id), block[block["tel_id"] == tel_id]
            stored = stored_parameters(table, rows, names, instrument, is_lstchain=True)
            yield EventBatch(camera, _event_columns(table, rows, info) | stored, None)
