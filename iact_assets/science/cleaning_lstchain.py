"""lstchain's cleaning: thresholds that follow the noise, then a time step and a dynamic step."""

import numpy as np
from numba import njit

from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning import Selection, tailcuts
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.events import Pedestals
from iact_assets.science.threads import run_on_threads

_QUANTILE95_EDGES_PE = (5.85, 7.25, 8.75, 10.3, 11.67)
_PICTURE_LEVELS_PE = (8.0, 10.0, 12.0, 14.0, 16.0, 18.0)


def usual_quantile95_pe(quantile95_pe: float) -> float:
    """One value for all the pedestal charges that give the same levels."""
    return (1.0, *_QUANTILE95_EDGES_PE)[int(np.searchsorted(_QUANTILE95_EDGES_PE, quantile95_pe, "right"))]


def cleaning_levels(cleaning: Cleaning, pedestals: Pedestals | None) -> tuple[float, float]:
    """Picture and boundary threshold: the configured ones, or lstchain's for this noise where those are higher."""
    picture_pe = 0.0
    if cleaning.levels_from_noise and pedestals is not None:
        picture_pe = _PICTURE_LEVELS_PE[np.searchsorted(_QUANTILE95_EDGES_PE, pedestals.quantile95_pe, "right")]
    return max(cleaning.picture_threshold_pe, picture_pe), max(cleaning.boundary_threshold_pe, picture_pe / 2)


def lstchain_cleaning(
    charge_pe: FloatArray,
    peak_time_ns: FloatArray | None,
    camera: Camera,
    cleaning: Cleaning,
    pedestals: Pedestals | None,
) -> Selection:
    """Each step is left out where what it needs (pedestals, peak times) is missing, or its setting is 0."""
    level_pe, boundary_pe = cleaning_levels(cleaning, pedestals)
    picture_pe: float | FloatArray = level_pe
    if pedestals is not None and cleaning.pedestal_sigmas:
        picture_pe = np.fmax(level_pe, pedestals.mean_pe + cleaning.pedestal_sigmas * pedestals.std_pe)
    found = tailcuts(charge_pe, camera, picture_pe, boundary_pe, cleaning.min_picture_neighbors)
    if peak_time_ns is not None and cleaning.time_limit_ns:
        run_on_threads(
            _drop_out_of_time,
            len(charge_pe),
            peak_time_ns,
            camera.neighbors,
            cleaning.time_limit_ns,
            found.pixels,
            found.n_pixels,
        )
    if cleaning.dynamic_fraction:
        run_on_threads(
            _drop_faint,
            len(charge_pe),
            charge_pe,
            cleaning.dynamic_threshold_pe,
            cleaning.dynamic_fraction,
            found.pixels,
            found.n_pixels,
        )
    return found


@njit(cache=True, nogil=True)
def _drop_out_of_time(
    start: int,
    stop: int,
    peak_time_ns: FloatArray,
    neighbors: IntArray,
    limit_ns: float,
    pixels: IntArray,
    n_pixels: IntArray,
) -> None:
    """Keeps the pixels that have a selected neighbour within the limit."""
    selected_in = np.full(len(neighbors) + 1, -1)
    for image in range(start, stop):
        for entry in range(n_pixels[image]):
            selected_in[pixels[image, entry]] = image
        count = 0
        for entry in range(n_pixels[image]):
            pixel, is_in_time = pixels[image, entry], False
            for slot in range(neighbors.shape[1]):
                other = neighbors[pixel, slot]
                gap_ns = abs(peak_time_ns[image, other] - peak_time_ns[image, pixel])
                is_in_time |= (selected_in[other] == image) & (gap_ns < limit_ns)
            pixels[image, count] = pixel
            count += is_in_time
        n_pixels[image] = count


@njit(cache=True, nogil=True)
def _drop_faint(
    start: int,
    stop: int,
    charge_pe: FloatArray,
    threshold_pe: float,
    fraction: float,
    pixels: IntArray,
    n_pixels: IntArray,
) -> None:
    """Where the camera's three brightest pixels average `threshold_pe` or more, drops those under a share of that."""
    for image in range(start, stop):
        first = second = third = -np.inf
        for pixel in range(charge_pe.shape[1] if n_pixels[image] else 0):
            charge = charge_pe[image, pixel]
            if charge > third:
                first, second, third = max(first, charge), max(second, min(first, charge)), min(second, charge)
        mean_pe = (first + second + third) / 3
        if threshold_pe <= mean_pe < np.inf:
            count = 0
            for entry in range(n_pixels[image]):
                kept = pixels[image, entry]
                pixels[image, count] = kept
                count += charge_pe[image, kept] >= fraction * mean_pe
            n_pixels[image] = count
