"""From a shower's emitters to photoelectrons in pixels, for one position of the telescope.

Near the optical axis, the shower's x runs along the field's latitude and its y along the longitude.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.emitters import LIGHT_M_PER_NS, SLICE_RADIATION_LENGTHS, Emitters
from iact_assets.simulation.instrument import Optics
from iact_assets.simulation.light_tables import ANGLE_STEP, N_ANGLES, LightTables

_MOST_SAMPLES = 30_000  # brighter images are drawn with several photoelectrons per sample
_FIELD_MARGIN = 0.01
_ONE_ELECTRON_DENSITY = 0.06  # of its light, per squared Cherenkov angle, after scattering within a slice
_SCATTER_IN_SLICE = 0.35  # how far an electron wanders in a slice, over the width of its kind about the axis


class View(NamedTuple):
    """Where the telescope stands about the shower's axis, and where in its field that axis points."""

    x: float
    y: float
    lat: float
    lon: float


@njit(cache=True, fastmath=True)
def expected_light(emitters: Emitters, view: View, optics: Optics, density: FloatArray, slice_pe: FloatArray) -> float:
    """About how many photoelectrons fall in the field. Leaves each slice's exact expectation in `slice_pe`."""
    collecting_m2 = np.float32(np.pi * optics.mirror_radius_m**2 * optics.efficiency)
    x, y, lat, lon = np.float32(view.x), np.float32(view.y), np.float32(view.lat), np.float32(view.lon)
    reach = np.float32(optics.field_radius + _FIELD_MARGIN)
    slices, tracks = emitters.slices, emitters.tracks
    total = 0.0
    for index in range(emitters.counts[1]):
        piece = slices[index]
        dx, dy = piece["ground_x"] - x, piece["ground_y"] - y
        position = math.sqrt(dx * dx + dy * dy) * piece["per_pool_m"] * np.float32(1 / ANGLE_STEP)
        position = min(position, np.float32(N_ANGLES - 2))
        column, row = np.uint32(position), np.uint32(piece["row"])
        below, above = density[row, column], density[row, column + np.uint32(1)]
        pe = collecting_m2 * piece["brightness"] * (below + (position - np.float32(column)) * (above - below))
        slice_pe[index] = pe
        z = piece["z"]
        off_axis = (dx + (lat - piece["slope_x"]) * z) ** 2 + (dy + (lon - piece["slope_y"]) * z) ** 2
        total += pe * np.float32(off_axis < (reach * z) ** 2)
    for index in range(emitters.counts[0]):
        track = tracks[index]
        if _reaches(track, view, optics):
            near, far, half_angle = _lit_sector(track, view, optics)
            total += track["photons_per_m"] * optics.efficiency * (far - near) / track["cone"] * half_angle / np.pi
    return total


@njit(cache=True, fastmath=True, inline="always")
def _reaches(track: np.void, view: View, optics: Optics) -> bool:
    """Whether the ring of light that a track leaves on the ground touches the mirror, from within the field."""
    squared = (track["ground_x"] - view.x) ** 2 + (track["ground_y"] - view.y) ** 2
    middle, half = track["cone"] * track["z"], track["cone"] * track["length"] / 2 + optics.mirror_radius_m
    if squared >= (middle + half) ** 2 or squared < max(middle - half, 0.0) ** 2:
        return False
    off_axis = (view.lat - track["slope_x"]) ** 2 + (view.lon - track["slope_y"]) ** 2
    return off_axis < (optics.field_radius + track["cone"]) ** 2


@njit(cache=True, fastmath=True, inline="always")
def _lit_sector(track: np.void, view: View, optics: Optics) -> tuple[float, float, float]:
    """The part of that ring around the mirror: inner and outer radius, and half its opening angle."""
    distance = math.sqrt((track["ground_x"] - view.x) ** 2 + (track["ground_y"] - view.y) ** 2)
    near = max(track["cone"] * (track["z"] - track["length"] / 2), distance - optics.mirror_radius_m, 0.0)
    far = min(track["cone"] * (track["z"] + track["length"] / 2), distance + optics.mirror_radius_m)
    half_angle = math.asin(optics.mirror_radius_m / distance) if distance > optics.mirror_radius_m else np.pi
    return near, max(far, near), half_angle


@njit(cache=True, fastmath=True, inline="always")
def _pixel(lat: float, lon: float, optics: Optics, outside: int) -> int:
    row, column = (lat + optics.field_radius) * optics.cells_per_rad, (lon + optics.field_radius) * optics.cells_per_rad
    if 0 <= row < len(optics.pixel_at) and 0 <= column < len(optics.pixel_at):
        return np.int64(optics.pixel_at[np.uint32(row), np.uint32(column)])
    return outside


@njit(cache=True, fastmath=True, inline="always")
def _psf_variance(lat: float, lon: float, optics: Optics) -> float:
    return optics.psf**2 + optics.psf_growth**2 * (lat * lat + lon * lon)


@njit(cache=True, fastmath=True, inline="always")
def _arrival_ns(emitter: np.void, z: float, squared_angle: float) -> float:
    """The slant path, and the slowness of light in air, which the emitter's delay holds for its own centre."""
    slope = emitter["slope_x"] ** 2 + emitter["slope_y"] ** 2
    extra_m = z * squared_angle + (z - emitter["z"]) * (emitter["cone"] ** 2 - slope)
    return emitter["delay_ns"] + extra_m / (2 * LIGHT_M_PER_NS)


@njit(cache=True, fastmath=True)
def draw_tracks(emitters: Emitters, view: View, optics: Optics, pixels: FloatArray, rng: Generator) -> None:
    """Photon by photon across the mirror, so a near muon gives a ring and a far one an arc.

    Adds photoelectrons, and the sum of their times, to `pixels`, shape (n_pixels + 1, 2); the last row is for misses.
    """
    for index in range(emitters.counts[0]):
        track = emitters.tracks[index]
        if not _reaches(track, view, optics):
            continue
        near, far, half_angle = _lit_sector(track, view, optics)
        dx, dy, cone = view.x - track["ground_x"], view.y - track["ground_y"], track["cone"]
        towards = math.atan2(dy, dx)
        for _ in range(
            rng.poisson(track["photons_per_m"] * optics.efficiency * (far - near) / cone * half_angle / np.pi)
        ):
            radius, azimuth = near + (far - near) * rng.random(), towards + half_angle * (2 * rng.random() - 1)
            cos, sin = math.cos(azimuth), math.sin(azimuth)
            mirror_x, mirror_y = radius * cos - dx, radius * sin - dy
            if mirror_x**2 + mirror_y**2 > optics.mirror_radius_m**2:
                continue
            slope_x, slope_y = track["slope_x"] + cone * cos, track["slope_y"] + cone * sin
            lat = view.lat - slope_x + mirror_x * optics.per_focus_distance_m
            lon = view.lon - slope_y + mirror_y * optics.per_focus_distance_m
            blur = math.sqrt(_psf_variance(lat, lon, optics) + track["scatter"] ** 2)
            lat, lon = lat + blur * rng.standard_normal(), lon + blur * rng.standard_normal()
            pixel = _pixel(lat, lon, optics, len(pixels) - 1)
            pixels[pixel, 0] += 1
            pixels[pixel, 1] += _arrival_ns(track, radius / cone, slope_x**2 + slope_y**2)


@njit(cache=True, fastmath=True)
def draw_slices(
    emitters: Emitters,
    view: View,
    optics: Optics,
    tables: LightTables,
    slice_pe: FloatArray,
    pixels: FloatArray,
    rng: Generator,
) -> None:
    """Electron by electron, each with its photoelectrons, so that faint images are as grainy as real ones."""
    n_slices = emitters.counts[1]
    weight = max(slice_pe[:n_slices].sum() / _MOST_SAMPLES, 1.0)
    collecting_m2 = np.pi * optics.mirror_radius_m**2 * optics.efficiency
    until_next = rng.standard_exponential()
    for index in range(n_slices):
        piece = emitters.slices[index]
        # Each electron gives one photoelectron and a Poisson number more.
        more = min(piece["one_electron"] * collecting_m2 * _ONE_ELECTRON_DENSITY, 30.0) / weight
        until_next -= slice_pe[index] / (weight * (1 + more))
        if until_next > 0:
            continue
        dx, dy = piece["ground_x"] - view.x, piece["ground_y"] - view.y
        column = min(int(math.sqrt(dx * dx + dy * dy) * piece["per_pool_m"] / ANGLE_STEP + 0.5), N_ANGLES - 3)
        log_mean, log_std = tables.log_offset_mean[piece["row"], column], tables.log_offset_std[piece["row"], column]
        radiation_length_m = piece["length"] / SLICE_RADIATION_LENGTHS
        defocus = optics.mirror_radius_m / 2 * (1 / piece["z"] - optics.per_focus_distance_m)
        centre_lat, centre_lon = dx / piece["z"] - piece["slope_x"], dy / piece["z"] - piece["slope_y"]
        optical_variance = _psf_variance(view.lat + centre_lat, view.lon + centre_lon, optics) + defocus**2
        while until_next <= 0:
            until_next += rng.standard_exponential()
            width_m = radiation_length_m * math.exp(log_mean + log_std * rng.standard_normal())
            offset_x, offset_y = width_m * rng.standard_normal(), width_m * rng.standard_normal()
            lag_ns = (offset_x**2 + offset_y**2) / (2 * radiation_length_m * LIGHT_M_PER_NS)
            blur = math.sqrt(optical_variance + (_SCATTER_IN_SLICE * width_m / piece["z"]) ** 2)
            middle = piece["z"] + piece["length"] * (rng.random() - 0.5)
            left = more
            while left >= 0:
                left -= rng.standard_exponential()
                z = max(middle + piece["length"] * 0.6 * (rng.random() - 0.5), 100.0)
                lat, lon = (dx + offset_x) / z - piece["slope_x"], (dy + offset_y) / z - piece["slope_y"]
                time_ns = _arrival_ns(piece, z, lat * lat + lon * lon) + lag_ns
                lat, lon = view.lat + lat + blur * rng.standard_normal(), view.lon + lon + blur * rng.standard_normal()
                pixel = _pixel(lat, lon, optics, len(pixels) - 1)
                pixels[pixel, 0] += weight
                pixels[pixel, 1] += weight * time_ns
