"""Rows of an image set as shuffled batches, in bounded memory."""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.network import Network
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.images import PIXEL_ARRAYS, ImageSet, offsets_of

_ROWS_PER_THREAD = 8192
SHARE_OF_CARD = 0.25
_MAX_STREAMED_SHARD_BYTES = 2**29
WINDOW_BYTES = 2**30
_STRETCHES_PER_WINDOW = 512


class Lesson(NamedTuple):
    """Rows of an image set with their targets. Indices below count within these rows."""

    images: ImageSet
    rows: IntArray
    targets: FloatArray

    def encode(self, network: Network, indices: IntArray, rng: np.random.Generator | None = None) -> Batch:
        batch = network.encode(self.images, self.rows[indices], rng)
        return batch._replace(targets=torch.from_numpy(self.targets[indices]))

    def part(self, indices: IntArray | slice) -> "Lesson":
        return Lesson(self.images, self.rows[indices], self.targets[indices])


class Selection(NamedTuple):
    """A batch yet to be gathered on the card: `rows` of `shard`, which have `n_pixels` in all."""

    shard: Batch
    rows: Tensor
    n_pixels: int

    def gathered(self) -> Batch:
        return self.shard.take(self.rows, self.n_pixels)


class DirectFeed:
    """For a CPU: each batch is encoded straight from the images, which may be memory-mapped."""

    def __init__(self, network: Network, lesson: Lesson, batch_size: int) -> None:
        self.network, self.lesson, self.batch_size = network, lesson, batch_size

    def batches(self, rng: np.random.Generator | None) -> Iterator[Batch]:
        """One epoch: shuffled and in full batches with `rng`, else in order."""
        order = _order(self.lesson, self.batch_size, rng)
        for start in range(0, len(order), self.batch_size):
            yield self.lesson.encode(self.network, order[start : start + self.batch_size], rng)


class CardFeed:
    """For a GPU: encoded images stay on the card if they fit. If not, they arrive in shards from pinned memory,
    the next being encoded while the card works on this one. Each epoch has other shards.
    """

    def __init__(
        self, network: Network, lesson: Lesson, batch_size: int, device: torch.device, max_bytes: int | None = None
    ) -> None:
        self.network, self.lesson, self.batch_size, self.device = network, lesson, batch_size, device
        n_rows = len(lesson.rows)
        sample = lesson.encode(network, np.arange(0, n_rows, max(1, n_rows // 2000)))
        bytes_per_image = sum(tensor.nbytes for tensor in sample) / sample.n_images
        max_bytes = max_bytes or int(SHARE_OF_CARD * torch.cuda.mem_get_info(device)[0])
        self.is_resident = n_rows * bytes_per_image <= max_bytes
        shard_bytes = min(max_bytes, _MAX_STREAMED_SHARD_BYTES)
        self.shard_size = max(1, int(shard_bytes / bytes_per_image) // batch_size) * batch_size
        self.shard: Batch | None = None
        self.lengths: IntArray = np.empty(0, np.int64)

    def batches(self, rng: np.random.Generator | None) -> Iterator[Selection]:
        """One epoch: shuffled and in full batches with `rng`, else in order."""
        order = _order(self.lesson, self.batch_size, rng)
        if self.is_resident:
            if self.shard is None:
                # Its own seed, so that a resumed training holds the same shard.
                self._upload(self._encode(np.arange(len(self.lesson.rows)), rng and np.random.default_rng(0)))
            yield from self._select(order)
            return
        shards = [order[start : start + self.shard_size] for start in range(0, len(order), self.shard_size)]
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(self._encode, shards[0], rng)
            for number, indices in enumerate(shards, start=1):
                self._upload(coming.result())
                if number < len(shards):
                    coming = ahead.submit(self._encode, shards[number], rng)
                yield from self._select(np.arange(len(indices)))

    def _encode(self, indices: IntArray, rng: np.random.Generator | None) -> list[Batch]:
        chunks = np.array_split(indices, math.ceil(len(indices) / _ROWS_PER_THREAD))
        rngs: list = rng.spawn(len(chunks)) if rng else [None] * len(chunks)
        with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as threads:
            return list(threads.map(self.lesson.encode, [self.network] * len(chunks), chunks, rngs))

    def _upload(self, parts: list[Batch]) -> None:
        """Reuses the card's buffers when it can, since a captured graph holds their addresses."""
        self.lengths = np.concatenate([np.diff(part.offsets.numpy()) for part in parts])
        offsets = torch.from_numpy(offsets_of(self.lengths))
        # Batch.take works `image_of_pixel` out afresh, so it need not travel.
        fields = [list(tensors) for tensors in zip(*parts, strict=True)]
        fields[Batch._fields.index("image_of_pixel")], fields[Batch._fields.index("offsets")] = [offsets[:0]], [offsets]
        sizes = [sum(map(len, tensors)) for tensors in fields]
        if self.shard is None or any(size > len(held) for size, held in zip(sizes, self.shard, strict=True)):
            room = 1 if self.is_resident else 1.2
            self.shard = Batch(
                *(
                    tensors[0].new_zeros(int(size * room), *tensors[0].shape[1:], device=self.device)
                    for size, tensors in zip(sizes, fields, strict=True)
                )
            )
        pin = self.device.type == "cuda" and not self.is_resident
        for held, tensors in zip(self.shard, fields, strict=True):
            for (start, stop), tensor in zip(pairwise(np.cumsum([0, *map(len, tensors)])), tensors, strict=True):
                held[start:stop].copy_(tensor.pin_memory() if pin else tensor, non_blocking=pin)

    def _select(self, order: IntArray) -> Iterator[Selection]:
        assert self.shard is not None
        n_pixels = np.add.reduceat(self.lengths[order], np.arange(0, len(order), self.batch_size))
        for rows, count in zip(torch.from_numpy(order).to(self.device).split(self.batch_size), n_pixels, strict=True):
            yield Selection(self.shard, rows, int(count))


def _order(lesson: Lesson, batch_size: int, rng: np.random.Generator | None) -> IntArray:
    """In training the last batch is filled up with rows from the first, so that all have one shape."""
    n_rows = len(lesson.rows)
    if rng is None:
        return np.arange(n_rows)
    return np.resize(_shuffled(lesson, rng), math.ceil(n_rows / batch_size) * batch_size)


def _shuffled(lesson: Lesson, rng: np.random.Generator) -> IntArray:
    """A large set is mixed one window of random stretches at a time, so that its pages come from disk only once."""
    images, n_rows = lesson.images.images, len(lesson.rows)
    bytes_per_row = sum(getattr(images, name).nbytes for name in PIXEL_ARRAYS) / len(lesson.images)
    n_windows = math.ceil(n_rows * bytes_per_row / WINDOW_BYTES)
    if n_windows <= 1:
        return rng.permutation(n_rows)
    n_stretches = n_windows * _STRETCHES_PER_WINDOW
    window = (rng.permutation(n_stretches) % n_windows)[np.arange(n_rows) * n_stretches // n_rows]
    order = rng.permutation(n_rows)
    return order[np.argsort(window[order], kind="stable")]
