"""Checks and times training and prediction on a GPU: python -m benchmarks.gpu

It needs only torch, numpy, numba, scipy, scikit-learn, safetensors, xxhash and tqdm. The exit status is 1 if a
check fails.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import Comparison, print_comparisons, time_call
from benchmarks.network_samples import simulated_images, split_rows
from benchmarks.training_peer import PlainLoop
from iact_assets.learning.loop import feeding
from iact_assets.learning.model import Model, load_model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.images import ImageSet
from iact_assets.science.metrics import roc_auc

LARGE_BATCH = 4096
PEER_WORKERS = 4


def checks(images: ImageSet, settings: TrainingSettings) -> Iterator[tuple[str, float, float]]:
    """What was compared, how far apart it is, and how far it may be."""
    train, validation, test = (rows[:: max(1, len(rows) // 20_000)] for rows in split_rows(images))
    settings = replace(settings, max_epochs=3)

    def auc(model: Model) -> float:
        return roc_auc(
            images.columns["true_shower_primary_id"][test] == GAMMA, model.predict(images, test)["gammaness"]
        )

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for network in ("default", "taiga", "cta"):
            model = train_model(images, train, validation, replace(settings, network=network, width_factor=0.25))
            model.save(folder / network)
            here, there = (
                model.predict(images, test[:2000]),
                load_model(folder / network).predict(images, test[:2000], device="cpu"),
            )
            # A quantile, since an image whose two ends are equally likely can have its direction flipped.
            apart = max(
                np.quantile(np.abs(here[name] - there[name]) / (1 + np.abs(there[name])), 0.995) for name in here
            )
            yield f"{network} checkpoint's scores on the CPU", apart, 2e-3
        resident = auc(train_model(images, train, validation, settings))
        with patch.object(feeding, "SHARE_OF_CARD", 5e-4):
            yield "AUC from pinned shards", abs(auc(train_model(images, train, validation, settings)) - resident), 0.01
        train_model(images, train, validation, settings, resume_dir=folder, after_epoch=lambda _: True)
        resumed = train_model(images, train, validation, settings, resume_dir=folder)
        yield "AUC after resuming", abs(auc(resumed) - resident), 0.01
        in_float32 = train_model(images, train, validation, replace(settings, precision="float32"))
        yield "AUC in float32", abs(auc(in_float32) - resident), 0.01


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
    loader, peer_training_rate = peer.loader(rows[::4]), peer_rate
    peer_rate = len(rows[::4]) / time_call(lambda: peer.logits(loader), 2).wall_s
    rate = n_rows / time_call(lambda: model.predict(images, rows), 2).wall_s
    yield Comparison("Predicting with the TAIGA network", "images/s", rate, "plain loop", peer_rate, 5)
    rate, model = training_rate(images, rows, settings)
    yield Comparison("Training the default network", "images/s", rate)
    rate = n_rows / time_call(lambda: model.predict(images, rows), 2).wall_s
    yield Comparison("Predicting with the default network", "images/s", rate, target=1e6)
    rate, _ = training_rate(images, rows, replace(taiga, batch_size=LARGE_BATCH, compile_on_gpu=True))
    path = f"Training the TAIGA network, compiled, batches of {LARGE_BATCH}"
    yield Comparison(path, "images/s", rate, "plain loop", peer_training_rate, 5)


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
