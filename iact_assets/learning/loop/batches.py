"""A batch of images of different sizes, as tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.images import PIXEL_ARRAYS, SparseImages


class Batch(NamedTuple):
    """Image i owns the rows offsets[i] to offsets[i + 1] of the first three tensors; the others have one row each.

    What `pixel_values`, `pixel_links` and `image_values` hold is up to the network that encoded them.
    Rows of zeros may follow the last pixel, and no network is affected by them.
    """

    image_of_pixel: Tensor
    pixel_values: Tensor
    pixel_links: Tensor
    offsets: Tensor
    image_values: Tensor
    targets: Tensor

    @property
    def n_images(self) -> int:
        return len(self.image_values)

    @classmethod
    def from_arrays(
        cls, offsets: IntArray, pixel_values: np.ndarray, pixel_links: IntArray, image_values: np.ndarray
    ) -> "Batch":
        """With no targets yet."""
        n_images = len(image_values)
        image_of_pixel = np.repeat(np.arange(n_images), np.diff(offsets))
        no_targets = np.empty((n_images, 0), np.float32)
        arrays = (image_of_pixel, pixel_values, pixel_links, offsets, image_values, no_targets)
        return cls(*(torch.from_numpy(array) for array in arrays))

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def take(self, rows: Tensor, n_pixels: int) -> "Batch":
        """Those images, padded to `n_pixels` in all. Shapes do not depend on the data, so a CUDA graph can hold it."""
        starts = self.offsets[rows]
        offsets = torch.nn.functional.pad((self.offsets[rows + 1] - starts).cumsum(0), (1, 0))
        place = torch.arange(n_pixels, device=rows.device)
        is_pixel = place < offsets[-1]
        # Padding is spread over the images, or its atomic additions would queue up on one of them.
        image = torch.where(is_pixel, torch.searchsorted(offsets, place, right=True) - 1, place % len(rows))
        entries = (place + (starts - offsets[:-1])[image]) * is_pixel
        values, links = (tensor[entries] * is_pixel[:, None] for tensor in (self.pixel_values, self.pixel_links))
        return Batch(image, values, links, offsets, self.image_values[rows], self.targets[rows])


def kernel_arrays(images: SparseImages) -> tuple[IntArray, IntArray, FloatArray, FloatArray, BoolArray]:
    """Offsets and PIXEL_ARRAYS as read-only views, so that one compiled kernel serves memory and memory maps."""
    views = [np.ascontiguousarray(getattr(images, name)).view() for name in ("offsets", *PIXEL_ARRAYS)]
    for view in views:
        view.flags.writeable = False
    return views[0], views[1], views[2], views[3], views[4]
