"""Image cleaning: which pixels belong to the shower."""

import numpy as np
from numba import njit, prange

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning


def tailcut_mask(charge_pe: FloatArray, camera: Camera, cleaning: Cleaning) -> BoolArray:
    """Picture pixels that have a boundary neighbour, and those neighbours; shape (n_images, n_pixels).

    With no picture neighbours required this is the TAIGA rule. NaN charges never pass.
    """
    mask = np.zeros(charge_pe.shape, np.bool_)
    picture, boundary = np.float32(cleaning.picture_threshold_pe), np.float32(cleaning.boundary_threshold_pe)
    _tailcuts(charge_pe, camera.neighbors, picture, boundary, cleaning.min_picture_neighbors, mask)
    return mask


@njit(cache=True, parallel=True, nogil=True)
def _tailcuts(
    charge_pe: FloatArray,
    neighbors: IntArray,
    picture_pe: np.float32,
    boundary_pe: np.float32,
    min_neighbors: int,
    mask: BoolArray,
) -> None:
    for image in prange(len(charge_pe)):
        charge, kept = charge_pe[image], mask[image]
        for pixel in range(len(charge)):
            if not charge[pixel] >= picture_pe:
                continue
            n_picture = 0
            for other in neighbors[pixel]:
                n_picture += other >= 0 and charge[other] >= picture_pe
            if n_picture < min_neighbors:
                continue
            for other in neighbors[pixel]:
                if other >= 0 and charge[other] >= boundary_pe:
                    kept[other] = kept[pixel] = True
