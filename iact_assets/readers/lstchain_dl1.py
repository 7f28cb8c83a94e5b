"""lstchain's DL1 files. Their parameter table also holds each event's type, time, pointing and truth."""

from collections.abc import Iterator
from dataclasses import replace

import h5py
import numpy as np

from iact_assets.readers.hdf5_images import ID_COLUMNS, image_blocks, is_rounded
from iact_assets.readers.hdf5_instrument import Instrument
from iact_assets.readers.hdf5_tables import Table, attribute, find_table, tables_in
from iact_assets.readers.limits import rows_per_batch
from iact_assets.readers.pedestals import MIN_PEDESTAL_EVENTS
from iact_assets.readers.simulations import with_derived_truth
from iact_assets.readers.stored_parameters import NO_IMAGES_NOTE, stored_parameters
from iact_assets.science.arrays import Columns
from iact_assets.science.columns import EVENT_COLUMNS, PARAMETER_COLUMNS
from iact_assets.science.events import PEDESTAL_EVENT, SHOWER_EVENT, UNKNOWN_EVENT, EventBatch, Pedestals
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
# The trigger board's bits, in files from before the event type: mono, stereo, flat-field, pedestal.
_EVENT_TYPE_OF_TRIGGER = {1: SHOWER_EVENT, 2: SHOWER_EVENT, 4: 0, 32: PEDESTAL_EVENT}
_NORMAL_QUANTILE_95 = 1.645


def is_lstchain(file: h5py.File) -> bool:
    parameters = tables_in(file, f"{_TELESCOPE}/parameters").values()
    return bool(tables_in(file, f"{_TELESCOPE}/image")) or any("intensity" in table for table in parameters)


def read_batches(file: h5py.File, info: FileInfo) -> Iterator[EventBatch]:
    images, parameters = (tables_in(file, f"{_TELESCOPE}/{kind}") for kind in ("image", "parameters"))
    if missing := images.keys() - parameters.keys():
        raise ValueError(f"has images but no table /{_TELESCOPE}/parameters/{min(missing)}, which says what they are")
    instrument = Instrument(file, info)
    for name, table in parameters.items():
        version = attribute(table.dataset, "LSTCHAIN_VERSION") or attribute(file, "LSTCHAIN_VERSION") or ""
        info.format = f"lstchain DL1 {version}".strip()
        if name not in images:
            info.note(NO_IMAGES_NOTE)
            yield from _parameter_batches(table, instrument, info)
            continue
        if images[name].n_rows != table.n_rows:
            raise ValueError(f"has {images[name].n_rows:,} images but {table.n_rows:,} rows in {table.name}")
        info.rounded_images |= is_rounded(images[name])
        pedestals, start = _monitored_pedestals(file, info), 0
        for block in image_blocks(images[name]):
            columns = _event_columns(table, table.read(start, start + len(block.charge_pe)), info)
            start += len(block.charge_pe)
            if any((ids != columns[key]).any() for key, ids in block.ids.items()):
                raise ValueError(f"{images[name].name} and {table.name} list different events")
            for batch in instrument.batches(columns, block.charge_pe, block.peak_time_ns):
                fits = pedestals is not None and len(pedestals.dead) == batch.camera.n_pixels
                yield replace(batch, pedestals=pedestals) if fits else batch


def _event_columns(table: Table, rows: np.ndarray, info: FileInfo) -> Columns:
    columns: Columns = {name: rows[table.require(name)].astype(np.int64) for name in ID_COLUMNS}
    is_simulation = (
        "mc_energy" in table and (rows[table.require("mc_type")] != _OBSERVED).any() and (rows["mc_energy"] > 0).any()
    )
    for name, candidates in _QUANTITIES.items():
        if (column := table.first_of(*candidates)) and (is_simulation or not name.startswith("true_")):
            unit = EVENT_COLUMNS[name].unit
            columns[name] = table.quantity(rows, column, unit, assumed="rad" if unit == "deg" else None)
    if "event_type" in table:
        columns["event_type"] = rows["event_type"]
    if is_simulation:
        return with_derived_truth(columns | {"true_shower_primary_id": rows["mc_type"]})

    if time_column := table.first_of("trigger_time", "dragon_time"):
        columns["trigger_time"] = np.where(rows[time_column] > 0, rows[time_column], np.nan)
    if "event_type" not in table:
        bits = rows[table.require("event_type", "ucts_trigger_type", "trigger_type")]
        kinds = _EVENT_TYPE_OF_TRIGGER
        columns["event_type"] = np.select([bits == bit for bit in kinds], list(kinds.values()), UNKNOWN_EVENT)
        info.note("The file records no event types; they were taken from the trigger bits.")
    if info.site is None:
        info.site = _LST1_SITE
        info.note("The file records no site; LST-1's is assumed.")
    return columns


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


def _monitored_pedestals(file: h5py.File, info: FileInfo) -> Pedestals | None:
    """High gain. Row 0 of the monitoring tables is the calibration run; later rows are from this run's sky."""
    pedestal, calibration = (
        find_table(file, f"{_TELESCOPE}/monitoring/{kind}") for kind in ("pedestal", "calibration")
    )
    if pedestal is None or calibration is None:
        return None
    for row in reversed(range(min(pedestal.n_rows, calibration.n_rows))):
        noise, gains = pedestal.read(row, row + 1)[0], calibration.read(row, row + 1)[0]
        pe_per_count = gains[calibration.require("dc_to_pe")][0]
        mean_pe, std_pe = (
            noise[pedestal.require(column)][0] * pe_per_count for column in ("charge_mean", "charge_std")
        )
        unusable = gains[calibration.require("unusable_pixels")].astype(np.bool_)
        is_measured = ~unusable[0] & np.isfinite(mean_pe) & np.isfinite(std_pe) & (std_pe > 0)
        if noise[pedestal.require("n_events")] < MIN_PEDESTAL_EVENTS or is_measured.mean() < 0.5:
            continue
        if row == 0:
            info.note("The monitoring tables have no usable pedestals of this run; the calibration run's are used.")
        level_pe = np.where(is_measured, mean_pe + _NORMAL_QUANTILE_95 * std_pe, np.nan)
        # As in lstchain, a pixel that was not measured counts as the noisiest.
        source = np.where(is_measured, np.arange(len(level_pe)), np.nanargmax(level_pe))
        return Pedestals(mean_pe[source], std_pe[source], float(np.nanmedian(level_pe)), unusable.all(axis=0))
    info.note("The monitoring tables have no usable row; pedestals come from pedestal events, if there are any.")
    return None
