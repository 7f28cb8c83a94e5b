from dataclasses import replace

import numpy as np
import pytest
from ctapipe.image.invalid_pixels import NeighborAverage
from ctapipe.instrument import SubarrayDescription

from iact_assets.readers.cameras import read_camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.dead_pixels import interpolate_dead_pixels
from iact_assets.science.events import EventBatch, Pedestals
from iact_assets.science.known_cameras import lst_camera
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import process_batch


def centred_showers(n_images, **columns):
    camera = lst_camera()
    charge_pe = np.tile(200 * np.exp(-((camera.pix_x_m / 0.3) ** 2) - (camera.pix_y_m / 0.15) ** 2), (n_images, 1))
    peak_time_ns = np.tile(10 + 4 * camera.fov_lat_deg, (n_images, 1))
    columns = {"event_id": np.arange(n_images), **columns}
    return EventBatch(camera, columns, charge_pe.astype(np.float32), peak_time_ns.astype(np.float32))


def test_only_showers_get_features():
    event_type = np.array([32, 33, 0, 2, 5, 15, 16, 255, 77])
    result = process_batch(centred_showers(9, event_type=event_type), Cleaning())
    assert result.outcome.tolist() == 2 * [Outcome.KEPT] + 5 * [Outcome.CALIBRATION] + 2 * [Outcome.UNKNOWN_TYPE]
    assert result.kept.columns["event_id"].tolist() == [0, 1]
    np.testing.assert_allclose(np.abs(result.kept.columns["timing_slope"]), 4, rtol=1e-3)


def test_bad_charges_are_handled_or_dropped_and_counted():
    batch = centred_showers(7)
    centre = np.argmax(batch.charge_pe[0])
    batch.charge_pe[1:5, centre] = np.nan, -np.inf, -50, np.inf
    batch.charge_pe[5], batch.peak_time_ns[6, centre] = np.nan, np.nan
    untouched = batch.charge_pe.copy()
    result = process_batch(batch, Cleaning())
    assert result.outcome.tolist() == 4 * [Outcome.KEPT] + 2 * [Outcome.INVALID] + [Outcome.KEPT]
    assert result.n_interpolated == 2
    size = result.kept.columns["hillas_intensity"]
    assert size[:4] == pytest.approx([size[0], size[0] - 13, size[0] - 13, size[0] - 200], abs=1)
    assert np.isfinite(result.kept.images.charge_pe).all()
    assert np.isfinite(result.kept.columns["timing_slope"]).all()
    np.testing.assert_array_equal(batch.charge_pe, untouched)


def test_a_dead_module_is_filled_in():
    batch = centred_showers(1)
    whole_pe = process_batch(batch, Cleaning()).kept.columns["hillas_intensity"][0]
    dead = np.hypot(batch.camera.pix_x_m, batch.camera.pix_y_m) < 0.06
    batch.charge_pe[:, dead] = 0
    pedestals = Pedestals(np.zeros(1855), np.ones(1855), 4.0, dead)
    result = process_batch(replace(batch, pedestals=pedestals), Cleaning())
    assert (dead.sum(), result.n_interpolated) == (7, 1)
    assert process_batch(batch, Cleaning()).kept.columns["hillas_intensity"][0] < 0.92 * whole_pe
    assert result.kept.columns["hillas_intensity"][0] == pytest.approx(whole_pe, rel=0.035)


def test_interpolation_is_ctapipes(shower_images, rng, real_file):
    path = real_file("lstchain/gamma.dl1.h5")
    camera, subarray = read_camera(path), SubarrayDescription.from_hdf(path)
    charge_pe, peak_time_ns = shower_images(camera, 3)
    dead = (rng.random(camera.n_pixels) < 0.1) & ~camera.border_rings[0]
    ours, n_filled = interpolate_dead_pixels(EventBatch(camera, {}, charge_pe, peak_time_ns), dead)
    assert n_filled.tolist() == [dead.sum()] * 3
    for row in range(3):
        theirs = NeighborAverage(subarray)(1, charge_pe[row].copy(), peak_time_ns[row].copy(), dead[None])
        np.testing.assert_allclose([ours.charge_pe[row], ours.peak_time_ns[row]], np.squeeze(theirs), 1e-5, 1e-5)


def test_column_types_do_not_depend_on_what_survives():
    batch = centred_showers(2)
    batch.charge_pe[0] = 0
    results = [process_batch(batch.take(rows), Cleaning()) for rows in (slice(2), slice(1), slice(0))]
    assert [result.outcome.tolist() for result in results] == [[Outcome.CLEANING, Outcome.KEPT], [Outcome.CLEANING], []]
    types = [{name: values.dtype for name, values in result.kept.columns.items()} for result in results]
    assert types[0] == types[1] == types[2]


def test_cleaned_images_are_not_cleaned_again():
    batch = centred_showers(1)
    batch.charge_pe[:] = 0
    batch.charge_pe[0, [3, 500, 900]] = 1
    assert process_batch(batch, Cleaning()).outcome[0] == Outcome.CLEANING
    assert process_batch(replace(batch, already_cleaned=True), Cleaning()).kept.columns["hillas_intensity"] == 3
