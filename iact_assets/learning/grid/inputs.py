"""From sparse images to batches on a square grid, turned by any of the camera's symmetries."""

from functools import lru_cache

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from iact_assets.learning.loop.batches import Batch, kernel_arrays
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.grids import Layout, square_grid, symmetries
from iact_assets.science.images import ImageSet, offsets_of

_CHARGE_KNEE_PE = 4.0
_TIME_SCALE_NS = 10.0


class GridInputs(nn.Module):
    """Channels are charge, or charge, peak time and the camera's mask.

    Charge is linear up to a few p.e. and then grows as the square root, so that bright pixels do not swamp
    a network. Times count from the cleaned image's mean, since files differ in where their clock starts.
    """

    cells: Tensor
    blank: Tensor

    def __init__(self, camera: Camera, layout: Layout, with_time_and_mask: bool, charge_gain: float) -> None:
        super().__init__()
        self.camera, self.n_values = camera, 2 if with_time_and_mask else 1
        self.charge_gain = charge_gain
        grid = square_grid(camera, layout)
        moved = np.array([symmetry.destination for symmetry in symmetries(camera)])
        self.register_buffer("cells", torch.from_numpy(np.where(moved >= 0, grid.cell[moved], -1)), persistent=False)
        blank = torch.zeros(*grid.shape, 3 if with_time_and_mask else 1)
        blank[..., 2:] = torch.from_numpy(grid.occupied)[..., None]
        self.register_buffer("blank", blank, persistent=False)

    def encode(self, images: ImageSet, rows: IntArray, with_halo: bool, with_times: bool) -> Batch:
        """`image_values` is the image's size in p.e."""
        arrays = kernel_arrays(images.images)
        most = offsets_of(arrays[0][rows + 1] - arrays[0][rows])
        values, pixels = np.empty((most[-1], self.n_values), np.float32), np.empty((most[-1], 1), np.int32)
        order = _pixel_order(images.camera, self.camera)
        offsets = _normalise(*arrays, rows, order, with_halo, with_times, self.charge_gain, values, pixels)
        size_pe = np.asarray(images.columns["hillas_intensity"][rows], np.float32)[:, None]
        return Batch.from_arrays(offsets, values[: offsets[-1]], pixels[: offsets[-1]], size_pe)

    def forward(self, batch: Batch, symmetry: Tensor | None) -> Tensor:
        """Shape (n_images, channels, rows, columns), with the channels last in memory."""
        if symmetry is None:
            symmetry = self.cells.new_zeros(batch.n_images)
        grids = self.blank.repeat(batch.n_images, 1, 1, 1)
        flat = grids.flatten(1, 2)
        (self.scatter_on_cpu if grids.device.type == "cpu" else self.scatter_anywhere)(batch, symmetry, flat)
        return grids.permute(0, 3, 1, 2)

    def scatter_on_cpu(self, batch: Batch, symmetry: Tensor, flat: Tensor) -> None:
        tensors = (batch.offsets, batch.pixel_links, batch.pixel_values, self.cells, symmetry, flat)
        _scatter(*(tensor.numpy() for tensor in tensors))

    def scatter_anywhere(self, batch: Batch, symmetry: Tensor, flat: Tensor) -> None:
        cell = self.cells[symmetry[batch.image_of_pixel], batch.pixel_links[:, 0]]
        places = batch.image_of_pixel * flat.shape[1] + cell.clamp(min=0)
        flat.flatten(0, 1)[:, : self.n_values].index_add_(0, places, batch.pixel_values * (cell >= 0)[:, None])


@lru_cache(maxsize=32)
def _pixel_order(given: Camera, known: Camera) -> IntArray:
    return np.asarray(given.pixel_order_in(known), np.int32)


@njit(cache=True, nogil=True, error_model="numpy")
def _normalise(
    stored_offsets: IntArray,
    pixel: IntArray,
    charge_pe: FloatArray,
    peak_time_ns: FloatArray,
    in_mask: BoolArray,
    rows: IntArray,
    order: IntArray,
    with_halo: bool,
    with_times: bool,
    charge_gain: float,
    values: FloatArray,
    pixels: IntArray,
) -> IntArray:
    offsets = np.zeros(len(rows) + 1, np.int64)
    one, knee = np.float32(1), np.float32(1 / _CHARGE_KNEE_PE)
    for image, row in enumerate(rows):
        start, stop = stored_offsets[row], stored_offsets[row + 1]
        mask_end, time_sum, charge_sum = start, 0.0, 0.0
        while mask_end < stop and in_mask[mask_end]:
            if np.isfinite(peak_time_ns[mask_end]):
                time_sum += charge_pe[mask_end] * peak_time_ns[mask_end]
                charge_sum += charge_pe[mask_end]
            mask_end += 1
        stop = stop if with_halo else mask_end
        offsets[image + 1] = offsets[image] + stop - start
        mean_time = np.float32(time_sum / charge_sum if with_times else np.nan)
        charges, times, sources = charge_pe[start:stop], peak_time_ns[start:stop], pixel[start:stop]
        out, out_pixels = values[offsets[image] :], pixels[offsets[image] :]
        for entry in range(len(charges)):
            charge = charges[entry] * knee
            out[entry, 0] = np.float32(charge_gain) * charge / np.sqrt(one + abs(charge))
            out_pixels[entry, 0] = order[sources[entry]]
        if values.shape[1] > 1:
            for entry in range(len(charges)):
                delay = (times[entry] - mean_time) * np.float32(1 / _TIME_SCALE_NS)
                out[entry, 1] = delay if abs(delay) < 100 else 0
    return offsets


@njit(cache=True, nogil=True)
def _scatter(
    offsets: IntArray, pixels: IntArray, values: FloatArray, cells: IntArray, symmetry: IntArray, grids: FloatArray
) -> None:
    for image in range(len(grids)):
        cell_of, grid = cells[symmetry[image]], grids[image]
        for entry in range(offsets[image], offsets[image + 1]):
            cell = cell_of[pixels[entry, 0]]
            if cell >= 0:
                grid[cell, 0] = values[entry, 0]
                if values.shape[1] > 1:
                    grid[cell, 1] = values[entry, 1]
