"""The default network's inputs: each image in the frame of its own main axis, which makes them rotation-invariant.

"Along" points to the skewed end of the image, and "across" is 90 degrees further.
"""

from functools import lru_cache

import numpy as np
from numba import njit

from iact_assets.learning.batches import Batch, kernel_arrays
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.images import ImageSet

N_PIXEL_INPUTS = 16
PIXEL_INPUTS_ODD_IN_MIRROR = (4, 6, 12, 14)
"""`pixel_values` holds the inputs, then two weights that each sum over an image: by pixel, and by charge."""

# `image_values` holds the frame, then the inputs: the image's shape, its place in the camera, and the altitude.
LON, LAT, COS, SIN, LOG_SIZE = range(5)
N_FRAME = 4
N_SHAPE, N_PLACE = 26, 3
N_IMAGE_INPUTS = N_SHAPE + N_PLACE + 1
PLACE_ACROSS = N_SHAPE + 1

_COLUMNS = (
    *("hillas_fov_lon", "hillas_fov_lat", "hillas_psi", "hillas_length", "hillas_width", "hillas_skewness"),
    *("timing_slope", "timing_deviation", "peak_time_std", "pointing_alt"),
    *("hillas_intensity", "hillas_kurtosis", "morphology_n_pixels", "morphology_n_islands"),
    *("intensity_max", "intensity_mean", "intensity_std"),
    *("concentration_cog", "concentration_core", "concentration_pixel"),
    *("leakage_intensity_width_1", "leakage_intensity_width_2", "leakage_pixels_width_2"),
)


def encode_showers(images: ImageSet, rows: IntArray, with_halo: BoolArray, with_times: BoolArray) -> Batch:
    """`pixel_links` are the steps from a pixel's row to its neighbours' rows, or 0. Unknown image inputs are NaN."""
    arrays = kernel_arrays(images.images)
    most = int((arrays[0][rows + 1] - arrays[0][rows]).sum())
    parameters = np.array([images.columns[name][rows] for name in _COLUMNS], np.float32)
    pixel_values = np.empty((most, N_PIXEL_INPUTS + 2), np.float32)
    links = np.empty((most, images.camera.neighbors.shape[1]), np.int32)
    image_values = np.empty((len(rows), N_FRAME + N_IMAGE_INPUTS), np.float32)
    geometry = _geometry(images.camera)
    offsets = _encode(*arrays, rows, parameters, with_halo, with_times, *geometry, pixel_values, links, image_values)
    return Batch.from_arrays(offsets, pixel_values[: offsets[-1]], links[: offsets[-1]], image_values)


@lru_cache(maxsize=32)
def _geometry(camera: Camera) -> tuple[FloatArray, IntArray, FloatArray, float]:
    """Positions, neighbours that count each other as such, unit steps to them, and the pixel width."""
    positions = np.column_stack([camera.fov_lon_deg, camera.fov_lat_deg])
    is_mutual = (camera.neighbors[camera.neighbors] == np.arange(camera.n_pixels)[:, None, None]).any(axis=2)
    neighbors = np.where(is_mutual, camera.neighbors, -1).astype(np.int32)
    steps = positions[neighbors] - positions[:, None]
    steps /= np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-9)
    return positions.astype(np.float32), neighbors, steps.astype(np.float32), float(np.median(camera.pixel_width_deg))


@njit(cache=True, nogil=True, error_model="numpy")
def _encode(
    stored_offsets: IntArray,
    pixel: IntArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    in_mask: BoolArray,
    rows: IntArray,
    parameters: FloatArray,
    with_halo: BoolArray,
    with_times: BoolArray,
    positions: FloatArray,
    neighbors: IntArray,
    steps: FloatArray,
    pitch_deg: float,
    pixel_values: FloatArray,
    links: IntArray,
    image_values: FloatArray,
) -> IntArray:
    offsets = np.zeros(len(rows) + 1, np.int64)
    # The extra last slot is what a missing neighbour, -1, finds.
    slot = np.full(len(positions) + 1, -1, np.int32)
    pixels = np.empty(len(positions), np.int32)
    charges, times = np.empty((2, len(positions)), np.float32)
    for image, row in enumerate(rows):
        count = n_masked = 0
        for entry in range(stored_offsets[row], stored_offsets[row + 1]):
            if in_mask[entry]:
                n_masked += 1
            elif not with_halo[image]:
                break
            elif not _touches_mask(neighbors[pixel[entry]], slot, n_masked):
                continue
            slot[pixel[entry]] = count
            pixels[count], charges[count] = pixel[entry], charge_pe[entry]
            times[count] = peak_time_ns[entry] if with_times[image] else np.nan
            count += 1
        start = offsets[image]
        offsets[image + 1] = start + count
        values, described = pixel_values[start : start + count], image_values[image]
        has_times = _centre_times(charges[:n_masked], times[:count])
        _describe_image(parameters[:, image], charges[n_masked:count], has_times, pitch_deg, described)
        _describe_pixels(pixels, charges[:count], times, n_masked, positions, pitch_deg, described, values)
        _describe_neighbors(pixels, slot, neighbors, steps, described[COS], described[SIN], values, links[start:])
        for index in range(count):
            slot[pixels[index]] = -1
    return offsets


@njit(cache=True, inline="always")
def _touches_mask(neighbors: IntArray, slot: IntArray, n_masked: int) -> bool:
    touches = False
    for side in range(len(neighbors)):
        touches |= 0 <= slot[neighbors[side]] < n_masked
    return touches


@njit(cache=True, inline="always", error_model="numpy")
def _soften(value: float) -> np.float32:
    """Linear near 0 and a square root far from it."""
    return np.float32(value) / np.sqrt(np.float32(1) + abs(np.float32(value)))


@njit(cache=True, error_model="numpy")
def _centre_times(masked_charges: FloatArray, times: FloatArray) -> bool:
    """Counts times from the cleaned image's mean, and sets unknown ones to it. False if none is known."""
    time_sum = charge_sum = 0.0
    for index, charge in enumerate(masked_charges):
        if np.isfinite(times[index]):
            time_sum += charge * times[index]
            charge_sum += charge
    for index in range(len(times)):
        delay = times[index] - time_sum / charge_sum
        times[index] = delay if abs(delay) < 1e3 else 0
    return charge_sum > 0


@njit(cache=True, error_model="numpy")
def _describe_image(given: FloatArray, halo_pe: FloatArray, has_times: bool, pitch_deg: float, out: FloatArray) -> None:
    lon, lat, psi, length, width, skewness = given[0], given[1], given[2], given[3], given[4], given[5]
    sign = -1.0 if skewness < 0 else 1.0
    angle = np.radians(psi) if np.isfinite(psi) else 0.0
    cos, sin = sign * np.cos(angle), sign * np.sin(angle)
    out[LON], out[LAT], out[COS], out[SIN] = lon, lat, cos, sin
    inputs = out[N_FRAME:]
    for index in range(7):
        inputs[index] = np.log(given[10 + index] + 0.1)
    inputs[7] = np.log(length / pitch_deg + 0.3)
    inputs[8] = np.log(width / pitch_deg + 0.3)
    inputs[9], inputs[10] = width / length, _soften(abs(skewness))
    for index in range(6):
        inputs[11 + index] = np.sqrt(given[17 + index])
    known = 1.0 if has_times else np.nan
    inputs[17] = has_times
    inputs[18] = known * np.arcsinh(sign * given[6] * pitch_deg * 2)
    inputs[19], inputs[20] = known * np.log(given[7] + 0.2), known * np.log(given[8] + 0.2)
    inputs[21] = len(halo_pe) > 0
    halo_sum = halo_squares = 0.0
    for charge in halo_pe:
        halo_sum += charge
        halo_squares += charge * charge
    inputs[22], inputs[23] = halo_sum / len(halo_pe), np.sqrt(halo_squares / len(halo_pe))
    inputs[24] = inputs[0] - inputs[7] - inputs[8]
    inputs[25] = length / pitch_deg
    inputs[N_SHAPE], inputs[PLACE_ACROSS] = lon * cos + lat * sin, lat * cos - lon * sin
    inputs[N_SHAPE + 2], inputs[N_SHAPE + 3] = np.hypot(lon, lat), np.sin(np.radians(given[9]))


@njit(cache=True, error_model="numpy")
def _describe_pixels(
    pixels: IntArray,
    charges: FloatArray,
    delays_ns: FloatArray,
    n_masked: int,
    positions: FloatArray,
    pitch_deg: float,
    image: FloatArray,
    out: FloatArray,
) -> None:
    brightest = total = np.float32(1e-6)
    for charge in charges:
        brightest, total = max(brightest, charge), total + max(charge, np.float32(0))
    per_pitch, by_pixel = np.float32(1 / pitch_deg), 1 / np.sqrt(32 * max(len(charges), 1))
    per_length, per_width = np.exp(-image[N_FRAME + 7]), np.exp(-image[N_FRAME + 8])
    per_width = per_width if np.isfinite(per_width) else per_length
    for index, charge in enumerate(charges):
        lon = (positions[pixels[index], 0] - image[LON]) * per_pitch
        lat = (positions[pixels[index], 1] - image[LAT]) * per_pitch
        along, across = lon * image[COS] + lat * image[SIN], lat * image[COS] - lon * image[SIN]
        level = np.log(np.float32(1) + abs(charge) * np.float32(0.25))
        out[index, 0] = level if charge > 0 else -level
        out[index, 1] = 3 * np.sqrt(max(charge, np.float32(0)) / brightest) - 1
        out[index, 2] = 1 if index < n_masked else -1
        out[index, 3], out[index, 4] = _soften(along * 0.7), _soften(across)
        out[index, 5], out[index, 6] = _soften(along * per_length), _soften(across * per_width)
        out[index, 7] = abs(out[index, 4]) * 2 - 1.5
        out[index, 8] = _soften(delays_ns[index])
        out[index, N_PIXEL_INPUTS], out[index, N_PIXEL_INPUTS + 1] = by_pixel, max(charge, np.float32(0)) / total


@njit(cache=True, error_model="numpy", fastmath=True)
def _describe_neighbors(
    pixels: IntArray,
    slot: IntArray,
    neighbors: IntArray,
    steps: FloatArray,
    cos: np.float32,
    sin: np.float32,
    out: FloatArray,
    links: IntArray,
) -> None:
    """A hexagonal kernel that turns with the image: the ring of neighbours as its mean and first two harmonics."""
    cos_twice, sin_twice, share = cos * cos - sin * sin, 2 * cos * sin, np.float32(1 / neighbors.shape[1])
    for index in range(len(out)):
        pixel = pixels[index]
        ring = cos1 = sin1 = cos2 = sin2 = delay = weight = n_outside = np.float32(0)
        for side in range(neighbors.shape[1]):
            other = slot[neighbors[pixel, side]]
            links[index, side] = other - index if other >= 0 else 0
            n_outside += np.float32(neighbors[pixel, side] < 0)
            if other >= 0:
                level, x, y = out[other, 0], steps[pixel, side, 0], steps[pixel, side, 1]
                ring += level
                cos1, sin1 = cos1 + level * x, sin1 + level * y
                cos2, sin2 = cos2 + level * (x * x - y * y), sin2 + level * (x + x) * y
                delay += level * level * (out[index, 8] - out[other, 8])
                weight += level * level
        out[index, 9] = abs(delay) / (weight + np.float32(0.1))
        out[index, 10] = 2 * (ring * share - out[index, 0])
        out[index, 11], out[index, 12] = (cos1 * cos + sin1 * sin) / 2, (sin1 * cos - cos1 * sin) / 2
        out[index, 13] = cos2 * cos_twice + sin2 * sin_twice
        out[index, 14] = sin2 * cos_twice - cos2 * sin_twice
        out[index, 15] = n_outside
