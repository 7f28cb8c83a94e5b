"""Where and when a photon lands in the camera.

Near the optical axis, the shower's x runs along the field's latitude and its y along the longitude. Images are
gathered in `pixels`, shape (n_pixels + 1, 2): photoelectrons and the sum of their times, with a last row for misses.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from iact_assets.simulation.emitters import LIGHT_M_PER_NS
from iact_assets.simulation.instrument import Optics


class View(NamedTuple):
    """Where the telescope stands about the shower's axis, and where in its field that axis points."""

    x: float
    y: float
    lat: float
    lon: float


@njit(cache=True, fastmath=True, inline="always")
def pixel_under(lat: float, lon: float, optics: Optics, outside: int) -> int | np.int64:
    row, column = (lat + optics.field_radius) * optics.cells_per_rad, (lon + optics.field_radius) * optics.cells_per_rad
    if 0 <= row < len(optics.pixel_at) and 0 <= column < len(optics.pixel_at):
        return np.int64(optics.pixel_at[np.uint32(row), np.uint32(column)])
    return outside


@njit(cache=True, fastmath=True, inline="always")
def psf_variance(lat: float, lon: float, optics: Optics) -> float:
    return optics.psf**2 + optics.psf_growth**2 * (lat * lat + lon * lon)


@njit(cache=True, fastmath=True, inline="always")
def arrival_ns(emitter: np.void, z: float, squared_angle: float) -> float:
    """The slant path, and the slowness of light in air, which the emitter's delay holds for its own centre."""
    slope = emitter["slope_x"] ** 2 + emitter["slope_y"] ** 2
    extra_m = z * squared_angle + (z - emitter["z"]) * (emitter["cone"] ** 2 - slope)
    return emitter["delay_ns"] + extra_m / (2 * LIGHT_M_PER_NS)
