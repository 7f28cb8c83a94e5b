"""Tells ctapipe's HDF5 files from lstchain's, and reads what they have in common."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from iact_assets.readers import ctapipe_dl1, lstchain_dl1
from iact_assets.readers.hdf5_tables import Table, attribute, find_node, find_table
from iact_assets.readers.thrown import LastShowers, count_from_histograms, production_from
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo, Target


def open_hdf5(path: Path) -> h5py.File:
    try:
        # Read-only and network file systems often cannot lock, and we never write.
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        raise ValueError(f"is an HDF5 file that is cut short or damaged ({error})") from error


def read_events(path: Path, info: FileInfo, particle: str | None) -> Iterator[EventBatch]:
    with open_hdf5(path) as file:
        is_lstchain = lstchain_dl1.is_lstchain(file)
        has_events = find_node(file, "dl1/event/telescope") is not None
        levels = attribute(file, "CTA PRODUCT DATA LEVELS") or attribute(file, "CTA PRODUCT DATA LEVEL") or ""
        if not (is_lstchain or has_events or "DL1" in str(levels)):
            raise ValueError("is an HDF5 file with no /dl1/event/telescope, so neither ctapipe's DL1 nor lstchain's")
        _read_header(file, info)
        last_showers = LastShowers(_read_productions(file, info))
        for batch in (lstchain_dl1 if is_lstchain else ctapipe_dl1).read_batches(file, info):
            last_showers.add(batch.columns)
            yield batch
        last_showers.correct(info)


def _read_header(file: h5py.File, info: FileInfo) -> None:
    info.from_our_simulator = attribute(file, "IACT SIMULATOR") is not None
    name, ra_deg, dec_deg = (attribute(file, key) for key in ("OBJECT", "RA_OBJ", "DEC_OBJ"))
    if ra_deg is not None and dec_deg is not None:
        info.target = Target(str(name or "source"), float(ra_deg), float(dec_deg))


def _read_productions(file: h5py.File, info: FileInfo) -> dict[int, int]:
    """Returns the reuse of each run whose count no histogram confirms."""
    reuse_by_run: dict[int, int] = {}
    runs = find_table(file, "configuration/simulation/run", "simulation/run_config")
    if runs is None:
        return {}
    try:
        for run in runs.read()[:, None]:
            obs_id = run["obs_id"][0] if "obs_id" in runs else UNKNOWN
            info.productions.append(production_from(obs_id, partial(_value_in, runs, run)))
            reuse_by_run[int(obs_id)] = max(1, int(run["shower_reuse"][0]))
    except ValueError as error:
        info.note(f"Thrown showers are not counted: {error}.")
    histograms = find_table(file, "simulation/service/shower_distribution", "simulation/thrown_event_distribution")
    entries = [] if histograms is None else _entries(histograms, [run.obs_id for run in info.productions])
    count_from_histograms(info, entries)
    counted = {obs_id for obs_id, count in entries if count > 0}
    return {obs_id: reuse for obs_id, reuse in reuse_by_run.items() if obs_id not in counted}


def _entries(histograms: Table, obs_ids: list[int]) -> list[tuple[int, int]]:
    """Each histogram's run and count. Where they name none of the runs, they follow the order of the headers."""
    found = []
    for row in (histograms.read(number, number + 1)[0] for number in range(histograms.n_rows)):
        column = histograms.first_of("n_entries", "num_entries")
        count = row[column] if column and row[column] > 0 else np.nansum(row[histograms.require("histogram")])
        found.append((int(row["obs_id"]) if "obs_id" in histograms else UNKNOWN, int(count)))
    if len(found) == len(obs_ids) and not {obs_id for obs_id, _ in found} & set(obs_ids):
        return [(obs_id, count) for obs_id, (_, count) in zip(obs_ids, found, strict=True)]
    return found


def _value_in(runs: Table, run: np.ndarray, field: str, unit: str) -> float:
    column = runs.require(field, "num_showers") if field == "n_showers" else runs.require(field)
    return float((runs.quantity(run, column, unit) if unit else run[column])[0])
