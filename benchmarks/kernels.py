"""Cleaning and all image parameters, in memory and on one core, beside ctapipe's functions on the same images."""

import argparse
from functools import partial

import astropy.units as u
import numba
import numpy as np
from ctapipe import image as peer
from ctapipe.containers import IntensityStatisticsContainer, PeakTimeStatisticsContainer
from ctapipe.coordinates import CameraFrame, TelescopeFrame
from ctapipe.instrument import CameraGeometry

from benchmarks.harness import Comparison, print_comparisons, time_call
from benchmarks.speed_events import sample_batch
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.events import SHOWER_EVENT, EventBatch
from iact_assets.science.known_cameras import known_cameras
from iact_assets.science.processing import HALO_RINGS, MIN_PIXELS, process_batch

TARGET = 100
SMALL_BATCH = 100


def run(quick: bool) -> list[Comparison]:
    comparisons = []
    for camera in known_cameras().values():
        batch = sample_batch(camera)
        showers = batch.take(batch.columns["event_type"] == SHOWER_EVENT)
        n_threads = numba.get_num_threads()
        numba.set_num_threads(1)
        comparisons += [*_compare(showers, quick, TARGET), _compare(showers.take(slice(SMALL_BATCH)), quick, None)[0]]
        numba.set_num_threads(n_threads)
    return comparisons


def _compare(batch: EventBatch, quick: bool, target: float | None) -> list[Comparison]:
    """The work that both do, and then ours with the halo that the store also keeps for the networks."""
    camera, cleaning = batch.camera, default_cleaning(batch.camera.name)
    geometry = CameraGeometry(
        camera.name, np.arange(camera.n_pixels), camera.pix_x_m * u.m, camera.pix_y_m * u.m,
        camera.pix_area_m2 * u.m**2, camera.pixel_shape,
        frame=CameraFrame(focal_length=camera.effective_focal_length_m * u.m),
    ).transform_to(TelescopeFrame())  # fmt: skip
    # This also compiles both sides, and shows that they do the same work.
    warm_up = batch.take(slice(SMALL_BATCH))
    sizes_pe = process_batch(warm_up, cleaning).kept.columns["hillas_intensity"]
    np.testing.assert_allclose(sizes_pe, _with_ctapipe(warm_up, geometry, cleaning), rtol=1e-5)

    theirs = time_call(lambda: _with_ctapipe(batch, geometry, cleaning), repeats=1 if quick else 3)
    path, rows = f"Cleaning and parameters, {len(batch):,} {camera.name} images", []
    for name, halo_rings, goal in ((path, 0, target), (f"{path}, with halo", HALO_RINGS, None)):
        ours = time_call(partial(process_batch, batch, cleaning, halo_rings), repeats=20)
        rows.append(
            Comparison(name, "images/CPU-s", len(batch) / ours.cpu_s, "ctapipe", len(batch) / theirs.cpu_s, goal)
        )
    return rows


def _with_ctapipe(batch: EventBatch, geometry: CameraGeometry, cleaning: Cleaning) -> list[float]:
    """The calls that ctapipe's ImageProcessor makes. Returns the sizes of the images that survive."""
    sizes_pe = []
    for row, image in enumerate(batch.charge_pe):
        mask = peer.tailcuts_clean(
            geometry, image, cleaning.picture_threshold_pe, cleaning.boundary_threshold_pe,
            min_number_picture_neighbors=cleaning.min_picture_neighbors,
        )  # fmt: skip
        if mask.sum() < MIN_PIXELS:
            continue
        selected, charges = geometry[mask], image[mask]
        hillas = peer.hillas_parameters(selected, charges)
        peer.leakage_parameters(geometry, image, mask)
        peer.concentration_parameters(selected, charges, hillas)
        peer.morphology_parameters(geometry, mask)
        peer.descriptive_statistics(charges, container_class=IntensityStatisticsContainer)
        if batch.peak_time_ns is not None:
            times = batch.peak_time_ns[row][mask]
            peer.timing_parameters(selected, charges, times, hillas)
            peer.descriptive_statistics(times, container_class=PeakTimeStatisticsContainer)
        sizes_pe.append(hillas.intensity)
    return sizes_pe


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="time the peer once, not three times")
    print_comparisons(run(parser.parse_args().quick))
