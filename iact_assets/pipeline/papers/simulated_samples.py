"""The labelled, uncleaned images that a reproduction simulates, in pieces, split as its paper splits them.

A bare GPU node imports this, so it must not import the engine or the store.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from iact_assets.learning.papers.settings import PaperSettings, Wanted
from iact_assets.science.arrays import BoolArray, Columns, IntArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.columns import GAMMA, PROTON
from iact_assets.science.images import ALL_PIXELS, ImageSet
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.science.processing import process_batch
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

_THROWN = {
    # The paper turns its images about the camera's centre and measures distance from there, so the source is there.
    "taiga": (
        SimulationSettings("gamma", point_like=True, offset_deg=0, energy_tev=(1, 60)),
        SimulationSettings("proton", energy_tev=(2, 120)),
    ),
    "cta": (SimulationSettings("gamma"), SimulationSettings("proton")),
}
_CLEANING = {"taiga": default_cleaning("TAIGA"), "cta": Cleaning(8, 4, 2)}
_SIGNAL_PER_INTENSITY = 0.6
"""A shower with less light than this share of the intensity cut does not reach it, and need not be imaged."""
_RUNS_PER_SEED = 1000
_KEY_STEPS = 2**20


def papers_camera(settings: PaperSettings) -> Camera:
    return taiga_camera() if settings.paper == "taiga" else lst_camera()


def simulated_images(settings: PaperSettings) -> Iterator[ImageSet]:
    camera, lowest_pe = papers_camera(settings), settings.lowest_intensity_pe
    for thrown, per_split in zip(_THROWN[settings.paper], settings.wanted, strict=True):
        n_missing, seeds = sum(per_split), count(settings.seed * _RUNS_PER_SEED)
        while n_missing:
            run = replace(
                thrown, n_events=n_missing + 100, seed=next(seeds), min_signal_pe=_SIGNAL_PER_INTENSITY * lowest_pe
            )
            for batch in simulate(camera, run).batches():
                kept = process_batch(batch, _CLEANING[settings.paper], ALL_PIXELS).kept
                rows = np.flatnonzero(kept.columns["hillas_intensity"] >= lowest_pe)[:n_missing]
                n_missing -= len(rows)
                yield split_by_shower(kept.take(rows), settings.wanted)


def split_by_shower(images: ImageSet, wanted: Wanted) -> ImageSet:
    """In the wanted proportions of each class."""
    place = key_fraction(images.columns["shower_uid"])
    splits = [np.searchsorted(np.cumsum(counts) / sum(counts), place, side="right") for counts in wanted]
    return replace(images, columns=images.columns | {"split": np.select(gammas_and_hadrons(images.columns), splits)})


def gammas_and_hadrons(columns: Columns) -> list[BoolArray]:
    return [columns["true_shower_primary_id"] == GAMMA, columns["true_shower_primary_id"] >= PROTON]


def key_fraction(keys: IntArray) -> np.ndarray:
    return keys % _KEY_STEPS / _KEY_STEPS
