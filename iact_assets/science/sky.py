"""Where a point of the sky stands at a given time, without refraction.

Precession, the main term of nutation and annual aberration bring this within 0.003 deg of astropy.
"""

from datetime import UTC, date, datetime, time

import numpy as np
from scipy.spatial.transform import Rotation

from iact_assets.science.arrays import FloatArray
from iact_assets.science.file_facts import Site, Target

SIDEREAL_DAY_S = 86_164.0905
_J2000_UNIX_S = 946_728_000.0
_ARCSEC = np.pi / 180 / 3600
_OBLIQUITY = np.radians(23.4393)


def horizontal(target: Target, site: Site, unix_s: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(alt, az) in degrees, at times within a day or so of each other."""
    days = (np.asarray(unix_s, np.float64) - _J2000_UNIX_S) / 86_400
    x, y, z = _apparent(target, float(days.mean()) if days.size else 0.0)
    hour_angle = np.radians(280.46061837 + 360.98564736629 * days + site.longitude_deg) - np.arctan2(y, x)
    latitude, cos_dec = np.radians(site.latitude_deg), np.hypot(x, y)
    up = np.sin(latitude) * z + np.cos(latitude) * cos_dec * np.cos(hour_angle)
    north = np.cos(latitude) * z - np.sin(latitude) * cos_dec * np.cos(hour_angle)
    east = -cos_dec * np.sin(hour_angle)
    return np.degrees(np.arctan2(up, np.hypot(north, east))), np.degrees(np.arctan2(east, north)) % 360


def time_at_zenith(target: Target, site: Site, zenith_deg: float, after_unix_s: float) -> float:
    """When the setting target next passes this zenith angle; its transit if it never gets so high."""
    times = after_unix_s + np.arange(0, 1.5 * SIDEREAL_DAY_S, 20.0)
    zenith = 90 - horizontal(target, site, times)[0]
    transit = np.argmin(zenith[: len(times) * 2 // 3])
    return float(times[transit + np.argmax(zenith[transit:] >= zenith_deg)])


def time_in_night(target: Target, site: Site, zenith_deg: float, evening: date) -> float:
    """When the target, rising or setting, passes this zenith angle nearest to that night's local midnight.

    If it never does, when it comes closest. The time lies between the noons before and after, whether dark or not.
    """
    midnight = datetime.combine(evening, time(), UTC).timestamp() + 86_400 - site.longitude_deg * 240
    times = midnight + np.arange(-SIDEREAL_DAY_S / 2, SIDEREAL_DAY_S / 2, 20.0)
    beyond_deg = 90 - horizontal(target, site, times)[0] - zenith_deg
    crossings = times[np.flatnonzero(np.diff(beyond_deg > 0))]
    if not len(crossings):
        return float(times[np.argmin(np.abs(beyond_deg))])
    return float(crossings[np.argmin(np.abs(crossings - midnight))])


def _apparent(target: Target, days: float) -> FloatArray:
    """Unit vector about the true pole of date, from the mean equinox as mean sidereal time counts it."""
    ra, dec, centuries = np.radians(target.ra_deg), np.radians(target.dec_deg), days / 36_525
    direction = np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    sun = np.radians(280.46 + 0.9856474 * days)
    earth_velocity = np.array([np.sin(sun), -np.cos(sun) * np.cos(_OBLIQUITY), -np.cos(sun) * np.sin(_OBLIQUITY)])
    direction += 20.5 * _ARCSEC * earth_velocity
    precession = Rotation.from_euler("zyz", np.array([2306.22, -2004.31, 2306.22]) * _ARCSEC * centuries)
    node = np.radians(125.04 - 1934.136 * centuries)
    nutation = Rotation.from_rotvec(
        np.array([9.2 * np.cos(node), 17.2 * np.sin(node) * np.sin(_OBLIQUITY), 0]) * _ARCSEC
    )
    return (nutation * precession).apply(direction / np.linalg.norm(direction))
