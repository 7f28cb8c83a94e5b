"""sim_telarray files, and whatever an installed ctapipe plug-in reads, through ctapipe's calibration."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.utils import iers
from ctapipe.calib import CameraCalibrator
from ctapipe.containers import ArrayEventContainer, CoordinateFrameType
from ctapipe.coordinates import CameraFrame, EngineeringCameraFrame
from ctapipe.instrument import SubarrayDescription
from ctapipe.io import DataLevel, EventSource, SimTelEventSource

from iact_assets.readers.limits import rows_per_batch
from iact_assets.readers.simulations import with_derived_truth
from iact_assets.readers.telescopes import CameraBuilder, list_telescopes, site_at
from iact_assets.readers.thrown import point_productions, production_from
from iact_assets.science.camera import Camera
from iact_assets.science.columns import EVENT_COLUMNS, UNKNOWN
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo

_TRUE_QUANTITIES = ("energy", "alt", "az", "core_x", "core_y")
_Image = tuple[dict[str, float], np.ndarray, np.ndarray | None]


def plug_in_for(path: Path) -> type[EventSource] | None:
    """ctapipe's own sources are not asked: its HDF5 one would open the file with PyTables."""
    for source in EventSource.non_abstract_subclasses().values():
        with suppress(Exception):  # some plug-ins raise on files that are not theirs
            if not source.__module__.startswith("ctapipe.") and source.is_compatible(path):
                return source
    return None


def read_simtel(path: Path, info: FileInfo, particle: str | None) -> Iterator[EventBatch]:
    info.format = "sim_telarray"
    # We read both focal lengths ourselves; this choice only stops ctapipe refusing files that lack one.
    with SimTelEventSource(path, focal_length_choice="EQUIVALENT", skip_calibration_events=False) as source:
        yield from _batches(source, info)


def read_plug_in(
    source_class: type[EventSource], path: Path, info: FileInfo, particle: str | None
) -> Iterator[EventBatch]:
    info.format = f"ctapipe plug-in {source_class.__name__}"
    with source_class(input_url=path) as source:
        yield from _batches(source, info)


def _batches(source: EventSource, info: FileInfo) -> Iterator[EventBatch]:
    iers.conf.auto_download = False
    _read_header(source, info)
    camera_of = cache(partial(_camera, source.subarray, CameraBuilder(info)))
    has_waveforms = bool({DataLevel.R1, DataLevel.DL0} & set(source.datalevels))
    if not has_waveforms and DataLevel.DL1_IMAGES not in source.datalevels:
        raise ValueError(f"{type(source).__name__} gives neither calibrated waveforms nor images for it")
    calibrate = CameraCalibrator(subarray=source.subarray) if DataLevel.DL1_IMAGES not in source.datalevels else None
    waiting: dict[Camera, list[_Image]] = defaultdict(list)
    n_waiting = 0
    for event in source:
        if calibrate:
            calibrate(event)
        shared = _array_values(event, source.is_simulation)
        for tel_id, dl1 in event.dl1.tel.items():
            if dl1.image is not None:
                waiting[camera_of(tel_id)].append((shared | _telescope_values(event, tel_id), dl1.image, dl1.peak_time))
                n_waiting += 1
        if waiting and n_waiting >= rows_per_batch(max(camera.n_pixels for camera in waiting)):
            yield from (_batch(camera, images) for camera, images in waiting.items())
            waiting, n_waiting = defaultdict(list), 0
    yield from (_batch(camera, images) for camera, images in waiting.items())
    positions_m = {int(tel_id): position.to_value(u.m) for tel_id, position in source.subarray.positions.items()}
    info.telescopes = list_telescopes(positions_m, camera_of)


def _read_header(source: EventSource, info: FileInfo) -> None:
    if (location := source.subarray.reference_location) is not None:
        info.site = site_at(np.array([axis.to_value(u.m) for axis in location.geocentric]))
    for obs_id, config in (source.simulation_config or {}).items() if source.is_simulation else ():
        if config is not None and config.n_showers > 0:
            info.productions.append(production_from(obs_id, partial(_value_in, config)))
    fixed = {
        obs_id: (_value_in(block, "subarray_pointing_lat", "deg"), _value_in(block, "subarray_pointing_lon", "deg"))
        for obs_id, block in source.observation_blocks.items()
        if block.subarray_pointing_frame is CoordinateFrameType.ALTAZ
    }
    point_productions(info, fixed)


def _value_in(container: Any, field: str, unit: str) -> float:
    return float(container[field].to_value(unit) if unit else container[field])


def _camera(subarray: SubarrayDescription, builder: CameraBuilder, tel_id: int) -> Camera:
    telescope = subarray.tel[tel_id]
    geometry, optics = telescope.camera.geometry, telescope.optics
    if isinstance(geometry.frame, EngineeringCameraFrame):
        geometry = geometry.transform_to(CameraFrame(focal_length=geometry.frame.focal_length))
    return builder.build(
        telescope.camera.name,
        np.array([geometry.pix_x.to_value(u.m), geometry.pix_y.to_value(u.m)], np.float64),
        geometry.pix_area.to_value(u.m**2).astype(np.float64),
        geometry.pix_type.value,
        geometry.cam_rotation.to_value(u.deg),
        optics.equivalent_focal_length.to_value(u.m),
        optics.effective_focal_length.to_value(u.m),
    )


def _array_values(event: ArrayEventContainer, is_simulation: bool) -> dict[str, float]:
    values = {
        "obs_id": event.index.obs_id,
        "event_id": event.index.event_id,
        "event_type": event.trigger.event_type.value,
    }
    if not is_simulation:
        time = event.trigger.time.unix
        return values | {"trigger_time": time if time > 0 else np.nan}
    shower = event.simulation.shower if event.simulation else None
    for name in _TRUE_QUANTITIES:
        values[f"true_{name}"] = (
            np.nan if shower is None else _value_in(shower, name, EVENT_COLUMNS[f"true_{name}"].unit)
        )
    has_primary = shower is not None and np.isfinite(values["true_energy"])
    return values | {"true_shower_primary_id": shower.shower_primary_id if shower and has_primary else UNKNOWN}


def _telescope_values(event: ArrayEventContainer, tel_id: int) -> dict[str, float]:
    pointing = event.monitoring.tel[tel_id].pointing
    alt_deg, az_deg = (np.degrees(_value_in(pointing, name, "rad")) for name in ("altitude", "azimuth"))
    return {"tel_id": tel_id, "pointing_alt": alt_deg, "pointing_az": az_deg}


def _batch(camera: Camera, images: list[_Image]) -> EventBatch:
    """Of two gains, which only calibration events keep, the high one."""
    columns = {
        name: np.array([values[name] for values, _, _ in images], EVENT_COLUMNS[name].dtype) for name in images[0][0]
    }
    charge_pe = np.array([np.atleast_2d(charge)[0] for _, charge, _ in images], np.float32)
    if charge_pe.shape[1] != camera.n_pixels:
        raise ValueError(f"its images have {charge_pe.shape[1]} pixels but {camera.name} has {camera.n_pixels}")
    no_times = np.full(camera.n_pixels, np.nan)
    peak_time_ns = np.array([no_times if time is None else np.atleast_2d(time)[0] for _, _, time in images], np.float32)
    return EventBatch(camera, with_derived_truth(columns), charge_pe, peak_time_ns)
