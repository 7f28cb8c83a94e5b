"""Between horizontal directions and ctapipe's telescope frame, for whole batches. All in degrees."""

import numpy as np

from iact_assets.science.arrays import FloatArray

Angle = FloatArray | float


def to_telescope_frame(alt: Angle, az: Angle, pointing_alt: Angle, pointing_az: Angle) -> tuple[FloatArray, FloatArray]:
    """Returns (fov_lon, fov_lat)."""
    lon, lat = _tilt(np.subtract(az, pointing_az), alt, pointing_alt)
    return lon, lat


def from_telescope_frame(
    fov_lon: Angle, fov_lat: Angle, pointing_alt: Angle, pointing_az: Angle
) -> tuple[FloatArray, FloatArray]:
    """Returns (alt, az)."""
    az_offset, alt = _tilt(fov_lon, fov_lat, -pointing_alt)
    return alt, (az_offset + pointing_az) % 360


def _tilt(lon_deg: Angle, lat_deg: Angle, tilt_deg: Angle) -> tuple[FloatArray, FloatArray]:
    lon, lat, tilt = (np.radians(np.asarray(angle, np.float64)) for angle in (lon_deg, lat_deg, tilt_deg))
    forward, sideways, up = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    forward, up = forward * np.cos(tilt) + up * np.sin(tilt), up * np.cos(tilt) - forward * np.sin(tilt)
    return np.degrees(np.arctan2(sideways, forward)), np.degrees(np.arctan2(up, np.hypot(forward, sideways)))
