"""The photoelectrons that slices of average cascades give one telescope."""

import math

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.emitters import LIGHT_M_PER_NS, SLICE_RADIATION_LENGTHS, Emitters
from iact_assets.simulation.focal_plane import View, arrival_ns, pixel_under, psf_variance
from iact_assets.simulation.instrument import Optics
from iact_assets.simulation.light_tables import ANGLE_STEP, ENVELOPE_CORE, N_ANGLES, LightTables

OUTLINE_ROWS = 7
_MOST_SAMPLES = 30_000  # brighter images are drawn with several photoelectrons per sample
_FIELD_MARGIN = 0.007
_HALO_M = 80.0  # a slice this far outside the field sends nothing into it
_ONE_ELECTRON_DENSITY = 0.06  # of its light, per squared Cherenkov angle, after scattering within a slice
_SCATTER_IN_SLICE = 0.35  # how far an electron wanders in a slice, over the width of its kind about the axis


@njit(cache=True, fastmath=True)
def outline_slices(emitters: Emitters, envelope: FloatArray, outline: FloatArray) -> None:
    """Copies what `bound_slices` needs into the rows of `outline`, so that its loop runs on vectors."""
    for index in range(emitters.counts[1]):
        piece = emitters.slices[index]
        outline[0, index], outline[1, index] = piece["ground_x"], piece["ground_y"]
        outline[2, index], outline[3, index] = piece["slope_x"], piece["slope_y"]
        outline[4, index], outline[5, index] = piece["z"], piece["per_pool_m"] ** 2
        outline[6, index] = piece["brightness"] * envelope[piece["row"]]


@njit(cache=True, fastmath=True, error_model="numpy")
def bound_slices(outline: FloatArray, n_slices: int, view: View, optics: Optics) -> float:
    """An upper bound on `expect_slices` at a tenth of its cost, which dismisses most throws."""
    x, y, lat, lon = np.float32(view.x), np.float32(view.y), np.float32(view.lat), np.float32(view.lon)
    reach = np.float32(optics.field_radius + _FIELD_MARGIN)
    total = np.float32(0)
    for index in range(n_slices):
        dx, dy, z = outline[0, index] - x, outline[1, index] - y, outline[4, index]
        off_x, off_y = dx + (lat - outline[2, index]) * z, dy + (lon - outline[3, index]) * z
        most = outline[6, index] / (np.float32(ENVELOPE_CORE) + (dx * dx + dy * dy) * outline[5, index])
        total += most if off_x * off_x + off_y * off_y < reach * reach * z * z else np.float32(0)
    return float(total) * np.pi * optics.mirror_radius_m**2 * optics.efficiency


@njit(cache=True, fastmath=True)
def expect_slices(emitters: Emitters, view: View, optics: Optics, density: FloatArray, slice_pe: FloatArray) -> float:
    """About how many photoelectrons fall in the field. Leaves each slice's exact expectation in `slice_pe`."""
    collecting_m2 = np.float32(np.pi * optics.mirror_radius_m**2 * optics.efficiency)
    x, y, lat, lon = np.float32(view.x), np.float32(view.y), np.float32(view.lat), np.float32(view.lon)
    reach = np.float32(optics.field_radius + _FIELD_MARGIN)
    total = 0.0
    for index in range(emitters.counts[1]):
        piece = emitters.slices[index]
        dx, dy, z = piece["ground_x"] - x, piece["ground_y"] - y, piece["z"]
        off_axis = (dx + (lat - piece["slope_x"]) * z) ** 2 + (dy + (lon - piece["slope_y"]) * z) ** 2
        if off_axis > (reach * z + np.float32(_HALO_M)) ** 2:
            slice_pe[index] = 0
            continue
        position = math.sqrt(dx * dx + dy * dy) * piece["per_pool_m"] * np.float32(1 / ANGLE_STEP)
        position = min(position, np.float32(N_ANGLES - 2))
        column, row = np.uint32(position), np.uint32(piece["row"])
        below, above = density[row, column], density[row, column + np.uint32(1)]
        pe = collecting_m2 * piece["brightness"] * (below + (position - np.float32(column)) * (above - below))
        slice_pe[index] = pe
        total += pe * np.float32(off_axis < (reach * z) ** 2)
    return total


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
    weight = max(float(slice_pe[:n_slices].sum()) / _MOST_SAMPLES, 1.0)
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
        optical_variance = psf_variance(view.lat + centre_lat, view.lon + centre_lon, optics) + defocus**2
        while until_next <= 0:
            until_next += rng.standard_exponential()
            width_m = radiation_length_m * math.exp(log_mean + log_std * rng.standard_normal())
            offset_x, offset_y = width_m * rng.standard_normal(), width_m * rng.standard_normal()
            lag_ns = (offset_x**2 + offset_y**2) / (4 * radiation_length_m * LIGHT_M_PER_NS)
            blur = math.sqrt(optical_variance + (_SCATTER_IN_SLICE * width_m / piece["z"]) ** 2)
            middle = piece["z"] + piece["length"] * (rng.random() - 0.5)
            left = more
            while left >= 0:
                left -= rng.standard_exponential()
                z = max(middle + piece["length"] * 0.6 * (rng.random() - 0.5), 100.0)
                lat, lon = (dx + offset_x) / z - piece["slope_x"], (dy + offset_y) / z - piece["slope_y"]
                time_ns = arrival_ns(piece, z, lat * lat + lon * lon) + lag_ns
                lat, lon = view.lat + lat + blur * rng.standard_normal(), view.lon + lon + blur * rng.standard_normal()
                pixel = pixel_under(lat, lon, optics, len(pixels) - 1)
                pixels[pixel, 0] += weight
                pixels[pixel, 1] += weight * time_ns
