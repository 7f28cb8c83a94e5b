"""DL2 in the table layout of ctapipe, for its TableLoader."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tables
from astropy import units as u
from astropy.coordinates import EarthLocation
from astropy.table import Table
from astropy.time import Time
from ctapipe import instrument
from ctapipe.io import write_table

from iact_assets.analysis.sky import SKY_COLUMNS, offline_astropy
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import EVENT_COLUMNS, IDENTITY_COLUMNS, PARAMETER_COLUMNS, SCORE_COLUMNS, UNKNOWN
from iact_assets.science.file_facts import FileInfo, Production

ALGORITHM = "IactAssets"
DL2_COLUMNS = IDENTITY_COLUMNS | EVENT_COLUMNS | PARAMETER_COLUMNS | SCORE_COLUMNS | SKY_COLUMNS

_EVENT_KEYS = ("obs_id", "event_id")
_IMAGE_KEYS = (*_EVENT_KEYS, "tel_id")
_TRUTH = ("true_energy", "true_alt", "true_az", "true_core_x", "true_core_y", "true_shower_primary_id")
# For each of ctapipe's groups, our columns under its names. The first says whether a row is valid.
_RECONSTRUCTED = {
    "particle_type": {"gammaness": "prediction"},
    "energy": {"reco_energy": "energy", "reco_energy_uncert": "energy_uncert"},
    "geometry": {
        "reco_alt": "alt",
        "reco_az": "az",
        "reco_direction_uncert": "ang_distance_uncert",
        **{f"reco_{name}": name for name in ("fov_lon", "fov_lat", "ra", "dec")},
    },
}


def write_dl2(
    path: Path,
    cameras: Mapping[int, Camera],
    info: FileInfo,
    chunks: Iterable[Columns],
    attributes: Mapping[str, str],
) -> None:
    """`cameras` are by tel_id. `chunks` have DL2_COLUMNS, with (obs_id, event_id, tel_id) known, unique and rising."""
    with tables.open_file(path, "w") as file, offline_astropy():
        with warnings.catch_warnings(action="ignore", category=tables.NaturalNameWarning):
            for name, value in attributes.items():
                file.root._v_attrs[name] = value
        _subarray(cameras, info).to_hdf(file)
        if info.productions:
            write_table(_production_table(info.productions), file, "/configuration/simulation/run")
        layout = None
        for images in _whole_events(chunks):
            layout = layout or {
                "has_times": bool(np.isfinite(images["trigger_time"]).any()),
                "has_truth": bool(np.any((images["true_shower_primary_id"] != UNKNOWN) | (images["true_energy"] > 0))),
            }
            _append(file, images, np.array(sorted(cameras)), **layout)


def _append(file: tables.File, images: Columns, tel_ids: np.ndarray, has_times: bool, has_truth: bool) -> None:
    append = partial(write_table, h5file=file, append=True)
    is_first = _starts_event(images)
    events = take_rows(images, is_first)
    array_trigger = _table(events, (*_EVENT_KEYS, "event_type"))
    triggered = np.zeros((len(array_trigger), len(tel_ids)), bool)
    triggered[np.cumsum(is_first) - 1, np.searchsorted(tel_ids, images["tel_id"])] = True
    array_trigger["tels_with_trigger"] = triggered
    pointing = {"pointing_alt": "telescope_pointing_altitude", "pointing_az": "telescope_pointing_azimuth"}
    trigger = _table(images, (*_IMAGE_KEYS, *IDENTITY_COLUMNS, *pointing), pointing)
    if has_times:
        trigger["time"] = Time(np.nan_to_num(images["trigger_time"]), format="unix").tai
        array_trigger["time"] = trigger["time"][is_first]
    append(array_trigger, path="/dl1/event/subarray/trigger")
    append(trigger, path="/dl1/event/telescope/trigger")
    if has_truth:
        append(_table(events, (*_EVENT_KEYS, *_TRUTH)), path="/simulation/event/subarray/shower")

    for tel_id in np.unique(images["tel_id"]):
        own, name = take_rows(images, images["tel_id"] == tel_id), f"tel_{tel_id:03d}"
        append(_table(own, (*_IMAGE_KEYS, *PARAMETER_COLUMNS)), path=f"/dl1/event/telescope/parameters/{name}")
        for group, names in _RECONSTRUCTED.items():
            table = _table(own, (*_IMAGE_KEYS, *names), {ours: f"{ALGORITHM}_tel_{names[ours]}" for ours in names})
            # ctapipe's three groups each have this column; under one name they would clash when joined.
            table[f"{ALGORITHM}_tel_{group}_is_valid"] = np.isfinite(own[next(iter(names))])
            append(table, path=f"/dl2/event/telescope/{group}/{ALGORITHM}/{name}")


def _table(columns: Columns, names: Sequence[str], renamed: Mapping[str, str] | None = None) -> Table:
    table = Table()
    for name in names:
        declared = DL2_COLUMNS[name]
        unit = None if declared.unit in ("", "p.e.") else declared.unit
        column = Table.Column(columns[name], dtype=declared.dtype, unit=unit, description=declared.meaning)
        table[(renamed or {}).get(name, name)] = column
    return table


def _starts_event(images: Columns) -> np.ndarray:
    return np.r_[True, (np.diff(images["obs_id"]) != 0) | (np.diff(images["event_id"]) != 0)]


def _whole_events(chunks: Iterable[Columns]) -> Iterator[Columns]:
    """The same rows, in chunks that never divide an event."""
    held: list[Columns] = []
    for chunk in chunks:
        images = concatenate_rows([*held, chunk])
        if len(images["obs_id"]):
            last_start = np.flatnonzero(_starts_event(images))[-1]
            held = [take_rows(images, slice(last_start, None))]
            if last_start:
                yield take_rows(images, slice(last_start))
    yield from held


def _production_table(productions: Sequence[Production]) -> Table:
    fields = {
        "obs_id": ("obs_id", None),
        "n_showers": ("n_thrown", None),
        "energy_range_min": ("energy_min_tev", u.TeV),
        "energy_range_max": ("energy_max_tev", u.TeV),
        "spectral_index": ("spectral_index", None),
        "max_scatter_range": ("max_impact_m", u.m),
        "min_viewcone_radius": ("viewcone_min_deg", u.deg),
        "max_viewcone_radius": ("viewcone_max_deg", u.deg),
    }
    table = Table()
    for name, (ours, unit) in fields.items():
        table[name] = Table.Column([getattr(production, ours) for production in productions], unit=unit)
    table["shower_reuse"] = 1  # n_thrown already counts the reuses.
    return table


def _subarray(cameras: Mapping[int, Camera], info: FileInfo) -> instrument.SubarrayDescription:
    telescopes = {camera: _telescope(camera) for camera in set(cameras.values())}
    site = (info.site.longitude_deg, info.site.latitude_deg, info.site.height_m) if info.site else (0, 0, 0)
    return instrument.SubarrayDescription(
        "iact-assets",
        {tel_id: np.full(3, np.nan) * u.m for tel_id in sorted(cameras)},
        {tel_id: telescopes[cameras[tel_id]] for tel_id in sorted(cameras)},
        EarthLocation.from_geodetic(*site),
    )


def _telescope(camera: Camera) -> instrument.TelescopeDescription:
    """What we do not keep of a telescope is NaN (readout) or 0 (mirror area)."""
    positions = (camera.pix_x_m * u.m, camera.pix_y_m * u.m, camera.pix_area_m2 * u.m**2)
    geometry = instrument.CameraGeometry(camera.name, np.arange(camera.n_pixels), *positions, camera.pixel_shape)
    readout = instrument.CameraReadout(
        camera.name, np.nan * u.GHz, np.full((1, 1), np.nan), 1 * u.ns, 1, camera.n_pixels, 1
    )
    optics = instrument.OpticsDescription(
        camera.name,
        size_type="UNKNOWN",
        n_mirrors=1,
        equivalent_focal_length=camera.equivalent_focal_length_m * u.m,
        effective_focal_length=camera.effective_focal_length_m * u.m,
        mirror_area=0 * u.m**2,
        n_mirror_tiles=-1,
        reflector_shape="UNKNOWN",
    )
    description = instrument.CameraDescription(camera.name, geometry, readout)
    return instrument.TelescopeDescription(camera.name, optics, description)
