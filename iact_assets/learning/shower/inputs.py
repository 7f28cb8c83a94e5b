"""The default network's inputs. They turn with the image's main axis, which makes them rotation-invariant."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from iact_assets.learning.loop.batches import Batch, kernel_arrays
from iact_assets.learning.shower import kernels
from iact_assets.learning.shower.kernels import ACROSS, ALONG, CHARGE, DELAY, EVIDENCE, RING, soften
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.images import ImageSet

# `image_values` holds the frame and then the inputs: the image's shape, its place, the altitude, and its axis.
LON, LAT, COS, SIN, LOG_SIZE = range(5)
N_FRAME = 4
N_SHAPE, N_PLACE, N_IMAGE_INPUTS = 25, 3, 33
PLACE_ACROSS, AXIS_IN_CAMERA = N_SHAPE + 1, slice(N_IMAGE_INPUTS - 4, None)

_HALO_PIXELS_PER_ROOT = 5.0
"""Times the root of the number of cleaned pixels, so that the halo pixels kept would fill most of one ring."""
_COLUMNS = (
    *("hillas_fov_lon", "hillas_fov_lat", "hillas_psi", "hillas_length", "hillas_width", "hillas_skewness"),
    *("timing_slope", "timing_deviation", "peak_time_std", "pointing_alt"),
    *("hillas_intensity", "hillas_kurtosis", "morphology_n_pixels", "morphology_n_islands"),
    *("intensity_max", "intensity_mean", "intensity_std"),
    *("concentration_cog", "concentration_core", "concentration_pixel"),
    *("leakage_intensity_width_1", "leakage_intensity_width_2", "leakage_pixels_width_2"),
)


class View(NamedTuple):
    """What the network gets to see of each image.

    With a source, shape (n, 2), places count from it and "along" points away from it. Where it is NaN they count
    from the camera's centre, and "along" points to the image's skewed end.
    """

    halo_rings: IntArray
    with_times: BoolArray
    source_deg: FloatArray


def encode_showers(images: ImageSet, rows: IntArray, view: View) -> Batch:
    """The cleaned pixels and the halo's likeliest ones. Pixel inputs are finite; unknown image inputs are NaN."""
    arrays = kernel_arrays(images.images)
    most = int((arrays[0][rows + 1] - arrays[0][rows]).sum())
    parameters = np.array([*(images.columns[name][rows] for name in _COLUMNS), *view.source_deg.T], np.float32)
    pixel_values = np.empty((most, kernels.N_PIXEL_INPUTS + 2), np.float32)
    image_values = np.empty((len(rows), N_FRAME + N_IMAGE_INPUTS), np.float32)
    geometry = _geometry(images.camera)
    offsets = _encode(
        *arrays, rows, parameters, view.halo_rings, view.with_times, *geometry, pixel_values, image_values
    )
    return Batch.from_arrays(offsets, pixel_values[: offsets[-1]], np.empty((offsets[-1], 0), np.int32), image_values)


@lru_cache(maxsize=32)
def _geometry(camera: Camera) -> tuple[FloatArray, IntArray, FloatArray, float]:
    """Positions in degrees, neighbours, unit steps to them, and the pixel width in degrees."""
    positions = np.column_stack([camera.fov_lon_deg, camera.fov_lat_deg])
    steps = positions[camera.neighbors] - positions[:, None]
    steps /= np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-9)
    pitch_deg = float(np.median(camera.pixel_width_deg))
    return positions.astype(np.float32), camera.neighbors, steps.astype(np.float32), pitch_deg


@njit(cache=True, nogil=True, error_model="numpy")
def _encode(
    stored_offsets: IntArray,
    stored_pixel: IntArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    in_mask: BoolArray,
    rows: IntArray,
    parameters: FloatArray,
    halo_rings: IntArray,
    with_times: BoolArray,
    positions: FloatArray,
    neighbors: IntArray,
    steps: FloatArray,
    pitch_deg: float,
    pixel_values: FloatArray,
    image_values: FloatArray,
) -> IntArray:
    n_pixels, offsets = len(positions), np.zeros(len(rows) + 1, np.int64)
    work = np.zeros((n_pixels + 1, kernels.N_WORK_COLUMNS), np.float32)
    # Each has one place more than there are pixels, which is what a missing neighbour, -1, finds.
    slot, unclaimed = np.full(n_pixels + 1, n_pixels, np.int32), np.full(n_pixels + 1, -1, np.int32)
    pixels, entries, chosen = np.empty((3, n_pixels), np.int32)
    for image, row in enumerate(rows):
        stored, described = slice(stored_offsets[row], stored_offsets[row + 1]), image_values[image]
        charges, times = charge_pe[stored], peak_time_ns[stored]
        n_masked, count = _grow(
            stored_pixel[stored], in_mask[stored], halo_rings[image], neighbors, unclaimed, pixels, entries, work
        )
        length, width = _describe_image(parameters[:, image], pitch_deg, described)
        cos, sin, per_pitch = described[COS], described[SIN], np.float32(1 / pitch_deg)
        for index in range(count):
            pixel = pixels[index]
            lon, lat = (
                (positions[pixel, 0] - described[LON]) * per_pitch,
                (positions[pixel, 1] - described[LAT]) * per_pitch,
            )
            slot[pixel] = index
            work[index, CHARGE] = min(max(charges[entries[index]], -1e6), 1e6)
            work[index, DELAY] = times[entries[index]] if with_times[image] else np.nan
            work[index, ALONG], work[index, ACROSS] = lon * cos + lat * sin, lat * cos - lon * sin
        slope = kernels.fit_times(work[:count], n_masked)
        kernels.weigh_evidence(work, pixels[:count], slot, neighbors)
        _describe_detail(slope, work[count - 1, RING] if count else 0, described[N_FRAME:])
        n_chosen = _choose(work[:count], n_masked, chosen)
        offsets[image + 1] = offsets[image] + n_chosen
        frame = (cos, sin, np.float32(1 / length), np.float32(1 / width))
        kernels.describe_pixels(
            work, chosen[:n_chosen], pixels, slot, neighbors, steps, frame, pixel_values[offsets[image] :]
        )
        for index in range(count):
            slot[pixels[index]] = n_pixels
    return offsets


@njit(cache=True)
def _grow(
    stored_pixel: IntArray,
    in_mask: BoolArray,
    n_rings: int,
    neighbors: IntArray,
    unclaimed: IntArray,
    pixels: IntArray,
    entries: IntArray,
    work: FloatArray,
) -> tuple[int, int]:
    """Lists the cleaned pixels, then the halo ring by ring. Further stored pixels make no difference."""
    count = 0
    for entry, pixel in enumerate(stored_pixel):
        if in_mask[entry]:
            pixels[count], entries[count], work[count, RING] = pixel, entry, 0
            count += 1
        else:
            unclaimed[pixel] = entry
    n_masked, ring_start = count, 0
    for ring in range(1, n_rings + 1):
        ring_end = count
        for index in range(ring_start, ring_end):
            for side in range(neighbors.shape[1]):
                other = neighbors[pixels[index], side]
                if unclaimed[other] >= 0:
                    pixels[count], entries[count], work[count, RING] = other, unclaimed[other], ring
                    unclaimed[other] = -1
                    count += 1
        ring_start = ring_end
    for pixel in stored_pixel:
        unclaimed[pixel] = -1
    return n_masked, count


@njit(cache=True)
def _choose(work: FloatArray, n_masked: int, chosen: IntArray) -> int:
    """The cleaned pixels, and those of the halo with the most evidence. Ranking makes this blind to the noise level."""
    n_wanted, threshold, highest = _HALO_PIXELS_PER_ROOT * np.sqrt(n_masked), np.float32(0), np.float32(8)
    if len(work) - n_masked > n_wanted:
        evidence = work[n_masked:, EVIDENCE].copy()
        for _ in range(10):
            middle, n_above = (threshold + highest) / np.float32(2), 0
            for value in evidence:
                n_above += value >= middle
            threshold, highest = (middle, highest) if n_above >= n_wanted else (threshold, middle)
    count = 0
    for index in range(len(work)):
        chosen[count] = index
        count += (index < n_masked) | (work[index, EVIDENCE] >= threshold)
    return count


@njit(cache=True, error_model="numpy")
def _describe_image(given: FloatArray, pitch_deg: float, out: FloatArray) -> tuple[float, float]:
    """Returns the length and width in pixels, kept clear of 0."""
    lon, lat, skewness, has_source = given[0], given[1], given[5], np.isfinite(given[23])
    from_lon, from_lat = (lon - given[23], lat - given[24]) if has_source else (lon, lat)
    psi = np.radians(given[2]) if np.isfinite(given[2]) else 0.0
    sign = -1.0 if (from_lon * np.cos(psi) + from_lat * np.sin(psi) if has_source else skewness) < 0 else 1.0
    cos, sin = sign * np.cos(psi), sign * np.sin(psi)
    length, width = (
        (given[3] / pitch_deg if given[3] > 0 else 0) + 0.3,
        (given[4] / pitch_deg if given[4] > 0 else 0) + 0.3,
    )
    out[LON], out[LAT], out[COS], out[SIN] = lon, lat, cos, sin
    inputs = out[N_FRAME:]
    for index in range(7):
        inputs[index] = np.log(given[10 + index] + 0.1)
    for index in range(6):
        inputs[7 + index] = np.sqrt(given[17 + index])
    inputs[13], inputs[14], inputs[15], inputs[16] = np.log(length), np.log(width), length, width / length
    inputs[17], inputs[18] = inputs[0] - inputs[13] - inputs[14], soften(sign * skewness)
    inputs[19] = np.arcsinh(2 * sign * given[6] * pitch_deg)
    inputs[20], inputs[21] = np.log(given[7] + 0.2), np.log(given[8] + 0.2)
    place = inputs[N_SHAPE:]
    place[0], place[1] = from_lon * cos + from_lat * sin, from_lat * cos - from_lon * sin
    place[2], place[3] = np.hypot(from_lon, from_lat), np.sin(np.radians(given[9]))
    place[4], place[5], place[6], place[7] = cos, sin, cos * cos - sin * sin, 2 * cos * sin
    return length, width


@njit(cache=True, error_model="numpy")
def _describe_detail(slope: float | np.floating, n_rings: float, inputs: FloatArray) -> None:
    inputs[22], inputs[23], inputs[24] = np.arcsinh(2 * slope), np.isfinite(slope), min(n_rings, 2)
    if not np.isfinite(slope):
        inputs[19:22] = np.nan
