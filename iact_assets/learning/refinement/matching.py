"""Makes uncleaned simulated images look as if they had been taken under an observed run's conditions."""

import math
from dataclasses import replace

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from iact_assets.learning.refinement.conditions import Conditions
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch, Pedestals

MAX_MOVED_SHARE = 0.6
USUAL_TIME_LOSS = 0.4
"""For where it is not fitted. Matched LST gammas then pass the cuts as often as our simulator's under moonlight."""
_SQUARED_EXCESS_NOISE = 1.2  # typical of photomultipliers
_LIT_SIGMAS = 2.0
"""Charge this far above the dark level is taken for shower light. It is also where a pulse wins the peak search."""
_MOST_NOISE_FACTOR, _LEAST_LIGHT = 2.1, 0.6
_MOST_SKEWNESS = 2.0
_NOISE_STRETCHES = 2**16


def blur_for(camera: Camera, moved_share: float) -> float:
    """In degrees. Moving a share of the light by one pitch adds share * pitch^2 / 2 to the variance along any axis."""
    return float(np.median(camera.pixel_width_deg)) * math.sqrt(moved_share / 2)


def matched_batch(batch: EventBatch, own: Conditions, wanted: Conditions, rng: Generator) -> EventBatch:
    """A copy with less light, more blur, more noise and dead pixels. Noise that the batch has cannot be taken out."""
    assert batch.charge_pe is not None
    camera, throughput = batch.camera, wanted.throughput
    original_pe = np.ascontiguousarray(batch.charge_pe, np.float32)
    times = np.array(np.empty((0, 0)) if batch.peak_time_ns is None else batch.peak_time_ns, np.float32, order="C")
    dead = rng.permutation(camera.n_pixels) < round(max(wanted.dead_share - own.dead_share, 0) * camera.n_pixels)

    # Every image takes another stretch of one row of noise, which is several times faster than drawing it all.
    added_pe = math.sqrt(max(wanted.dark_std_pe**2 - (throughput * own.dark_std_pe) ** 2, 0))
    bias_pe = wanted.dark_mean_pe - throughput * own.dark_mean_pe
    third_moment = (
        wanted.dark_skewness * wanted.dark_std_pe**3 - own.dark_skewness * (throughput * own.dark_std_pe) ** 3
    )
    unit_noise = _skewed_noise(third_moment / max(added_pe, 1e-3) ** 3, _NOISE_STRETCHES + camera.n_pixels, rng)
    noise_pe = (bias_pe + added_pe * unit_noise).astype(np.float32)
    charge_pe = sliding_window_view(noise_pe, camera.n_pixels)[rng.integers(_NOISE_STRETCHES, size=len(batch))]

    moved_share = min((wanted.blur_deg / blur_for(camera, 1.0)) ** 2, MAX_MOVED_SHARE)
    levels = (own.dark_mean_pe, own.dark_std_pe, bias_pe, wanted.dark_std_pe)
    _add_light(original_pe, charge_pe, times, camera.neighbors, levels, throughput, moved_share, wanted.time_loss, rng)
    charge_pe[:, dead] = 0
    pedestals = None
    if wanted.pedestal_quantile95_pe is not None:
        mean_pe, std_pe = (np.full(camera.n_pixels, level) for level in (wanted.dark_mean_pe, wanted.dark_std_pe))
        pedestals = Pedestals(mean_pe, std_pe, wanted.pedestal_quantile95_pe, dead)
    return replace(batch, charge_pe=charge_pe, peak_time_ns=times if times.size else None, pedestals=pedestals)


def under_random_sky(batch: EventBatch, own: Conditions, rng: Generator) -> EventBatch:
    """Energies become those that would give the same light under a clear sky, since no image tells the transparency."""
    noise, light = rng.uniform(1, _MOST_NOISE_FACTOR), rng.uniform(_LEAST_LIGHT, 1)
    wanted = replace(own, dark_mean_pe=noise * own.dark_mean_pe, dark_std_pe=noise * own.dark_std_pe, throughput=light)
    wanted = replace(wanted, time_loss=rng.uniform(0, 2 * USUAL_TIME_LOSS))
    columns = batch.columns | {"true_energy": batch.event_columns()["true_energy"] * light}
    return replace(matched_batch(batch, own, wanted, rng), columns=columns)


def _skewed_noise(skewness: float, n_values: int, rng: Generator) -> FloatArray:
    """Of mean 0 and variance 1: a gamma distribution, like the sum of a few photoelectrons."""
    shape = 4 / np.clip(skewness, 0.02, _MOST_SKEWNESS) ** 2
    return (rng.standard_gamma(shape, n_values) - shape) / math.sqrt(shape)


@njit(cache=True, nogil=True, error_model="numpy")
def _add_light(
    original_pe: FloatArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    neighbors: IntArray,
    levels: tuple[float, float, float, float],
    throughput: float,
    moved_share: float,
    time_loss: float,
    rng: Generator,
) -> None:
    """Adds the original images, dimmed and blurred photoelectron by photoelectron, to the noise in `charge_pe`."""
    own_mean_pe, own_std_pe, bias_pe, std_pe = levels
    n_pixels, n_sides = neighbors.shape
    lit_pe, scale = np.float32(own_mean_pe + _LIT_SIGMAS * own_std_pe), np.float32(throughput)
    thinning = _SQUARED_EXCESS_NOISE * max(throughput * (1 - throughput), 0.0)
    # The spare last place is where the neighbour -1 of a border pixel lands.
    light_pe, gained_pe, gained_ns = np.zeros((3, n_pixels + 1))
    no_times = np.zeros(n_pixels, np.float32)
    for image in range(len(charge_pe)):
        original, charge = original_pe[image], charge_pe[image]
        times = peak_time_ns[image] if len(peak_time_ns) else no_times
        for pixel in range(n_pixels):
            charge[pixel] += scale * original[pixel]
            light_pe[pixel] = gained_pe[pixel] = gained_ns[pixel] = 0
        for pixel in range(n_pixels):
            if not lit_pe < original[pixel] < np.inf:
                continue
            # Smooth from none of the charge in a dark pixel to all of it in a bright one.
            light = original[pixel] * (original[pixel] - lit_pe) / (original[pixel] - lit_pe + own_std_pe)
            light_pe[pixel] += light
            charge[pixel] += math.sqrt(thinning * light) * rng.standard_normal()
            for other in neighbors[pixel]:
                light_pe[other] += light / n_sides
                if moved_share > 0:
                    expected = throughput * light * moved_share / n_sides
                    moved = _SQUARED_EXCESS_NOISE * rng.poisson(expected / _SQUARED_EXCESS_NOISE)
                    gained_pe[other] += moved
                    gained_ns[other] += moved * times[pixel]
                    charge[pixel] -= moved
        for pixel in range(n_pixels):
            if light_pe[pixel] == 0:
                continue
            # A dark pixel's mean comes from the search for a peak, and fades once there is a pulse to find.
            charge[pixel] += gained_pe[pixel] - bias_pe * light_pe[pixel] / (light_pe[pixel] + std_pe)
            if len(peak_time_ns):
                pulse_pe = max(original[pixel] - own_mean_pe, 0) + gained_pe[pixel] / throughput
                before = _wins_search(pulse_pe / own_std_pe)
                if gained_pe[pixel] > 0 and rng.random() < before * gained_pe[pixel] / (gained_pe[pixel] + own_std_pe):
                    times[pixel] = gained_ns[pixel] / gained_pe[pixel]
                if rng.random() * before < time_loss * (before - _wins_search(throughput * pulse_pe / std_pe)):
                    times[pixel] = times[int(rng.random() * n_pixels)]  # nearly all of them are noise


@njit(cache=True, inline="always")
def _wins_search(signal_to_noise: float) -> float:
    """Roughly the chance that a pulse, and not a fluctuation of the sky, gives the peak time."""
    return math.erfc(_LIT_SIGMAS - signal_to_noise) / 2
