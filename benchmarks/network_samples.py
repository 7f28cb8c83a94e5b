"""The images that the network, training and GPU benchmarks share. Only the real ones need a reader."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from benchmarks.harness import REAL_DATA
from iact_assets.learning.settings import DEFAULT_HALO_RINGS
from iact_assets.science.arrays import Columns, IntArray
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet, SparseImages, offsets_of
from iact_assets.science.known_cameras import known_cameras
from iact_assets.science.parameters import image_parameters
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

CLEANING = {"lst": Cleaning(8, 4, 2), "taiga": Cleaning(14, 7, 0)}
LOWEST_CUT_PE = 50
_EVENTS_PER_RUN = 10_000


def simulated_images(camera: str, n_per_class: int, halo_rings: int = DEFAULT_HALO_RINGS, seed: int = 0) -> ImageSet:
    """Diffuse gammas and protons above 50 p.e., from that many triggers of each, simulated on all cores."""
    n_runs = -(-n_per_class // _EVENTS_PER_RUN)
    jobs = [
        (
            camera,
            SimulationSettings(particle=particle, n_events=n_per_class // n_runs, seed=1000 * seed + run),
            halo_rings,
        )
        for particle in ("proton", "gamma")
        for run in range(n_runs)
    ]
    if n_runs < 3:
        parts = list(map(_one_run, jobs))
    else:
        with ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("spawn")) as pool:
            parts = list(pool.map(_one_run, jobs))
    return ImageSet.concatenate([ImageSet(known_cameras()[camera], *part) for part in parts])


def real_taiga_gammas() -> ImageSet:
    from iact_assets.readers.opening import open_events

    with open_events(REAL_DATA / "taiga" / "gamma_clean_iact01_14_7.txt") as source:
        return image_set_from(source.batches(), CLEANING["taiga"])


def split_rows(images: ImageSet) -> list[IntArray]:
    """The training, validation and test rows above 50 p.e."""
    is_bright = images.columns["hillas_intensity"] >= LOWEST_CUT_PE
    return [np.flatnonzero(is_bright & (images.columns["split"] == split)) for split in range(3)]


def turned_at_random(images: ImageSet, seed: int = 0) -> ImageSet:
    """Each image and its source moved by one of the camera's turns, with its parameters worked out again."""
    turns = [symmetry for symmetry in symmetries(images.camera) if not symmetry.is_mirror]
    sparse, chosen = images.images, np.random.default_rng(seed).integers(len(turns), size=len(images))
    image_of_pixel = np.repeat(np.arange(len(images)), np.diff(sparse.offsets))
    moved = np.array([turn.destination for turn in turns])[chosen[image_of_pixel], sparse.pixel]
    kept = moved >= 0
    turned = SparseImages(
        offsets_of(np.bincount(image_of_pixel[kept], minlength=len(images))),
        moved[kept].astype(np.uint16),
        *(values[kept] for values in (sparse.charge_pe, sparse.peak_time_ns, sparse.in_mask)),
    )
    source = np.column_stack([images.columns["true_fov_lon"], images.columns["true_fov_lat"]])
    lon, lat = np.einsum("nij,nj->in", np.array([turn.matrix for turn in turns])[chosen], source)
    columns = images.columns | image_parameters(turned, images.camera) | {"true_fov_lon": lon, "true_fov_lat": lat}
    return replace(images, images=turned, columns=columns)


def _one_run(job: tuple[str, SimulationSettings, int]) -> tuple[SparseImages, Columns]:
    camera, settings, halo_rings = job
    images = image_set_from(simulate(known_cameras()[camera], settings).batches(), CLEANING[camera], halo_rings)
    bright = images.take(np.flatnonzero(images.columns["hillas_intensity"] >= LOWEST_CUT_PE))
    return bright.images, bright.columns
