"""From the camera to the sky: horizontal and ICRS coordinates for millions of events."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.columns import Column
from iact_assets.science.directions import from_telescope_frame
from iact_assets.science.file_facts import Site, Target

SKY_COLUMNS = {
    "reco_alt": Column("float64", "deg", "Altitude of the reconstructed direction"),
    "reco_az": Column("float64", "deg", "Azimuth of the reconstructed direction, from north through east"),
    "reco_ra": Column("float64", "deg", "Right ascension (ICRS) of the reconstructed direction"),
    "reco_dec": Column("float64", "deg", "Declination (ICRS) of the reconstructed direction"),
}

_NODE_SPACING_S = 3600.0
_EARTH_ROTATION_RAD_PER_S = 7.292115e-5
_LAST_TIME_S = 7e9  # The year 2191. Later stamps are in some other unit.


def sky_coordinates(columns: Columns, site: Site | None) -> Columns:
    """SKY_COLUMNS from reco_fov_lon/lat, pointing_alt/az and trigger_time; NaN where an input is NaN or absent."""
    unknown = np.full(len(next(iter(columns.values()))), np.nan)
    inputs = ("reco_fov_lon", "reco_fov_lat", "pointing_alt", "pointing_az")
    alt, az = from_telescope_frame(*(columns.get(name, unknown) for name in inputs))
    alt = np.where(np.isfinite(az), alt, np.nan)
    ra, dec = horizontal_to_icrs(alt, az, columns.get("trigger_time", unknown), site)
    return {"reco_alt": alt, "reco_az": az, "reco_ra": ra, "reco_dec": dec}


def horizontal_to_icrs(
    alt_deg: FloatArray, az_deg: FloatArray, unix_time_s: FloatArray, site: Site | None
) -> tuple[FloatArray, FloatArray]:
    """(ra, dec) in degrees, within an arcsecond of astropy's, with no refraction (as in ctapipe).

    astropy gives the transformation once an hour; in between, only the Earth turns.
    """
    ra, dec = np.full((2, len(alt_deg)), np.nan)
    rows = np.flatnonzero(np.isfinite(alt_deg + az_deg) & (unix_time_s > 0) & (unix_time_s < _LAST_TIME_S))
    if site is None or not len(rows):
        return ra, dec
    rows = rows[np.argsort(unix_time_s[rows] // _NODE_SPACING_S, kind="stable")]
    hours, starts = np.unique(unix_time_s[rows] // _NODE_SPACING_S, return_index=True)
    node_times = (hours + 0.5) * _NODE_SPACING_S
    latitude = np.radians(site.latitude_deg)
    # Rows: towards the meridian's equator, east, and the pole, in terms of north, east and up.
    to_equatorial = np.array(
        [[-np.sin(latitude), 0, np.cos(latitude)], [0, 1, 0], [np.cos(latitude), 0, np.sin(latitude)]]
    )
    nodes = zip(node_times, *_icrs_transformations(tuple(node_times), site), np.split(rows, starts[1:]), strict=True)
    for node_time, rotation, aberration, hour in nodes:
        x, y, z = to_equatorial @ unit_vectors(az_deg[hour], alt_deg[hour])
        turn = _EARTH_ROTATION_RAD_PER_S * (unix_time_s[hour] - node_time)
        cos, sin = np.cos(turn), np.sin(turn)
        at_node = np.array([x * cos - y * sin, x * sin + y * cos, z])
        ra[hour], dec[hour] = angles_of(rotation @ to_equatorial.T @ at_node + aberration[:, None])
    return ra, dec


def place_in_camera(target: Target, columns: Columns, site: Site) -> tuple[FloatArray, FloatArray]:
    """(fov_lon, fov_lat) of a source near the pointing, for each row's trigger_time and pointing_alt/az."""
    time, alt, az = (columns[name] for name in ("trigger_time", "pointing_alt", "pointing_az"))
    axis, east, up = (
        unit_vectors(*horizontal_to_icrs(*from_telescope_frame(lon, lat, alt, az), time, site))
        for lon, lat in ((0, 0), (1, 0), (0, 1))
    )
    towards = unit_vectors(target.ra_deg, target.dec_deg)[:, None] - axis
    lon, lat = (np.sum(towards * (step - axis), axis=0) / np.radians(1) ** 2 for step in (east, up))
    return lon, lat


def unit_vectors(lon_deg: FloatArray | float, lat_deg: FloatArray | float) -> FloatArray:
    """Shape (3, ...)."""
    lon, lat = np.radians(lon_deg), np.radians(lat_deg)
    cos_lat = np.cos(lat)
    return np.array([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)])


def angles_of(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(longitude from 0 to 360, latitude) in degrees of vectors of any length, shape (3, ...)."""
    x, y, z = vectors
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


@contextmanager
def offline_astropy() -> Iterator[None]:
    """No downloads. Past the end of the bundled Earth-orientation table, positions are good to 15 arcseconds."""
    from astropy.utils import iers
    from erfa import ErfaWarning

    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ErfaWarning)
        warnings.simplefilter("ignore", iers.IERSWarning)
        warnings.filterwarnings("ignore", "Tried to get polar motions")
        yield


@lru_cache(maxsize=64)
def _icrs_transformations(unix_time_s: tuple[float, ...], site: Site) -> tuple[FloatArray, FloatArray]:
    """For each time, R (3, 3) and b (3,) such that R v + b points to the ICRS position of the (north, east, up) v."""
    from astropy import units as u
    from astropy.coordinates import ICRS, AltAz, EarthLocation
    from astropy.time import Time

    az, alt = angles_of(np.hstack([np.eye(3), -np.eye(3)]))
    with offline_astropy():
        location = EarthLocation.from_geodetic(site.longitude_deg, site.latitude_deg, site.height_m)
        axes = AltAz(
            az=az * u.deg,
            alt=alt * u.deg,
            obstime=Time(np.array(unix_time_s)[:, None], format="unix"),
            location=location,
        )
        images = axes.transform_to(ICRS()).cartesian.xyz.value.transpose(1, 0, 2)
    # Opposite directions shift the same way under aberration, by the part of b across them.
    return (images[..., :3] - images[..., 3:]) / 2, images.sum(axis=-1) / 4
