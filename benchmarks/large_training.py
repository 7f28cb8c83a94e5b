"""One epoch on more images than fit in memory: python -m benchmarks large_training

It needs a quarter more free space in the temporary folder than the machine has memory.
"""

import math
import os
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import Comparison, time_call
from benchmarks.network_samples import simulated_images, split_rows
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model, untrained_model
from iact_assets.science.images import ALL_PIXELS, PIXEL_ARRAYS, ImageSet
from iact_assets.science.labels import TASKS
from iact_assets.store.tensors import open_tensors, write_tensors

_SETTINGS = TrainingSettings(max_epochs=1, batch_size=512, device="cpu", progress_bar=False)


def run(quick: bool) -> list[Comparison]:
    """Whole LST cameras, the largest images that we store, repeated. Both trainings have the same layers."""
    sample = simulated_images("lst", 10_000, ALL_PIXELS)
    memory_bytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    sample_bytes = sum(getattr(sample.images, name).nbytes for name in PIXEL_ARRAYS)
    n_repeats = math.ceil(1.25 * memory_bytes / sample_bytes)
    parent = untrained_model(sample, split_rows(sample)[0], TASKS, _SETTINGS, n_repeats * len(sample))

    def rate(images: ImageSet, n_epochs: int) -> float:
        rows, settings = np.arange(len(images)), replace(_SETTINGS, max_epochs=n_epochs)
        cost = time_call(lambda: train_model(images, rows, rows[:: len(rows) // 500], settings, parent=parent))
        return n_epochs * len(rows) / cost.wall_s

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        write_tensors(Path(folder), repeat(sample, n_repeats))
        _, in_memory, on_disk = rate(sample, 1), rate(sample, 8), rate(open_tensors(Path(folder), sample.camera), 1)
    torch.set_num_threads(threads)
    path = f"Training on {n_repeats * sample_bytes / 1e9:.0f} GB of images, with {memory_bytes / 1e9:.0f} GB of memory"
    return [Comparison(path, "images/s", on_disk, "images held in memory", in_memory)]
