"""Writes a simulated run as a ctapipe DL1 file of images, and an observed run's truth beside it."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from iact_assets.science.arrays import Columns, IntArray, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.events import SHOWER_EVENT, EventBatch
from iact_assets.science.file_facts import FileInfo
from iact_assets.simulation.dl1_configuration import PRODUCTION_UNIX_S, write_configuration
from iact_assets.simulation.dl1_tables import append_rows, enumeration, quantity, timestamps
from iact_assets.simulation.observation import Observation
from iact_assets.simulation.run import SimulatedRun, simulate
from iact_assets.simulation.settings import SimulationSettings


def truth_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.truth.npz")


def write_simulation(path: Path, camera: Camera, settings: SimulationSettings) -> FileInfo:
    run = simulate(camera, settings)
    write_run(Path(path), run)
    return run.info


def write_run(path: Path, run: SimulatedRun, on_showers: Callable[[int], object] = lambda n_showers: None) -> None:
    """The file appears whole or not at all. `on_showers` hears how many showers each batch added."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    hidden_truth = truth_path(hidden)
    truths = []
    try:
        with h5py.File(hidden, "w") as file:
            for batch, truth in run.batches_with_truth():
                _, first_rows = np.unique(batch.columns["event_id"], return_index=True)
                _append_array_events(file, batch.columns, first_rows, run.tel_ids)
                _append_images(file, batch)
                if run.settings.particle == "observed":
                    truths.append(take_rows({"event_id": batch.columns["event_id"], **truth}, first_rows))
                on_showers(int((batch.columns["event_type"][first_rows] == SHOWER_EVENT).sum()))
            if "dl1" not in file:
                raise ValueError(f"nothing triggered in {run.settings.duration_s:g} s; simulate a longer run")
            write_configuration(file, run)
        if run.observation is not None:
            np.savez_compressed(hidden_truth, **_truth_arrays(truths, run.observation, run.obs_id))
            hidden_truth.replace(truth_path(path))
        hidden.replace(path)
    finally:
        hidden.unlink(missing_ok=True)
        hidden_truth.unlink(missing_ok=True)


def _truth_arrays(truths: list[Columns], observation: Observation, obs_id: int) -> dict[str, Any]:
    facts = {name: getattr(observation, name) for name in ("duration_s", "live_time_s", "flux_crab", "spectral_index")}
    return {**concatenate_rows(truths), **facts, "obs_id": obs_id}


def _append_array_events(file: h5py.File, images: Columns, first_rows: IntArray, tel_ids: IntArray) -> None:
    events = take_rows(images, first_rows)
    has_triggered = np.zeros((len(first_rows), len(tel_ids)), np.bool_)
    event = np.searchsorted(events["event_id"], images["event_id"])
    has_triggered[event, np.searchsorted(tel_ids, images["tel_id"])] = True
    ids = _event_ids(events)
    append_rows(file, "dl1/event/subarray/trigger", ids | _trigger(events) | {"tels_with_trigger": has_triggered})
    if "true_energy" in events:
        units = {"true_energy": "TeV", "true_alt": "deg", "true_az": "deg", "true_core_x": "m", "true_core_y": "m"}
        unknown = {"true_h_first_int": "m", "true_x_max": "g.cm**-2", "true_starting_grammage": "g.cm**-2"}
        shower = {name: quantity(events[name].astype(np.float64), unit) for name, unit in units.items()}
        shower |= {name: quantity(np.nan, unit) for name, unit in unknown.items()}
        primary = {"true_shower_primary_id": events["true_shower_primary_id"].astype(np.int64)}
        append_rows(file, "simulation/event/subarray/shower", ids | shower | primary)


def _append_images(file: h5py.File, batch: EventBatch) -> None:
    columns = batch.columns
    append_rows(file, "dl1/event/telescope/trigger", _image_ids(columns) | _trigger(columns) | {"n_trigger_pixels": -1})
    tel_ids = np.unique(columns["tel_id"]).tolist()
    for tel_id in tel_ids:
        own = batch if len(tel_ids) == 1 else batch.take(columns["tel_id"] == tel_id)
        ids, times = _image_ids(own.columns), {} if own.peak_time_ns is None else {"peak_time": own.peak_time_ns}
        images = {"image": own.charge_pe, **times, "is_valid": True}
        append_rows(file, f"dl1/event/telescope/images/tel_{tel_id:03d}", ids | images)
        if "true_energy" in columns:
            # ctapipe insists on this table, and itself fills it with -1 when a simulation kept no true images.
            not_kept = {"true_image_sum": np.int32(-1), "true_image": np.full((1, own.camera.n_pixels), -1, np.int32)}
            append_rows(file, f"simulation/event/telescope/images/tel_{tel_id:03d}", ids | not_kept)


def _event_ids(columns: Columns) -> dict[str, Any]:
    return {"obs_id": columns["obs_id"].astype(np.int32), "event_id": columns["event_id"]}


def _image_ids(columns: Columns) -> dict[str, Any]:
    return _event_ids(columns) | {"tel_id": columns["tel_id"].astype(np.int16)}


def _trigger(columns: Columns) -> dict[str, Any]:
    return {
        "time": timestamps(columns.get("trigger_time", np.array([PRODUCTION_UNIX_S]))),
        "event_type": enumeration(columns["event_type"], "EventType"),
    }
