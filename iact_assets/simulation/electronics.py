"""From photoelectrons to calibrated charges and peak times, and the trigger."""

import math

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.instrument import Electronics

SQUARED_EXCESS_NOISE = 1.222
READOUT_NS = 38.0
_TRIGGER_AT_NS = 16.0
_TRIGGER_JITTER_NS = 1.0
_NOISE_SKEW = 0.1  # sky photons come one by one, and some bring afterpulses
_PHOTON_JITTER_NS = 0.7
_CLOCK_JITTER_NS = 0.15


@njit(cache=True, fastmath=True, inline="always")
def _charge(signal_pe: float, electronics: Electronics, rng: Generator) -> float:
    gauss = rng.standard_normal()
    noise = electronics.noise_pe * (gauss + _NOISE_SKEW * (gauss * gauss - 1))
    bias = electronics.noise_pe * electronics.peak_search_bias
    if signal_pe == 0:
        return noise + bias
    gain_error = math.sqrt((SQUARED_EXCESS_NOISE - 1) * signal_pe) * rng.standard_normal()
    # A clear pulse fixes where the peak is found, and with that the bias goes.
    return signal_pe + gain_error + noise + bias / (1 + signal_pe / (2 * electronics.noise_pe)) ** 2


@njit(cache=True, fastmath=True)
def _trigger_ns(pixels: FloatArray) -> float:
    brightest = np.argmax(pixels[:-1, 0])
    return pixels[brightest, 1] / max(pixels[brightest, 0], 1.0)


@njit(cache=True, fastmath=True)
def _gate(pixels: FloatArray, gate_ns: float) -> None:
    """Dims the ends of a distant shower's image, whose light arrives over tens of nanoseconds."""
    sampled_ns = _trigger_ns(pixels)
    for pixel in range(len(pixels)):
        if pixels[pixel, 0] > 0:
            kept = math.exp(-0.5 * min(((pixels[pixel, 1] / pixels[pixel, 0] - sampled_ns) / gate_ns) ** 2, 50.0))
            pixels[pixel, 0] *= kept
            pixels[pixel, 1] *= kept


@njit(cache=True, fastmath=True)
def trigger(pixels: FloatArray, electronics: Electronics, charge_pe: FloatArray, rng: Generator) -> bool:
    """Fills `charge_pe` for the pixels that saw the shower, and says whether they fire the camera."""
    if electronics.gate_ns:
        _gate(pixels, electronics.gate_ns)
    signal_pe = 0.0
    for pixel in range(len(charge_pe)):
        is_lit = pixels[pixel, 0] > 0 and electronics.alive[pixel]
        charge_pe[pixel] = _charge(pixels[pixel, 0], electronics, rng) if is_lit else 0.0
        signal_pe += pixels[pixel, 0]
    if signal_pe < electronics.min_signal_pe:
        return False
    for pixel in range(len(charge_pe)):
        if charge_pe[pixel] >= electronics.trigger_pe:
            n_above = 1
            for other in electronics.neighbors[pixel]:
                n_above += other >= 0 and charge_pe[other] >= electronics.trigger_pe
            if n_above >= electronics.trigger_pixels:
                return True
    return False


@njit(cache=True, fastmath=True)
def read_out(
    pixels: FloatArray, electronics: Electronics, charge_pe: FloatArray, peak_time_ns: FloatArray, rng: Generator
) -> None:
    """Completes the image after `trigger`: noise in the dark pixels, and times. Dead pixels read zero."""
    for pixel in range(len(charge_pe)):
        if pixels[pixel, 0] == 0:
            charge_pe[pixel] = _charge(0.0, electronics, rng) * electronics.alive[pixel]
    if not electronics.records_time:
        return

    start_ns = _trigger_ns(pixels) - _TRIGGER_AT_NS - _TRIGGER_JITTER_NS * rng.standard_normal()
    for pixel in range(len(charge_pe)):
        signal_pe = pixels[pixel, 0]
        # A weak pulse loses the peak search to a fluctuation of the sky, anywhere in the window.
        if signal_pe > 0 and signal_pe > electronics.noise_pe * (1.0 + 0.5 * rng.standard_normal()):
            variance = _PHOTON_JITTER_NS**2 * (1 / signal_pe + (electronics.noise_pe / signal_pe) ** 2)
            variance += _CLOCK_JITTER_NS**2
            time_ns = pixels[pixel, 1] / signal_pe - start_ns + math.sqrt(variance) * rng.standard_normal()
        else:
            time_ns = READOUT_NS * rng.random()
        peak_time_ns[pixel] = min(max(time_ns, 0.0), READOUT_NS) * electronics.alive[pixel]
