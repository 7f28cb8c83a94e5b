"""Cleaned images straight from the simulator, for the analysis benchmarks. Runs on a bare GPU node."""

import sys
import time
from typing import Any

import numpy as np

from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.file_facts import Production
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

INTENSITY_CUT_PE = 50


def simulated_images(camera: Camera, *runs: dict[str, Any]) -> tuple[ImageSet, list[Production]]:
    """The images above the cut, with a `production` column that numbers the runs, and what each run threw."""
    parts, productions = [], []
    for number, settings in enumerate(runs):
        run = simulate(camera, SimulationSettings(**settings))
        images = image_set_from(run.batches(), default_cleaning(camera.name))
        images.columns["production"] = np.full(len(images), number)
        parts.append(images.take(np.flatnonzero(images.columns["hillas_intensity"] >= INTENSITY_CUT_PE)))
        productions += run.info.productions
        report_progress(f"simulated {settings}")
    return ImageSet.concatenate(parts), productions


def report_progress(text: str) -> None:
    print(f"[{time.process_time():5.0f} CPU-s] {text}", file=sys.stderr, flush=True)
