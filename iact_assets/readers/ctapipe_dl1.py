"""ctapipe's DL1 files, data models 1 to 7, read table by table and without ctapipe."""

import re
from collections.abc import Iterator

import h5py
import numpy as np

from iact_assets.readers.ctapipe_pointing import Pointing
from iact_assets.readers.ctapipe_times import unix_times
from iact_assets.readers.hdf5_images import ID_COLUMNS, image_blocks, is_rounded
from iact_assets.readers.hdf5_instrument import Instrument
from iact_assets.readers.hdf5_lookup import EventLookup
from iact_assets.readers.hdf5_tables import Table, attribute, find_node, find_table, tables_in
from iact_assets.readers.limits import rows_per_batch
from iact_assets.readers.simulations import with_derived_truth
from iact_assets.readers.stored_parameters import NO_IMAGES_NOTE, ctapipe_column_names, stored_parameters
from iact_assets.science.arrays import Columns
from iact_assets.science.columns import EVENT_COLUMNS, UNKNOWN
from iact_assets.science.events import SHOWER_EVENT, UNKNOWN_EVENT, EventBatch
from iact_assets.science.file_facts import FileInfo

_NEWEST_DATA_MODEL = 7
_TRUE_QUANTITIES = ("true_energy", "true_alt", "true_az", "true_core_x", "true_core_y")


def read_batches(file: h5py.File, info: FileInfo) -> Iterator[EventBatch]:
    version = str(attribute(file, "CTA PRODUCT DATA MODEL VERSION") or "")
    info.format = f"ctapipe DL1 {version}".strip()
    if (major := re.match(r"v?(\d+)", version)) and int(major[1]) > _NEWEST_DATA_MODEL:
        info.note(f"Data model {version} is newer than those known, 1 to {_NEWEST_DATA_MODEL}; check the results.")
    instrument, events = Instrument(file, info), _ArrayEvents(file, info)
    images = tables_in(file, "dl1/event/telescope/images")
    parameters = {
        name: table
        for name, table in tables_in(file, "dl1/event/telescope/parameters").items()
        if name not in images or (table.n_rows and not images[name].n_rows)
    }
    if not images and not parameters and (events.n_events or find_node(file, "dl2/event") is not None):
        raise ValueError("holds events, but no images or image parameters; run ctapipe-process with --write-images")
    for table in images.values():
        events.start(table)
        info.rounded_images |= is_rounded(table)
        for block in image_blocks(table):
            yield from instrument.batches(events.columns(block.ids), block.charge_pe, block.peak_time_ns)
    for table in parameters.values():
        events.start(table)
        info.note(NO_IMAGES_NOTE)
        yield from _parameter_batches(table, instrument, events)
    info.telescopes = instrument.telescopes()


def _parameter_batches(table: Table, instrument: Instrument, events: _ArrayEvents) -> Iterator[EventBatch]:
    names = ctapipe_column_names(table)
    for start in range(0, table.n_rows, rows_per_batch()):
        rows = table.read(start, start + rows_per_batch())
        columns = events.columns({name: rows[name].astype(np.int64) for name in ID_COLUMNS})
        for tel_id in np.unique(rows["tel_id"]).tolist():
            camera, own = instrument.camera(tel_id), rows["tel_id"] == tel_id
            stored = stored_parameters(table, rows[own], names, instrument)
            yield EventBatch(camera, {name: values[own] for name, values in columns.items()} | stored, None)


class _ArrayEvents:
    """What the array-wide tables say of each telescope's events."""

    def __init__(self, file: h5py.File, info: FileInfo) -> None:
        triggers = find_table(file, "dl1/event/subarray/trigger", "dl0/event/subarray/trigger")
        showers = find_table(file, "simulation/event/subarray/shower")
        self.n_events = triggers.n_rows if triggers else 0
        self._info = info
        self._triggers = EventLookup(triggers) if triggers else None
        self._showers = EventLookup(showers) if showers else None
        self._is_simulation = showers is not None or bool(info.productions)
        self._pointing = Pointing(file, info, self._is_simulation)

    def start(self, telescope_table: Table) -> None:
        for name in ID_COLUMNS:
            telescope_table.require(name)
        for lookup in (self._triggers, self._showers):
            if lookup:
                lookup.rewind()

    def columns(self, ids: Columns) -> Columns:
        columns = ids | self._trigger_columns(ids)
        columns |= self._pointing.columns(ids, columns["trigger_time"])
        if self._is_simulation:
            del columns["trigger_time"]
        if self._showers is None:
            return columns
        table, (rows, found) = self._showers.table, self._showers.find(ids)
        primary = table.require("true_shower_primary_id", "mc_shower_primary_id")
        columns["true_shower_primary_id"] = np.where(found, rows[primary].astype(np.int64), UNKNOWN)
        table.require("true_energy", "mc_energy")
        for name in _TRUE_QUANTITIES:
            if column := table.first_of(name, name.replace("true_", "mc_")):
                columns[name] = np.where(found, table.quantity(rows, column, EVENT_COLUMNS[name].unit), np.nan)
        if (~found & (columns["event_type"] == SHOWER_EVENT)).any():
            self._info.note("Some simulated events have no row in the shower table, so no labels.")
        return with_derived_truth(columns)

    def _trigger_columns(self, ids: Columns) -> Columns:
        n_rows = len(ids["event_id"])
        columns: Columns = {"event_type": np.full(n_rows, SHOWER_EVENT), "trigger_time": np.full(n_rows, np.nan)}
        if self._triggers is not None:
            table, (rows, found) = self._triggers.table, self._triggers.find(ids)
            if time_column := table.first_of("time", "gps_time"):
                columns["trigger_time"] = np.where(found, unix_times(table, rows, time_column), np.nan)
            if "event_type" in table:
                return columns | {"event_type": np.where(found, rows["event_type"].astype(np.int64), UNKNOWN_EVENT)}
        if not self._is_simulation:
            self._info.note("The file records no event types, so all events are taken as showers.")
        return columns
