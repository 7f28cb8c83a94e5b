"""Image cleaning: which pixels belong to the shower."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.threads import run_on_threads


@dataclass(frozen=True)
class Selection:
    """The pixels that survive: those of image i are pixels[i, :n_pixels[i]], in no particular order.

    `n_missing` counts each image's charges that are NaN or -inf.
    """

    pixels: IntArray
    n_pixels: IntArray
    n_missing: IntArray

    @classmethod
    def allocate(cls, shape: tuple[int, ...]) -> "Selection":
        return cls(np.empty(shape, np.uint16), np.empty(shape[0], np.int64), np.empty(shape[0], np.int64))

    def mask(self) -> BoolArray:
        """Shape (n_images, n_pixels)."""
        mask = np.zeros(self.pixels.shape, np.bool_)
        image, place = np.nonzero(np.arange(self.pixels.shape[1]) < self.n_pixels[:, None])
        mask[image, self.pixels[image, place]] = True
        return mask


def tailcuts(
    charge_pe: FloatArray, camera: Camera, picture_pe: float | FloatArray, boundary_pe: float, min_neighbors: int
) -> Selection:
    """Picture pixels that have a boundary neighbour, and those neighbours. `picture_pe` may be one for each pixel.

    With no picture neighbours required this is the TAIGA rule. NaN charges never pass.
    """
    charge_pe = _checked(charge_pe, camera)
    found = Selection.allocate(charge_pe.shape)
    picture = np.full(camera.n_pixels, picture_pe, np.float32)
    run_on_threads(
        _tailcuts, len(charge_pe),
        charge_pe, camera.neighbors, camera.neighbor_of, picture, np.float32(boundary_pe), min_neighbors,
        found.pixels, found.n_pixels, found.n_missing,
    )  # fmt: skip
    return found


def lit_pixels(charge_pe: FloatArray, camera: Camera) -> Selection:
    """Every pixel with positive charge, for images that come cleaned."""
    charge_pe = _checked(charge_pe, camera)
    found = Selection.allocate(charge_pe.shape)
    smallest = np.full(camera.n_pixels, np.finfo(np.float32).tiny, np.float32)
    _all_above(charge_pe, smallest, found.pixels, found.n_pixels, found.n_missing)
    return found


def _checked(charge_pe: FloatArray, camera: Camera) -> FloatArray:
    if charge_pe.shape[1:] != (camera.n_pixels,):
        raise ValueError(f"the images have the shape {charge_pe.shape}, but {camera.name} has {camera.n_pixels} pixels")
    return np.ascontiguousarray(charge_pe, np.float32)


@njit(cache=True, nogil=True)
def _tailcuts(
    start: int,
    stop: int,
    charge_pe: FloatArray,
    neighbors: IntArray,
    neighbor_of: IntArray,
    picture_pe: FloatArray,
    boundary_pe: np.float32,
    min_neighbors: int,
    pixels: IntArray,
    n_pixels: IntArray,
    n_missing: IntArray,
) -> None:
    n_camera = charge_pe.shape[1]
    flags, bright = np.zeros(n_camera + 8, np.uint8), np.empty(n_camera + 8, np.uint16)
    # The spare last place is where the neighbour -1 of a border pixel lands.
    is_kept, kept = np.zeros(n_camera + 1, np.bool_), np.empty(n_camera + 1, np.uint16)
    for image in range(start, stop):
        charge = charge_pe[image]
        n_bright, n_missing[image] = _scan(charge, picture_pe, flags, bright)
        count = 0
        for entry in range(n_bright):
            pixel = bright[entry]
            n_picture, has_boundary = 0, False
            for slot in range(neighbors.shape[1]):
                other = neighbors[pixel, slot]
                n_picture += flags[other]
                has_boundary |= (other >= 0) & (charge[other] >= boundary_pe)
            if n_picture < min_neighbors:
                continue
            if has_boundary and not is_kept[pixel]:
                is_kept[pixel], kept[count] = True, pixel
                count += 1
            for slot in range(neighbor_of.shape[1]):
                other = neighbor_of[pixel, slot]
                is_new = (other >= 0) & (charge[other] >= boundary_pe) & ~is_kept[other]
                is_kept[other] |= is_new
                kept[count] = other
                count += is_new
        n_pixels[image] = count
        for entry in range(count):
            pixels[image, entry], is_kept[kept[entry]] = kept[entry], False


@njit(cache=True, nogil=True)
def _all_above(
    charge_pe: FloatArray, level_pe: FloatArray, pixels: IntArray, n_pixels: IntArray, n_missing: IntArray
) -> None:
    flags, found = np.zeros(len(level_pe) + 8, np.uint8), np.empty(len(level_pe) + 8, np.uint16)
    for image in range(len(charge_pe)):
        n_pixels[image], n_missing[image] = _scan(charge_pe[image], level_pe, flags, found)
        for entry in range(n_pixels[image]):
            pixels[image, entry] = found[entry]


@njit(cache=True, nogil=True)
def _scan(charge: FloatArray, level_pe: FloatArray, flags: IntArray, found: IntArray) -> tuple[int, int]:
    """Flags and lists the pixels at or above their level. Returns their number, and that of missing charges.

    The comparison vectorises, and since most pixels are dark the flags are then skipped eight at a time.
    """
    lowest, is_complete = np.float32(-np.inf), True
    for pixel in range(len(charge)):
        flags[pixel] = charge[pixel] >= level_pe[pixel]
        is_complete &= charge[pixel] > lowest
    words, count = flags[: len(flags) // 8 * 8].view(np.uint64), 0
    for word in range(len(words)):
        if words[word]:
            for pixel in range(8 * word, 8 * word + 8):
                found[count] = pixel
                count += flags[pixel]
    n_missing = 0
    for pixel in range(0 if is_complete else len(charge)):
        n_missing += not charge[pixel] > lowest
    return count, n_missing
