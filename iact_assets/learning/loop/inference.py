"""Running a trained network over many images."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from iact_assets.learning.loop.batches import Batch
from iact_assets.learning.loop.network import Network
from iact_assets.science.arrays import Columns, IntArray
from iact_assets.science.images import ImageSet

GPU_BATCH_FACTOR = 64
"""How many times larger than on a CPU a batch is when there are no gradients to keep."""
_MOST_THREADS = 16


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

    @torch.inference_mode()
    def result_of(batch: Batch) -> dict[str, Tensor]:
        chosen = batch.offsets.new_full((batch.n_images,), symmetry) if symmetry else None
        return read(network, batch, *network(batch, chosen))

    # Each of these walks all the layers, which for a small file takes longer than the network does.
    if network.training:
        network.eval()
    if device.type == "cuda":
        try:
            network.to(device)
            results = [result_of(batch.to(device)) for batch in _encoded_ahead(network, images, chunks)]
        finally:
            network.cpu()
    else:
        if next(network.parameters()).is_cuda:
            network.cpu()
        results = _one_on_each_core(lambda chunk: result_of(network.encode(images, chunk)), chunks)
    columns = {name: torch.cat([result[name] for result in results]).cpu().numpy() for name in results[0]}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise FloatingPointError(f"the network's {name} is not finite for some images")
    return columns


def _one_on_each_core(work: Callable[[IntArray], dict[str, Tensor]], chunks: list[IntArray]) -> list[dict[str, Tensor]]:
    """PyTorch's own threads would share each small layer, and spin in between, on cores that the reader needs."""
    if (n_threads := torch.get_num_threads()) == 1:
        return list(map(work, chunks))
    try:
        with ThreadPoolExecutor(
            min(n_threads, _MOST_THREADS), initializer=torch.set_num_threads, initargs=(1,)
        ) as pool:
            return list(pool.map(work, chunks))
    finally:
        torch.set_num_threads(n_threads)


def _encoded_ahead(network: Network, images: ImageSet, chunks: list[IntArray]) -> Iterator[Batch]:
    """Several cores encode, to keep up with a GPU, but only a few batches ahead."""
    n_threads = min(_MOST_THREADS, os.cpu_count() or 1)
    with ThreadPoolExecutor(n_threads) as threads:
        coming: deque[Future[Batch]] = deque()
        for chunk in chunks:
            coming.append(threads.submit(network.encode, images, chunk))
            if len(coming) > n_threads:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
