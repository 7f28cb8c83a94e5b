"""Running a trained network over many images."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from iact_assets.learning.batches import Batch
from iact_assets.learning.network import Network
from iact_assets.science.arrays import Columns, IntArray
from iact_assets.science.images import ImageSet

GPU_BATCH_FACTOR = 64
"""How many times larger than on a CPU a batch is when there are no gradients to keep."""


@torch.inference_mode()
def _results(
    network: Network, read: Callable[..., dict[str, Tensor]], batches: Iterator[Batch], symmetry: int
) -> list[dict[str, Tensor]]:
    results = []
    for batch in batches:
        chosen = batch.offsets.new_full((batch.n_images,), symmetry) if symmetry else None
        results.append(read(network, batch, *network(batch, chosen)))
    return results


def run_network(
    network: Network,
    read: Callable[[Network, Batch, Tensor, Tensor], dict[str, Tensor]],
    images: ImageSet,
    rows: IntArray,
    symmetry: int,
    device: torch.device,
) -> Columns:
    """What `read` takes from each batch, its outputs and its latent vectors, joined over the batches."""
    size = network.prediction_batch_size * (GPU_BATCH_FACTOR if device.type == "cuda" else 1)
    chunks = [rows[start : start + size] for start in range(0, len(rows), size)] or [rows]
    if device.type == "cuda":
        batches = (batch.to(device) for batch in _encoded_ahead(network, images, chunks))
    else:
        batches = (network.encode(images, chunk) for chunk in chunks)
    try:
        results = _results(network.eval().to(device), read, batches, symmetry)
    finally:
        network.cpu()
    columns = {name: torch.cat([result[name] for result in results]).cpu().numpy() for name in results[0]}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise FloatingPointError(f"the network's {name} is not finite for some images")
    return columns


def _encoded_ahead(network: Network, images: ImageSet, chunks: list[IntArray]) -> Iterator[Batch]:
    """Several cores encode, to keep up with a GPU, but only a few batches ahead."""
    n_threads = min(16, os.cpu_count() or 1)
    with ThreadPoolExecutor(n_threads) as threads:
        coming: deque[Future[Batch]] = deque()
        for chunk in chunks:
            coming.append(threads.submit(network.encode, images, chunk))
            if len(coming) > n_threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
