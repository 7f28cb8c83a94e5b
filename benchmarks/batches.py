"""Shuffled training batches from memory-mapped tensors, beside dl1-data-handler: python -m benchmarks batches"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.harness import PEER_PYTHON, PROGRAMS, Comparison, time_call, time_command
from iact_assets.learning.grid.cta_network import CtaNetwork
from iact_assets.learning.loop.feeding import DirectFeed, Lesson
from iact_assets.learning.loop.targets import teaching_rows
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.shower.layers import size_for
from iact_assets.learning.shower.network import ShowerNetwork
from iact_assets.readers.opening import open_events
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import lst_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.store.tensors import open_tensors, write_tensors

BATCH_SIZE = 64
VARIANTS = {
    "whole camera on the 55x47x3 grid": TrainingSettings(network="cta", width_factor=1 / 64, rotations=True),
    "cleaned images on that grid": TrainingSettings(network="cta", width_factor=1 / 64, rotations=True, cleaned=True),
    "the default network's inputs": TrainingSettings(),
}


def run(quick: bool) -> list[Comparison]:
    """Ours are repeated until they outgrow the processor's cache; the peer's file is not."""
    n_events, repeats = (2000, 10) if quick else (10_000, 10)
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "gamma.dl1.h5"
        write_simulation(path, lst_camera(), SimulationSettings(n_events=n_events))
        peer, comparisons = _peer_rate(path), []
        for number, (name, settings) in enumerate(VARIANTS.items()):
            with open_events(path) as source:
                images = image_set_from(source.batches(), Cleaning(), settings.halo_rings)
            (folder := Path(scratch) / str(number)).mkdir()
            write_tensors(folder, [images] * repeats)
            rate = _our_rate(open_tensors(folder, images.camera), settings)
            comparisons.append(
                Comparison(f"Shuffled LST batches, {name}", "images/CPU-s", rate, "DLImageReader", peer, 30)
            )
    return comparisons


def _our_rate(images: ImageSet, settings: TrainingSettings) -> float:
    tasks, rng = ("gammaness",), np.random.default_rng(0)
    lesson = Lesson(images, *teaching_rows(images.columns, np.arange(len(images)), tasks))
    if settings.network == "cta":
        network = CtaNetwork(images.camera, settings)
    else:
        network = ShowerNetwork(images.camera, tasks, settings, size_for(len(images)))

    def epoch() -> None:
        for batch in DirectFeed(network, lesson, BATCH_SIZE).batches(rng):
            if isinstance(network, CtaNetwork):
                network.inputs(batch, torch.randint(len(network.training_symmetries), (batch.n_images,)))

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return len(images) / time_call(epoch, repeats=3).cpu_s
    finally:
        torch.set_num_threads(threads)


def _peer_rate(path: Path) -> float:
    """It reads only files that have ctapipe's parameters as well as the images."""
    if not PEER_PYTHON.exists():
        raise SystemExit(f"{PEER_PYTHON} is missing; see benchmarks/peers.txt.")
    with_parameters = path.with_name("peer.dl1.h5")
    options = ("--write-images", "--write-parameters", "--provenance-log", path.with_name("provenance.log"))
    time_command(PROGRAMS / "ctapipe-process", "--input", path, "--output", with_parameters, *options)
    command = [PEER_PYTHON, "-P", Path(__file__).with_name("batches_peer.py"), with_parameters, str(BATCH_SIZE)]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()[-1])
