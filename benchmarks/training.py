"""Training and prediction on one core, beside the papers' networks: python -m benchmarks training"""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import MEMORY_LIMIT_MB, Comparison, time_call, time_iact
from benchmarks.network_samples import simulated_images, split_rows
from benchmarks.speed_events import sample_batch, write_dl1
from benchmarks.training_peer import PlainLoop
from iact_assets.learning.grid.cta_network import CtaNetwork
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import GAMMA
from iact_assets.science.images import ALL_PIXELS, ImageSet
from iact_assets.science.known_cameras import lst_camera
from iact_assets.science.metrics import roc_auc
from iact_assets.science.processing import process_batch
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.settings import SimulationSettings

QUIET = TrainingSettings(device="cpu", progress_bar=False)


def run(quick: bool) -> list[Comparison]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        images = simulated_images("taiga", 10_000 if quick else 40_000)
        return [taiga_training(images), time_to_auc(images, 60 if quick else 1200), *prediction(quick)]
    finally:
        torch.set_num_threads(threads)


def taiga_training(images: ImageSet) -> Comparison:
    """Ours includes making and turning the grids, and a validation pass; the peer has none of these."""
    train, validation, _ = split_rows(images)
    rows, ends = np.random.default_rng(0).permutation(train)[:6400], []
    settings = replace(QUIET, network="taiga", max_epochs=3)
    train_model(
        images,
        rows,
        validation[::8],
        settings,
        tasks=("gammaness",),
        after_epoch=lambda _: ends.append(time.process_time()),
    )
    peer = len(rows) / time_call(PlainLoop(images, rows, 128, "cpu").train_epoch, repeats=2).cpu_s
    return Comparison(
        "Training the TAIGA network", "images/CPU-s", len(rows) / min(np.diff(ends)), "plain loop", peer, 3
    )


def time_to_auc(images: ImageSet, peer_cpu_s: float) -> Comparison:
    """The default network gets ever longer trainings, each from scratch, until one matches the peer's best epoch."""
    train, validation, _ = split_rows(images)
    is_gamma = images.columns["true_shower_primary_id"][validation] == GAMMA
    peer, spent_s, goal = PlainLoop(images, train, 128, "cpu"), 0.0, 0.5
    loader = peer.loader(validation)
    while spent_s < peer_cpu_s:
        spent_s += time_call(lambda left_s=peer_cpu_s - spent_s: peer.train_epoch(time.process_time() + left_s)).cpu_s
        goal = max(goal, roc_auc(is_gamma, peer.logits(loader)))

    shuffled, ours_s = np.random.default_rng(0).permutation(train), np.inf
    train_model(images, shuffled[:500], validation, replace(QUIET, max_epochs=1))
    for n_seen in 2000 * 2 ** np.arange(10):
        rows, start = shuffled[:n_seen], time.process_time()
        model = train_model(images, rows, validation, replace(QUIET, max_epochs=round(n_seen / len(rows))))
        seconds = time.process_time() - start
        if roc_auc(is_gamma, model.predict(images, validation)["gammaness"]) >= goal:
            ours_s = seconds
            break
    path = f"Time to the validation AUC of {goal:.3f} that the TAIGA network reaches"
    return Comparison(path, "CPU-s", ours_s, "plain loop", spent_s, 10, lower_is_better=True)


def prediction(quick: bool) -> list[Comparison]:
    """The whole command, start-up included. --full trains on enough images to get a larger network."""
    camera, n_images = lst_camera(), 100_000 if quick else 1_000_000
    with TemporaryDirectory() as scratch:
        home = Path(scratch) / "home"
        (home / "inbox").mkdir(parents=True)
        (home / "iact.toml").write_text("intensity_cuts = [50]\n[training]\nmax_epochs = 1\ndevice = 'cpu'\n")
        for particle in ("gamma", "proton"):
            settings = SimulationSettings(particle=particle, n_events=1500 if quick else 64_000)
            write_simulation(home / "inbox" / f"{particle}.dl1.h5", camera, settings)
        time_iact(home, "run")
        cost = time_iact(home, "predict", write_dl1(Path(scratch), camera, n_images), "--out", home / "scores.parquet")

    images = process_batch(sample_batch(camera), Cleaning(), ALL_PIXELS).kept
    network = CtaNetwork(camera, TrainingSettings(network="cta")).eval()
    grids = network.inputs(network.encode(images, np.arange(32)), None)
    with torch.inference_mode():
        peer = len(grids) / time_call(lambda: network.rest(network.first_dense(network.convolutions(grids))), 2).cpu_s
    path = f"`iact predict`, {n_images:,} LST images"
    return [
        Comparison(path, "images/CPU-s", n_images / cost.cpu_s, "CTA network alone", peer, 230),
        Comparison(path, "images/s", n_images / cost.wall_s),
        Comparison(path, "peak MB", cost.peak_memory_mb, target=MEMORY_LIMIT_MB, lower_is_better=True),
    ]
