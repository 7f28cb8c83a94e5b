"""The two things that shine in any shower: single charged tracks, and slices of average cascades.

Coordinates follow the shower: z is the distance up its axis from the telescope's plane, x and y lie across it,
and slopes are metres sideways per metre travelled. Delays are behind a front that moves at the speed of light.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from numpy.typing import NDArray

from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.simulation import light_tables as tables
from iact_assets.simulation.atmosphere import (
    ATTENUATION_G_CM2,
    RADIATION_LENGTH_G_CM2,
    REFRACTIVITY_CM3_G,
    density_at,
    depth_at,
    height_at,
)

LIGHT_M_PER_NS = 0.2998
PHOTONS_PER_M_RAD2 = 76_400.0
"""Frank-Tamm yield from 300 to 600 nm, per squared Cherenkov angle."""
CRITICAL_ENERGY_GEV = 0.084
SLICE_RADIATION_LENGTHS = 1.25
_PROFILE_SLOPE = 0.75
_APPARENT_RISE = 1.3  # in radiation lengths
_SMALLEST_POOL_M = 12.0  # near the ground a cascade's own width sets the size of its light pool

_COMMON = ("ground_x", "ground_y", "slope_x", "slope_y", "z", "length", "cone", "delay_ns")
TRACK = np.dtype([(name, "f4") for name in (*_COMMON, "photons_per_m", "scatter", "ground_r")] + [("copies", "i4")])
"""A straight piece of one particle's path, centred on `z`, which would meet z = 0 at `ground_x`, `ground_y`.

A thinned particle has several copies, evenly spaced in azimuth about the axis, so that no ring is too bright.
"""
SLICE = np.dtype([(name, "f4") for name in (*_COMMON, "per_pool_m", "brightness", "one_electron")] + [("row", "i4")])
"""All electrons of a cascade in one step of depth. `brightness` times the table's density is photons per m^2."""


class Emitters(NamedTuple):
    tracks: NDArray[np.void]
    slices: NDArray[np.void]
    counts: IntArray
    """How many tracks, and how many slices, are filled."""


class Axis(NamedTuple):
    site_height_m: float
    cos_zenith: float
    ground_depth: float
    """Along the axis, in g/cm^2, as are all depths outside atmosphere.py."""


class Particle(NamedTuple):
    kind: int
    energy_gev: float
    weight: float
    x: float
    y: float
    z: float
    slope_x: float
    slope_y: float
    delay_ns: float


@njit(cache=True)
def empty_emitters() -> Emitters:
    """Room for a proton at the highest energy allowed."""
    return Emitters(np.empty(50_000, TRACK), np.empty(50_000, SLICE), np.zeros(2, np.int64))


@njit(cache=True, fastmath=True)
def depth_along(axis: Axis, z: float) -> float:
    return depth_at(axis.site_height_m + z * axis.cos_zenith) / axis.cos_zenith


@njit(cache=True, fastmath=True)
def z_at(axis: Axis, depth: float) -> float:
    if depth >= axis.ground_depth:
        return 0.0
    return max((height_at(depth * axis.cos_zenith) - axis.site_height_m) / axis.cos_zenith, 0.0)


@njit(cache=True, fastmath=True)
def moved(particle: Particle, z: float) -> Particle:
    kind, energy, weight, x, y, start, slope_x, slope_y, delay = particle
    path = start - z
    delay += path * (slope_x**2 + slope_y**2) / (2 * LIGHT_M_PER_NS)
    return Particle(kind, energy, weight, x + slope_x * path, y + slope_y * path, z, slope_x, slope_y, delay)


@njit(cache=True, fastmath=True)
def child(parent: Particle, kind: int, energy_gev: float, kick_x: float = 0.0, kick_y: float = 0.0) -> Particle:
    _, _, weight, x, y, z, slope_x, slope_y, delay = parent
    return Particle(kind, energy_gev, weight, x, y, z, slope_x + kick_x, slope_y + kick_y, delay)


@njit(cache=True, fastmath=True)
def weighted(particle: Particle, weight: float) -> Particle:
    kind, energy, _, x, y, z, slope_x, slope_y, delay = particle
    return Particle(kind, energy, weight, x, y, z, slope_x, slope_y, delay)


@njit(cache=True, fastmath=True, inline="always")
def _place(emitter: np.void, particle: Particle, z: float, length: float, cone: float, air_below: float) -> None:
    emitter["ground_x"] = particle.x + particle.slope_x * particle.z
    emitter["ground_y"] = particle.y + particle.slope_y * particle.z
    emitter["slope_x"], emitter["slope_y"] = particle.slope_x, particle.slope_y
    emitter["z"], emitter["length"], emitter["cone"] = z, length, cone
    emitter["delay_ns"] = moved(particle, z).delay_ns + air_below * REFRACTIVITY_CM3_G / 100 / LIGHT_M_PER_NS


@njit(cache=True, fastmath=True, inline="always")
def add_track(
    emitters: Emitters, axis: Axis, particle: Particle, end_z: float, mass_gev: float, scatter_rad: float
) -> None:
    """The light of one particle on its way down to `end_z`, if it is above the Cherenkov threshold."""
    z = (particle.z + end_z) / 2
    refractivity = REFRACTIVITY_CM3_G * density_at(axis.site_height_m + z * axis.cos_zenith)
    squared_cone = 2 * refractivity - (mass_gev / particle.energy_gev) ** 2
    if squared_cone < 1e-6 or emitters.counts[0] == len(emitters.tracks):
        return
    track = emitters.tracks[emitters.counts[0]]
    emitters.counts[0] += 1
    air_below = axis.ground_depth - depth_along(axis, z)
    _place(track, particle, z, particle.z - end_z, math.sqrt(squared_cone), air_below)
    track["ground_r"], track["copies"] = math.sqrt(track["ground_x"] ** 2 + track["ground_y"] ** 2), particle.weight
    track["photons_per_m"] = PHOTONS_PER_M_RAD2 * squared_cone * math.exp(-air_below / ATTENUATION_G_CM2)
    # Seen from afar, what blurs a track is how far it wanders, not how much it turns.
    track["scatter"] = 0.3 * scatter_rad * (particle.z - end_z) / max(particle.z, 1.0)


@njit(cache=True, fastmath=True)
def add_cascade(
    emitters: Emitters, axis: Axis, particle: Particle, lag: float, radiating_share: FloatArray, rng: Generator
) -> None:
    """An average cascade that starts at the particle, with a gamma-function profile in depth.

    Its centre of gravity lies ln(E / critical energy) + `lag` radiation lengths further on.
    """
    size = particle.energy_gev / CRITICAL_ENERGY_GEV
    centre = math.log(1 + size) + lag
    slope = max(_PROFILE_SLOPE, 1.3 / centre)
    shape = slope * centre
    log_norm = math.log(size * particle.weight) + shape * math.log(slope) - math.lgamma(shape)
    start = depth_along(axis, particle.z)
    end = min(centre + 2.8 * math.sqrt(shape) / slope, (axis.ground_depth - start) / RADIATION_LENGTH_G_CM2)
    energy_bin = math.log(particle.energy_gev / tables.FIRST_ENERGY_GEV) / math.log(tables.ENERGY_FACTOR)
    energy_row = _nearest(energy_bin, tables.N_ENERGIES)

    # A random first step keeps the slices from leaving a pattern in the images.
    travelled = SLICE_RADIATION_LENGTHS * (1 - rng.random())
    while travelled < end and emitters.counts[1] < len(emitters.slices):
        depth = start + travelled * RADIATION_LENGTH_G_CM2
        air_below = axis.ground_depth - depth
        height = height_at(depth * axis.cos_zenith)
        density = density_at(height)
        radiation_length_m = RADIATION_LENGTH_G_CM2 / density / 100
        age = 3 * travelled / (travelled + 2 * max(centre - 1, 1.0))
        row = _nearest(height / tables.HEIGHT_STEP_M - 0.5, tables.N_HEIGHTS) * tables.N_AGES
        row = (row + _nearest((age - tables.FIRST_AGE) / tables.AGE_STEP, tables.N_AGES)) * tables.N_ENERGIES
        row += energy_row

        # Electrons fan out from the axis, so their light seems to come from further up.
        z = (height - axis.site_height_m) / axis.cos_zenith
        z += _APPARENT_RISE * radiation_length_m * min(travelled / 2, 1.0)
        squared_cone = 2 * REFRACTIVITY_CM3_G * density
        squared_pool_m = z * z * squared_cone + _SMALLEST_POOL_M**2
        length = SLICE_RADIATION_LENGTHS * radiation_length_m
        one_electron = PHOTONS_PER_M_RAD2 * squared_cone * length / squared_pool_m
        log_electrons = log_norm + (shape - 1) * math.log(travelled) - slope * travelled

        piece = emitters.slices[emitters.counts[1]]
        emitters.counts[1] += 1
        _place(piece, particle, z, length, math.sqrt(squared_cone), air_below)
        piece["per_pool_m"], piece["one_electron"], piece["row"] = 1 / math.sqrt(squared_pool_m), one_electron, row
        surviving = math.exp(log_electrons - air_below / ATTENUATION_G_CM2)
        piece["brightness"] = one_electron * radiating_share[row] * surviving
        travelled += SLICE_RADIATION_LENGTHS


@njit(cache=True, fastmath=True, inline="always")
def _nearest(position: float, n_bins: int) -> int:
    return min(max(int(position + 0.5), 0), n_bins - 1)
