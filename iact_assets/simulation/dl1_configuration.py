"""The parts of a ctapipe DL1 file that describe the instrument and the run."""

import json
import uuid
from dataclasses import asdict
from datetime import UTC, datetime

import h5py
import numpy as np

from iact_assets.science.arrays import IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.directions import from_telescope_frame
from iact_assets.science.file_facts import Production, Site
from iact_assets.simulation.dl1_tables import append_rows, enumeration, quantity, set_attributes, timestamps
from iact_assets.simulation.exposure import VERSION
from iact_assets.simulation.observation import Observation, ObservationPlan
from iact_assets.simulation.production import ProductionPlan
from iact_assets.simulation.run import SimulatedRun

PRODUCTION_UNIX_S = 1_609_459_200.0
"""ctapipe wants a time for simulated events too."""

_PRODUCER = "iact-assets"
_POINTING_STEP_S = 2.0
_EQUATOR_M, _SQUARED_ECCENTRICITY = 6_378_137.0, 6.69437999014e-3  # WGS 84
_ALTAZ, _ICRS = range(2)
_TRACK, _DRIFT = range(2)


def write_configuration(file: h5py.File, run: SimulatedRun) -> None:
    """After the run's last batch, when its length and thrown count are known."""
    _write_header(file, run)
    _write_instrument(file, run)
    if isinstance(run.plan, ProductionPlan):
        _write_production(file, run.plan, run.info.productions[0], run.telescope.site, run.tel_ids)
    elif run.observation is not None:
        _write_observation(file, run.plan, run.observation, run.obs_id, run.tel_ids)


def _write_header(file: h5py.File, run: SimulatedRun) -> None:
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")
    is_production = run.observation is None
    header = {
        "REFERENCE VERSION": "1",
        "CONTACT NAME": "unknown",
        "CONTACT EMAIL": "unknown",
        "CONTACT ORGANIZATION": "unknown",
        "PRODUCT DESCRIPTION": "Images from the iact-assets simulator",
        "PRODUCT CREATION TIME": now,
        "PRODUCT ID": str(uuid.uuid4()),
        "PRODUCT DATA CATEGORY": "Sim" if is_production else "Other",
        "PRODUCT DATA LEVELS": "DL1_IMAGES",
        "PRODUCT DATA ASSOCIATION": "Subarray",
        "PRODUCT DATA MODEL NAME": "ASWG",
        "PRODUCT DATA MODEL VERSION": "v7.1.0",
        "PRODUCT FORMAT": "hdf5",
        "PROCESS TYPE": "Simulation" if is_production else "Observation",
        "PROCESS ID": str(run.obs_id),
        "ACTIVITY NAME": "iact simulate",
        "ACTIVITY TYPE": "software",
        "ACTIVITY ID": str(uuid.uuid4()),
        "ACTIVITY START TIME": now,
        "ACTIVITY SOFTWARE NAME": _PRODUCER,
        "ACTIVITY SOFTWARE VERSION": VERSION,
        "INSTRUMENT SITE": "Other",
        "INSTRUMENT CLASS": "Other",
        "INSTRUMENT ID": run.camera.name,
    }
    set_attributes(file, {f"CTA {name}": value for name, value in header.items()})
    set_attributes(file, {"IACT SIMULATOR": VERSION, "IACT SETTINGS": json.dumps(asdict(run.settings), default=float)})


def _write_instrument(file: h5py.File, run: SimulatedRun) -> None:
    camera, name = run.camera, run.camera.name
    layout = {"tel_id": run.tel_ids.astype(np.uint16), "name": name, "type": "UNKNOWN"}
    _, *positions_m = np.array(sorted(run.settings.array), np.float32).T
    positions = {f"pos_{axis}": quantity(metres, "m") for axis, metres in zip("xyz", positions_m, strict=True)}
    parts = {"camera_name": name, "optics_name": name, "camera_index": 0, "optics_index": 0, "tel_description": name}
    location = {f"reference_itrs_{axis}": m for axis, m in zip("xyz", _geocentric_m(run.telescope.site), strict=True)}
    group = "configuration/instrument"
    append_rows(file, f"{group}/subarray/layout", layout | positions | parts, TAB_VER="2.0", SUBARRAY=name, **location)
    optics = {
        "optics_name": name,
        "size_type": "UNKNOWN",
        "reflector_shape": "UNKNOWN",
        "mirror_area": quantity(float(run.telescope.mirror_area_m2), "m**2"),
        "n_mirrors": 1,
        "n_mirror_tiles": 1,
        "equivalent_focal_length": quantity(float(camera.equivalent_focal_length_m), "m"),
        "effective_focal_length": quantity(float(camera.effective_focal_length_m), "m"),
    }
    append_rows(file, f"{group}/telescope/optics", optics, TAB_VER="4.0")
    pixels = {
        "pix_id": np.arange(camera.n_pixels),
        "pix_x": quantity(camera.pix_x_m, "m"),
        "pix_y": quantity(camera.pix_y_m, "m"),
        "pix_area": quantity(camera.pix_area_m2, "m**2"),
    }
    geometry = {"PIX_TYPE": camera.pixel_shape, "PIX_ROT": _pixel_rotation_deg(camera), "CAM_ROT": 0.0}
    append_rows(file, f"{group}/telescope/camera/geometry_0", pixels, TAB_VER="2.0", CAM_ID=name, **geometry)
    # There are no waveforms, but ctapipe needs a readout; this one has a single sample.
    pulse = {"reference_pulse_shape_channel0": 1.0, "reference_pulse_sample_time": quantity(0.0, "ns")}
    readout = {"NCHAN": 1, "NPIXELS": camera.n_pixels, "NSAMPLES": 1, "SAMPFREQ": 1.0, "REFWIDTH": 1.0}
    append_rows(file, f"{group}/telescope/camera/readout_0", pulse, TAB_VER="3.0", CAM_ID=name, **readout)


def _write_production(file: h5py.File, plan: ProductionPlan, thrown: Production, site: Site, tel_ids: IntArray) -> None:
    alt, az = np.radians([plan.aim.alt_deg, plan.aim.az_deg])
    _write_blocks(file, thrown.obs_id, (plan.aim.az_deg, plan.aim.alt_deg), _ALTAZ, PRODUCTION_UNIX_S, np.nan)
    pointing = {"telescope_pointing_azimuth": quantity(az, "rad"), "telescope_pointing_altitude": quantity(alt, "rad")}
    ids = {"obs_id": np.int32(thrown.obs_id)}
    for tel_id in tel_ids.tolist():
        append_rows(file, f"configuration/telescope/pointing/tel_{tel_id:03d}", ids | {"tel_id": tel_id} | pointing)
    centre = (0.0, 0.0) if thrown.viewcone_max_deg else (plan.aim.source_lon_deg, plan.aim.source_lat_deg)
    source_alt, source_az = np.radians(from_telescope_frame(*centre, plan.aim.alt_deg, plan.aim.az_deg))
    used = {
        "run_number": np.int32(thrown.obs_id),
        "energy_range_min": quantity(float(thrown.energy_min_tev), "TeV"),
        "energy_range_max": quantity(float(thrown.energy_max_tev), "TeV"),
        "prod_site_alt": quantity(site.height_m, "m"),
        "spectral_index": float(thrown.spectral_index),
        "n_showers": thrown.n_thrown // plan.beam.reuse,
        "shower_reuse": plan.beam.reuse,
        **{name: quantity(source_alt, "rad") for name in ("max_alt", "min_alt")},
        **{name: quantity(source_az, "rad") for name in ("max_az", "min_az")},
        "diffuse": int(thrown.viewcone_max_deg > 0),
        "max_viewcone_radius": quantity(float(thrown.viewcone_max_deg), "deg"),
        "min_viewcone_radius": quantity(0.0, "deg"),
        "max_scatter_range": quantity(float(thrown.max_impact_m), "m"),
        "min_scatter_range": quantity(0.0, "m"),
        "core_pos_mode": 1,
        "corsika_wlen_min": quantity(300.0, "nm"),
        "corsika_wlen_max": quantity(600.0, "nm"),
    }
    unknown = {
        "prod_site_B_total": quantity(np.nan, "uT"),
        **{f"prod_site_B_{name}": quantity(np.nan, "rad") for name in ("declination", "inclination")},
        **{f"{program}_prog_{name}": -1 for program in ("shower", "detector") for name in ("start", "id")},
        **{f"corsika_{level}_E_{name}": -1 for level in ("low", "high") for name in ("model", "detail")},
        **dict.fromkeys(("corsika_version", "simtel_version", "atmosphere", "corsika_iact_options"), -1),
        "corsika_bunchsize": np.nan,
    }
    append_rows(file, "configuration/simulation/run", ids | used | unknown)


def _write_observation(
    file: h5py.File, plan: ObservationPlan, run: Observation, obs_id: int, tel_ids: IntArray
) -> None:
    set_attributes(file, {"OBJECT": plan.source.name, "RA_OBJ": plan.source.ra_deg, "DEC_OBJ": plan.source.dec_deg})
    _write_blocks(file, obs_id, (run.pointing.ra_deg, run.pointing.dec_deg), _ICRS, run.start_unix_s, run.duration_s)
    unix_s = run.start_unix_s + np.arange(-1, run.duration_s / _POINTING_STEP_S + 2) * _POINTING_STEP_S
    alt, az = np.radians(plan.track(unix_s))
    track = {"time": timestamps(unix_s), "azimuth": quantity(az, "rad"), "altitude": quantity(alt, "rad")}
    for tel_id in tel_ids.tolist():
        append_rows(file, f"dl0/monitoring/telescope/pointing/tel_{tel_id:03d}", track)


def _write_blocks(
    file: h5py.File, obs_id: int, pointing_deg: tuple[float, float], frame: int, start_unix_s: float, duration_s: float
) -> None:
    ids = {"sb_id": np.uint64(obs_id), "producer_id": _PRODUCER}
    scheduling = {
        "sb_type": enumeration(0, "SchedulingBlockType"),
        "observing_mode": enumeration(0 if frame == _ICRS else -1, "ObservingMode"),
        "pointing_mode": enumeration(_TRACK if frame == _ICRS else _DRIFT, "PointingMode"),
    }
    append_rows(file, "configuration/observation/scheduling_block", ids | scheduling)
    observation = {
        "state": enumeration(1, "ObservationBlockState"),
        "subarray_pointing_lon": quantity(float(pointing_deg[0]), "deg"),
        "subarray_pointing_lat": quantity(float(pointing_deg[1]), "deg"),
        "subarray_pointing_frame": enumeration(frame, "CoordinateFrameType"),
        **{f"{when}_start_time": timestamps(np.array([start_unix_s])) for when in ("scheduled", "actual")},
        **{f"{when}_duration": quantity(duration_s / 60, "min") for when in ("scheduled", "actual")},
    }
    append_rows(file, "configuration/observation/observation_block", {"obs_id": np.uint64(obs_id)} | ids | observation)


def _pixel_rotation_deg(camera: Camera) -> float:
    """In ctapipe, an unturned pixel has a neighbour along x."""
    centre = int(np.argmin(np.hypot(*camera.positions_m.T)))
    dx, dy = camera.positions_m[camera.neighbors[centre, 0]] - camera.positions_m[centre]
    return round(float(np.degrees(np.arctan2(dy, dx))), 3) % (60 if camera.pixel_shape == "hexagon" else 90)


def _geocentric_m(site: Site) -> tuple[float, float, float]:
    lon, lat = np.radians([site.longitude_deg, site.latitude_deg])
    radius_m = _EQUATOR_M / np.sqrt(1 - _SQUARED_ECCENTRICITY * np.sin(lat) ** 2)
    from_axis_m = (radius_m + site.height_m) * np.cos(lat)
    north_m = (radius_m * (1 - _SQUARED_ECCENTRICITY) + site.height_m) * np.sin(lat)
    return from_axis_m * np.cos(lon), from_axis_m * np.sin(lon), north_m
