"""Fills in the pixels that gave no signal, from their neighbours."""

from dataclasses import replace

import numpy as np
from numba import njit

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.events import EventBatch


def interpolate_dead_pixels(batch: EventBatch, dead: BoolArray) -> tuple[EventBatch, IntArray]:
    """A copy of the batch, and for each image the number of its pixels that are `dead`, NaN or -inf.

    Those take the mean charge and peak time of their working neighbours, as in ctapipe; with none, 0 p.e. and no time.
    """
    charge_pe = np.array(batch.charge_pe, np.float32, order="C")
    times = np.array(np.empty((0, 0)) if batch.peak_time_ns is None else batch.peak_time_ns, np.float32, order="C")
    n_filled = np.empty(len(charge_pe), np.int64)
    _interpolate(charge_pe, times, dead, batch.camera.neighbors, n_filled)
    return replace(batch, charge_pe=charge_pe, peak_time_ns=None if batch.peak_time_ns is None else times), n_filled


@njit(cache=True, nogil=True, error_model="numpy")
def _interpolate(
    charge_pe: FloatArray, peak_time_ns: FloatArray, dead: BoolArray, neighbors: IntArray, n_filled: IntArray
) -> None:
    # The spare last place is where the neighbour -1 of a border pixel lands.
    is_bad = np.ones(len(dead) + 1, np.bool_)
    for image in range(len(charge_pe)):
        charge = charge_pe[image]
        for pixel in range(len(dead)):
            is_bad[pixel] = dead[pixel] | (not charge[pixel] > np.float32(-np.inf))
        n_filled[image] = 0
        for pixel in range(len(dead)):
            if not is_bad[pixel]:
                continue
            n_working = total_pe = total_ns = 0.0
            for other in neighbors[pixel]:
                if not is_bad[other]:
                    n_working += 1
                    total_pe += charge[other]
                    total_ns += peak_time_ns[image, other] if len(peak_time_ns) else 0.0
            charge[pixel] = total_pe / max(n_working, 1)
            if len(peak_time_ns):
                peak_time_ns[image, pixel] = total_ns / n_working
            n_filled[image] += 1
