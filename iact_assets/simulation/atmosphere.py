"""The International Standard Atmosphere, flat, as look-up tables. Depths are vertical, in g/cm^2."""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray

RADIATION_LENGTH_G_CM2 = 36.7
REFRACTIVITY_CM3_G = 0.233
"""Refractive index minus one, per density, near 400 nm."""
ATTENUATION_G_CM2 = 1500.0
"""Rayleigh and aerosol losses together, averaged over the light that a photomultiplier sees."""
TOP_M = 60_000.0

_STEP_M = 100.0
_TROPOPAUSE_M = 11_000.0
_HEIGHTS_M = np.arange(0, TOP_M + 2 * _STEP_M, _STEP_M)
_DEPTHS = (
    1033.2
    * (1 - np.minimum(_HEIGHTS_M, _TROPOPAUSE_M) / 44_330) ** 5.256
    * np.exp(-np.maximum(_HEIGHTS_M - _TROPOPAUSE_M, 0) / 6342)
)
_DENSITIES = -np.gradient(_DEPTHS, _STEP_M * 100)
_ROOT_DEPTH_STEP = 0.05
_HEIGHTS_BY_ROOT_DEPTH = np.interp(np.arange(0, 33, _ROOT_DEPTH_STEP) ** 2, _DEPTHS[::-1], _HEIGHTS_M[::-1])


@njit(cache=True, fastmath=True, inline="always")
def _interpolate(table: FloatArray, position: float) -> float:
    position = min(max(position, 0.0), len(table) - 1.001)
    below = int(position)
    return table[below] + (position - below) * (table[below + 1] - table[below])


@njit(cache=True, fastmath=True)
def depth_at(height_m: float) -> float:
    return _interpolate(_DEPTHS, height_m / _STEP_M)


@njit(cache=True, fastmath=True)
def density_at(height_m: float) -> float:
    """In g/cm^3."""
    return _interpolate(_DENSITIES, height_m / _STEP_M)


@njit(cache=True, fastmath=True)
def height_at(depth: float) -> float:
    return _interpolate(_HEIGHTS_BY_ROOT_DEPTH, np.sqrt(depth) / _ROOT_DEPTH_STEP)
