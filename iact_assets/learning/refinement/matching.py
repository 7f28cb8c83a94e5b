"""Makes uncleaned simulated images look as if they had been taken under an observed run's conditions."""

import math
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.learning.refinement.conditions import Conditions
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch, Pedestals

_SQUARED_EXCESS_NOISE = 1.2  # typical of photomultipliers
_LIT_SIGMAS = 2.0
"""Charge this far above the dark level is taken for shower light. It is also where a pulse wins the peak search."""
MAX_MOVED_SHARE = 0.6


def blur_for(camera: Camera, moved_share: float) -> float:
    """In degrees. Moving a share of the light by one pitch adds share * pitch^2 / 2 to the variance along any axis."""
    return float(np.median(camera.pixel_width_deg)) * math.sqrt(moved_share / 2)


def matched_batch(batch: EventBatch, own: Conditions, wanted: Conditions, rng: Generator) -> EventBatch:
    """A copy with less light, more blur, more noise and dead pixels. Noise that the batch has cannot be taken out."""
    camera = batch.camera
    charge_pe = np.nan_to_num(np.array(batch.charge_pe, np.float32, order="C"), copy=False)
    times = np.array(np.empty((0, 0)) if batch.peak_time_ns is None else batch.peak_time_ns, np.float32, order="C")
    moved_share = min((wanted.blur_deg / blur_for(camera, 1.0)) ** 2, MAX_MOVED_SHARE)
    levels = (own.dark_mean_pe, own.dark_std_pe, wanted.dark_mean_pe, wanted.dark_std_pe)
    noise_rng, light_rng, dead_rng = rng.spawn(3)
    _degrade(charge_pe, times, camera.neighbors, *levels, wanted.throughput, moved_share, noise_rng, light_rng)

    dead = dead_rng.permutation(camera.n_pixels) < round(max(wanted.dead_share - own.dead_share, 0) * camera.n_pixels)
    charge_pe[:, dead] = 0
    pedestals = None
    if wanted.pedestal_quantile95_pe is not None:
        mean_pe, std_pe = (np.full(camera.n_pixels, level) for level in levels[2:])
        pedestals = Pedestals(mean_pe, std_pe, wanted.pedestal_quantile95_pe, dead)
    return replace(batch, charge_pe=charge_pe, peak_time_ns=times if times.size else None, pedestals=pedestals)


@njit(cache=True, nogil=True, error_model="numpy")
def _degrade(
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    neighbors: IntArray,
    own_mean_pe: float,
    own_std_pe: float,
    mean_pe: float,
    std_pe: float,
    throughput: float,
    moved_share: float,
    noise_rng: Generator,
    light_rng: Generator,
) -> None:
    n_pixels = len(neighbors)
    added_variance = max(std_pe**2 - (throughput * own_std_pe) ** 2, 0.0)
    lit_pe = own_mean_pe + _LIT_SIGMAS * own_std_pe
    thinning = _SQUARED_EXCESS_NOISE * max(throughput * (1 - throughput), 0.0)
    light_pe, gained_pe, gained_ns = np.empty(n_pixels), np.empty(n_pixels + 1), np.empty(n_pixels + 1)
    for image in range(len(charge_pe)):
        charge = charge_pe[image]
        times = peak_time_ns[image] if len(peak_time_ns) else np.zeros(n_pixels, np.float32)
        gained_pe[:] = 0
        gained_ns[:] = 0
        for pixel in range(n_pixels):
            # Smooth from 0 in a dark pixel to the whole charge in a bright one.
            excess = max(charge[pixel] - lit_pe, 0.0)
            light_pe[pixel] = charge[pixel] * excess / (excess + own_std_pe)
            if moved_share > 0 and excess > 0:
                expected = throughput * light_pe[pixel] * moved_share / neighbors.shape[1]
                for other in neighbors[pixel]:
                    moved = _SQUARED_EXCESS_NOISE * light_rng.poisson(expected / _SQUARED_EXCESS_NOISE)
                    gained_pe[other] += moved  # -1, beyond the border, lands in the spare last place
                    gained_ns[other] += moved * times[pixel]
                    charge[pixel] -= moved / throughput
        for pixel in range(n_pixels):
            light = light_pe[pixel]
            kept = throughput * charge[pixel] + gained_pe[pixel]
            # A dark pixel's mean comes from the search for a peak, and fades once there is a pulse to find.
            bias = (mean_pe - throughput * own_mean_pe) / (1 + (light + gained_pe[pixel]) / (2 * std_pe))
            noise = math.sqrt(added_variance + thinning * light) * noise_rng.standard_normal()
            if len(peak_time_ns):
                before = charge[pixel] / own_std_pe
                if gained_pe[pixel] > max(light, _LIT_SIGMAS * std_pe):
                    times[pixel] = gained_ns[pixel] / gained_pe[pixel]
                elif before > 1 and light_rng.random() * _wins_search(before) > _wins_search(kept / std_pe):
                    times[pixel] = times[int(light_rng.random() * n_pixels)]  # nearly all of them are noise
            charge[pixel] = kept + bias + noise


@njit(cache=True, inline="always")
def _wins_search(signal_to_noise: float) -> float:
    """Roughly the chance that a pulse, and not a fluctuation of the sky, gives the peak time."""
    return 1 / (1 + math.exp(2 * (_LIT_SIGMAS - max(signal_to_noise, 0.0))))
