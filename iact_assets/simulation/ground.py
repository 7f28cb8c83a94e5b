"""Between the ground frame (north, west, up) and the directions of a telescope's field."""

import numpy as np

from iact_assets.science.arrays import FloatArray


def field_axes(alt_deg: float, az_deg: float) -> FloatArray:
    """Unit vectors in the ground frame, one a row: along the field's latitude, along its longitude, and forwards."""
    alt, az = np.radians([alt_deg, az_deg])
    ahead, up = np.array([np.cos(az), -np.sin(az), 0]), np.array([0, 0, 1])
    right = np.cross(ahead, up)
    return np.array([np.cos(alt) * up - np.sin(alt) * ahead, right, np.cos(alt) * ahead + np.sin(alt) * up])


def cores_m(views: FloatArray, centre_m: FloatArray, axes: FloatArray) -> FloatArray:
    """Where each shower's axis meets the height 0, shape (2, n). `views` holds the fields of View at `centre_m`."""
    x, y, lat, lon = views.T
    along_lat = np.array([np.cos(lat), -np.sin(lat) * np.sin(lon), -np.sin(lat) * np.cos(lon)])
    along_lon = np.array([np.zeros(len(lon)), np.cos(lon), -np.sin(lon)])
    nearest = centre_m[:, None] - axes.T @ (x * along_lat + y * along_lon)
    upwards = axes.T @ np.cross(along_lat, along_lon, axis=0)
    return (nearest - upwards * nearest[2] / upwards[2])[:2]
