"""Checks and times training and prediction on a GPU: python -m benchmarks.gpu

It needs only torch, numpy, numba, scipy, scikit-learn, safetensors, xxhash and tqdm. The exit status is 1 if a
check fails.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks.gpu_checks import checks
from benchmarks.harness import Comparison, print_comparisons, time_call
from benchmarks.network_samples import simulated_images, split_rows
from benchmarks.training_peer import PlainLoop
from iact_assets.learning.model import Model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.arrays import IntArray
from iact_assets.science.images import ImageSet

LARGE_BATCH = 4096
PEER_WORKERS = 4


def training_rate(images: ImageSet, rows: IntArray, settings: TrainingSettings) -> tuple[float, Model]:
    """Images a second in the second epoch, rotations included. The first also loads the card and captures the graph."""
    ends: list[float] = []
    model = train_model(
        images,
        rows,
        split_rows(images)[1][::20],
        replace(settings, max_epochs=2),
        tasks=("gammaness",) if settings.network == "taiga" else None,
        after_epoch=lambda _: ends.append(time.perf_counter()),
    )
    return len(rows) / (ends[1] - ends[0]), model


def timings(images: ImageSet, settings: TrainingSettings, n_rows: int) -> Iterator[Comparison]:
    rows, taiga = np.resize(split_rows(images)[0], n_rows), replace(settings, network="taiga")
    device = "cuda" if settings.device == "cuda" else "cpu"
    for batch_size, share in ((128, 8), (LARGE_BATCH, 1)):
        peer = PlainLoop(images, rows[:: 4 * share], batch_size, device, PEER_WORKERS)
        peer_rate = len(rows[:: 4 * share]) / time_call(peer.train_epoch, 2).wall_s
        rate, model = training_rate(images, rows[::share], replace(taiga, batch_size=batch_size))
        yield Comparison(
            f"Training the TAIGA network, batches of {batch_size}", "images/s", rate, "plain loop", peer_rate, 5
        )
    if device == "cuda":
        rate, _ = training_rate(images, rows, replace(taiga, batch_size=LARGE_BATCH, compile_on_gpu=True))
        path = f"Training the TAIGA network, compiled, batches of {LARGE_BATCH}"
        yield Comparison(path, "images/s", rate, "plain loop", peer_rate, 5)
    loader = peer.loader(rows[::4])
    peer_rate = len(rows[::4]) / time_call(lambda: peer.logits(loader), 2).wall_s
    rate = n_rows / time_call(lambda: model.predict(images, rows), 2).wall_s
    yield Comparison("Predicting with the TAIGA network", "images/s", rate, "plain loop", peer_rate, 5)
    rate, model = training_rate(images, rows, settings)
    yield Comparison("Training the default network", "images/s", rate)
    rate = n_rows / time_call(lambda: model.predict(images, rows), 2).wall_s
    yield Comparison("Predicting with the default network", "images/s", rate, target=1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=40_000, help="Simulated TAIGA triggers per class.")
    parser.add_argument("--rows", type=int, default=1_000_000, help="Images in a timed epoch; the sample is repeated.")
    parser.add_argument("--device", default="cuda", choices=("cuda", "cpu"), help="cpu only tries the script out.")
    options = parser.parse_args()
    if options.device == "cuda":
        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no GPU.")
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    images, settings = (
        simulated_images("taiga", options.events),
        TrainingSettings(device=options.device, progress_bar=False),
    )
    has_failed = False
    for name, apart, limit in checks(images, settings):
        has_failed |= not apart <= limit
        print(
            f"{name}: differs by {apart:.2g}, limit {limit:g}, {'passed' if apart <= limit else 'FAILED'}", flush=True
        )
    comparisons = []
    for comparison in timings(images, settings, options.rows):
        comparisons.append(comparison)
        print(comparison, file=sys.stderr, flush=True)
    print()
    print_comparisons(comparisons)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
