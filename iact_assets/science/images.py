"""Cleaned images, stored sparsely, with their columns: the input of every model."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning import Selection
from iact_assets.science.threads import run_on_threads

ALL_PIXELS = -1
PIXEL_ARRAYS = {"pixel": "uint16", "charge_pe": "float32", "peak_time_ns": "float32", "in_mask": "bool"}


@dataclass(frozen=True)
class SparseImages:
    """Image i is entries offsets[i] to offsets[i + 1] of the other arrays, which may be memory-mapped.

    `in_mask` marks the pixels that survived cleaning; they come first in each image. The others are
    the halo around them. Charges are finite. Unknown peak times are NaN.
    """

    offsets: IntArray
    pixel: IntArray
    charge_pe: FloatArray
    peak_time_ns: FloatArray
    in_mask: BoolArray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: IntArray) -> "SparseImages":
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = offsets_of(lengths)
        entries = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return SparseImages(offsets, *(getattr(self, name)[entries] for name in PIXEL_ARRAYS))

    def dense_charge(self, n_pixels: int, cleaned: bool = True) -> FloatArray:
        """Shape (n_images, n_pixels), zero where no pixel is stored. `cleaned` leaves the halo out."""
        dense = np.zeros((len(self), n_pixels), np.float32)
        rows = np.repeat(np.arange(len(self)), np.diff(self.offsets))
        dense[rows, self.pixel] = self.charge_pe * self.in_mask if cleaned else self.charge_pe
        return dense

    @classmethod
    def concatenate(cls, parts: list["SparseImages"]) -> "SparseImages":
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return cls(offsets, *(np.concatenate([getattr(part, name) for part in parts]) for name in PIXEL_ARRAYS))


@dataclass(frozen=True)
class ImageSet:
    """Images in `camera`'s pixel order, with IDENTITY_COLUMNS, EVENT_COLUMNS and PARAMETER_COLUMNS.

    Rows from files that hold no images have no pixels.
    """

    camera: Camera
    images: SparseImages
    columns: Columns

    def __len__(self) -> int:
        return len(self.images)

    def take(self, rows: IntArray) -> "ImageSet":
        return ImageSet(self.camera, self.images.take(rows), take_rows(self.columns, rows))

    @classmethod
    def concatenate(cls, parts: list["ImageSet"]) -> "ImageSet":
        images = SparseImages.concatenate([part.images for part in parts])
        return cls(parts[0].camera, images, concatenate_rows([part.columns for part in parts]))


def offsets_of(lengths: IntArray) -> IntArray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def empty_images(n_images: int) -> SparseImages:
    return SparseImages(np.zeros(n_images + 1, np.int64), *(np.empty(0, dtype) for dtype in PIXEL_ARRAYS.values()))


def sparsify(
    charge_pe: FloatArray,
    peak_time_ns: FloatArray | None,
    selection: Selection,
    rows: IntArray,
    camera: Camera,
    halo_rings: int,
) -> SparseImages:
    """The selected pixels of the images `rows`, plus `halo_rings` rings around them, or ALL_PIXELS.

    Halo pixels that were not read out (zero or not finite) are left out.
    """
    n_chosen = np.empty(len(rows), np.int64)
    # The halo is listed in the spare places after each image's selected pixels.
    pixels, n_masked = selection.pixels, selection.n_pixels
    run_on_threads(_add_halo, len(rows), charge_pe, rows, camera.neighbors, halo_rings, pixels, n_masked, n_chosen)
    offsets = offsets_of(n_chosen)
    arrays = [np.empty(offsets[-1], dtype) for dtype in PIXEL_ARRAYS.values()]
    times = np.empty((0, 0), np.float32) if peak_time_ns is None else peak_time_ns
    run_on_threads(_gather_pixels, len(rows), charge_pe, times, rows, pixels, n_masked, offsets, *arrays)
    return SparseImages(offsets, *arrays)


@njit(cache=True, nogil=True)
def _add_halo(
    start: int,
    stop: int,
    charge_pe: FloatArray,
    rows: IntArray,
    neighbors: IntArray,
    halo_rings: int,
    pixels: IntArray,
    n_masked: IntArray,
    n_chosen: IntArray,
) -> None:
    n_camera = len(neighbors)
    # Unsigned indices spare numba its check for negative ones. The neighbour -1 lands on a spare last place.
    around = (neighbors % (n_camera + 1)).astype(np.uint16)
    is_unseen, queue = np.ones(n_camera + 1, np.uint8), np.empty(n_camera + 1, np.uint16)
    is_unseen[n_camera] = 0
    for image in range(start, stop):
        charge, listed = charge_pe[rows[image]], pixels[rows[image]]
        count = n_queued = np.uint64(n_masked[rows[image]])
        for entry in range(count):
            queue[entry], is_unseen[listed[entry]] = listed[entry], 0
        for pixel in range(n_camera if halo_rings == ALL_PIXELS else 0):
            queue[n_queued] = pixel
            n_queued += is_unseen[pixel]
        ring_start = np.uint64(0)
        for _ in range(halo_rings):
            ring_end = n_queued
            for entry in range(ring_start, ring_end):
                inner = queue[entry]
                for slot in range(around.shape[1]):
                    other = around[inner, slot]
                    queue[n_queued] = other
                    n_queued += is_unseen[other]
                    is_unseen[other] = 0
            ring_start = ring_end
        for entry in range(count, n_queued):
            listed[count], size = queue[entry], abs(charge[queue[entry]])
            count += np.uint64((size > 0) & (size < np.inf))
        n_chosen[image] = count
        is_unseen[:n_camera] = 1


@njit(cache=True, nogil=True)
def _gather_pixels(
    start: int,
    stop: int,
    dense_charge: FloatArray,
    dense_time: FloatArray,
    rows: IntArray,
    chosen: IntArray,
    n_masked: IntArray,
    offsets: IntArray,
    pixel: IntArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    in_mask: BoolArray,
) -> None:
    for image in range(start, stop):
        row, first = rows[image], offsets[image]
        for entry in range(offsets[image + 1] - first):
            source = chosen[row, entry]
            pixel[first + entry] = source
            charge_pe[first + entry] = dense_charge[row, source]
            peak_time_ns[first + entry] = dense_time[row, source] if len(dense_time) else np.nan
            in_mask[first + entry] = entry < n_masked[row]
