"""ctapipe's DL1 image parameters, for whole batches."""

import numpy as np
from numba import njit

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.columns import PARAMETER_COLUMNS
from iact_assets.science.images import SparseImages
from iact_assets.science.threads import run_on_threads
from iact_assets.science.timing_fit import trimmed_line_fit

_NAMES = list(PARAMETER_COLUMNS)
_HILLAS = _NAMES.index("hillas_intensity")
_LEAKAGE = _NAMES.index("leakage_pixels_width_1")
_MORPHOLOGY = _NAMES.index("morphology_n_pixels")
_TIMING = _NAMES.index("timing_slope")
_INTENSITY = _NAMES.index("intensity_max")
_PEAK_TIME = _NAMES.index("peak_time_max")
_ZERO_VARIANCE_DEG2 = 1e-14


def image_parameters(images: SparseImages, camera: Camera) -> Columns:
    """PARAMETER_COLUMNS from the masked pixels, in the telescope frame. Each image needs at least one.

    Pixels in one line have width exactly 0, and NaN for what would divide by it. Timing needs peak times.
    """
    table = np.full((len(images), len(_NAMES)), np.nan, np.float32)
    geometry = np.column_stack(
        [camera.fov_lon_deg, camera.fov_lat_deg, camera.pix_area_deg2, camera.pixel_width_deg, *camera.border_rings]
    )
    run_on_threads(
        _parameters, len(images),
        images.offsets, images.pixel, images.charge_pe, images.peak_time_ns, images.in_mask,
        geometry, camera.neighbors, table,
    )  # fmt: skip
    return {name: table[:, place].astype(PARAMETER_COLUMNS[name].dtype) for place, name in enumerate(_NAMES)}


@njit(cache=True, nogil=True, error_model="numpy")
def _parameters(
    start: int,
    stop: int,
    offsets: IntArray,
    pixel: IntArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    in_mask: BoolArray,
    geometry: FloatArray,
    neighbors: IntArray,
    table: FloatArray,
) -> None:
    scratch = np.empty((5, len(geometry)))
    unvisited, stack = np.zeros(len(geometry) + 1, np.bool_), np.empty(len(geometry) + 1, np.int32)
    for image in range(start, stop):
        first = end = offsets[image]
        while end < offsets[image + 1] and in_mask[end]:
            end += 1
        pixels, row = pixel[first:end], table[image]
        charge, along = scratch[0, : end - first], scratch[1, : end - first]
        for entry in range(end - first):
            charge[entry] = charge_pe[first + entry]
        _hillas(pixels, charge, geometry, along, row[_HILLAS:])
        _leakage(pixels, charge, geometry, row[_LEAKAGE:])
        _morphology(pixels, neighbors, unvisited, stack, row[_MORPHOLOGY:])
        _statistics(charge, row[_INTENSITY:])
        _timing(along, peak_time_ns[first:end], scratch[2], scratch[3:], row)


@njit(cache=True, nogil=True, error_model="numpy")
def _hillas(pixels: IntArray, charge: FloatArray, geometry: FloatArray, along: FloatArray, out: FloatArray) -> None:
    """Moments, their errors and the concentrations. Leaves each pixel's place on the main axis in `along`."""
    size = lon = lat = brightest = 0.0
    for entry, pixel in enumerate(pixels):
        size += charge[entry]
        lon += charge[entry] * geometry[pixel, 0]
        lat += charge[entry] * geometry[pixel, 1]
        brightest = max(brightest, charge[entry])
    lon, lat = lon / size, lat / size

    var_lon = var_lat = covariance = 0.0
    for entry, pixel in enumerate(pixels):
        d_lon, d_lat, weight = geometry[pixel, 0] - lon, geometry[pixel, 1] - lat, charge[entry] / size
        var_lon += weight * d_lon * d_lon
        var_lat += weight * d_lat * d_lat
        covariance += weight * d_lon * d_lat
    middle, half_gap = (var_lon + var_lat) / 2, np.hypot((var_lon - var_lat) / 2, covariance)
    length2 = middle + half_gap if middle + half_gap > _ZERO_VARIANCE_DEG2 else 0.0
    width2 = middle - half_gap if middle - half_gap > _ZERO_VARIANCE_DEG2 else 0.0
    length, width = np.sqrt(length2), np.sqrt(width2)
    psi = 0.5 * np.arctan2(2 * covariance, var_lon - var_lat) if length > 0 else np.nan
    cos_psi, sin_psi = np.cos(psi), np.sin(psi)

    third = fourth = across_fourth = near_centroid = in_ellipse = 0.0
    fit_1 = fit_l = fit_ll = fit_t = fit_lt = 0.0
    for entry, pixel in enumerate(pixels):
        d_lon, d_lat, q = geometry[pixel, 0] - lon, geometry[pixel, 1] - lat, charge[entry]
        longi, trans = d_lon * cos_psi + d_lat * sin_psi, d_lat * cos_psi - d_lon * sin_psi
        along[entry] = longi
        longi2, trans2, density = longi * longi, trans * trans, q / geometry[pixel, 2]
        third += q * longi2 * longi
        fourth += q * longi2 * longi2
        across_fourth += q * trans2 * trans2
        near_centroid += q * (d_lon * d_lon + d_lat * d_lat < geometry[pixel, 3] ** 2)
        in_ellipse += q * (longi2 * width2 + trans2 * length2 <= length2 * width2)
        fit_1 += density
        fit_l += density * longi
        fit_ll += density * longi2
        fit_t += density * trans
        fit_lt += density * longi * trans
    determinant = fit_1 * fit_ll - fit_l * fit_l
    tilt = (fit_1 * fit_lt - fit_l * fit_t) / determinant

    out[0], out[1], out[2] = size, lon, lat
    out[3], out[4] = np.hypot(lon, lat), np.degrees(np.arctan2(lat, lon))
    out[5], out[6], out[7] = length, width, np.degrees(psi)
    out[8], out[9] = third / (size * length2 * length), fourth / (size * length2 * length2)
    out[10] = np.sqrt(max(fourth / size - length2**2, 0.0) / size) / (2 * length)
    out[11] = np.sqrt(max(across_fourth / size - width2**2, 0.0) / size) / (2 * width) if width > 0 else np.nan
    out[12] = np.degrees(np.sqrt(fit_1 / determinant + tilt**2) * (1 + np.tan(width / length * np.pi / 2) ** 2))
    out[13] = np.sqrt(fit_ll / determinant * (1 + np.sin(tilt) ** 2))
    out[14], out[15], out[16] = near_centroid / size, in_ellipse / size if width > 0 else 0.0, brightest / size


@njit(cache=True, nogil=True, error_model="numpy")
def _leakage(pixels: IntArray, charge: FloatArray, geometry: FloatArray, out: FloatArray) -> None:
    size = charge.sum()
    for ring in range(2):
        n_outer = outer_charge = 0.0
        for entry, pixel in enumerate(pixels):
            n_outer += geometry[pixel, 4 + ring]
            outer_charge += geometry[pixel, 4 + ring] * charge[entry]
        out[ring], out[2 + ring] = n_outer / len(pixels), outer_charge / size


@njit(cache=True, nogil=True)
def _morphology(pixels: IntArray, neighbors: IntArray, unvisited: BoolArray, stack: IntArray, out: FloatArray) -> None:
    """Flood fill. `unvisited` is all False before and after, and has a spare last place for the neighbour -1."""
    out[0] = len(pixels)
    out[1:5] = 0
    for pixel in pixels:
        unvisited[pixel] = True
    for seed in pixels:
        if not unvisited[seed]:
            continue
        unvisited[seed], stack[0] = False, seed
        n_done, n_found = 0, 1
        while n_done < n_found:
            for slot in range(neighbors.shape[1]):
                other = neighbors[stack[n_done], slot]
                stack[n_found] = other
                n_found += unvisited[other]
                unvisited[other] = False
            n_done += 1
        out[1] += 1
        out[2 if n_found <= 2 else 3 if n_found <= 50 else 4] += 1


@njit(cache=True, nogil=True, error_model="numpy")
def _statistics(values: FloatArray, out: FloatArray) -> None:
    largest, smallest, mean = -np.inf, np.inf, 0.0
    for value in values:
        largest, smallest, mean = max(largest, value), min(smallest, value), mean + value
    mean /= len(values)
    second = third = fourth = 0.0
    for value in values:
        square = (value - mean) ** 2
        second, third, fourth = second + square, third + square * (value - mean), fourth + square * square
    variance = second / len(values)
    out[0], out[1], out[2], out[3] = largest, smallest, mean, np.sqrt(variance)
    out[4] = third / (second * np.sqrt(variance))
    out[5] = fourth / (second * variance) - 3


@njit(cache=True, nogil=True, error_model="numpy")
def _timing(
    along: FloatArray, peak_time_ns: FloatArray, times: FloatArray, scratch: FloatArray, row: FloatArray
) -> None:
    n_timed = 0
    for entry, time in enumerate(peak_time_ns):
        if np.isfinite(time):
            along[n_timed], times[n_timed] = along[entry], time
            n_timed += 1
    if n_timed == 0:
        return
    _statistics(times[:n_timed], row[_PEAK_TIME:])
    slope, intercept = trimmed_line_fit(along[:n_timed], times[:n_timed], scratch)
    squares = 0.0
    for entry in range(n_timed):
        squares += (times[entry] - slope * along[entry] - intercept) ** 2
    row[_TIMING], row[_TIMING + 1], row[_TIMING + 2] = slope, intercept, np.sqrt(squares / n_timed)
