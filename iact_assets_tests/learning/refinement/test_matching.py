from dataclasses import replace

import numpy as np
import pytest

from iact_assets.learning.refinement.conditions import Conditions, measure_conditions
from iact_assets.learning.refinement.matching import matched_batch
from iact_assets.learning.refinement.material import representatives
from iact_assets.science.events import EventBatch
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import lst_camera


def _dark_batch(rng, mean_pe=1.0, std_pe=1.5):
    charge_pe = rng.normal(mean_pe, std_pe, (200, 1855)).astype(np.float32)
    return EventBatch(lst_camera(), {"event_id": np.arange(200)}, charge_pe)


def test_noise_and_dead_pixels_are_measured_around_a_shower(rng):
    batch = _dark_batch(rng)
    batch.charge_pe[:, np.hypot(batch.camera.fov_lon_deg, batch.camera.fov_lat_deg) < 0.8] += 30
    batch.charge_pe[:, ::50] = 0
    batch.charge_pe[:, 1] = np.nan
    found = measure_conditions(batch)
    assert (found.dark_mean_pe, found.dark_std_pe) == pytest.approx((1.0, 1.5), abs=0.02)
    assert found.dead_share == 39 / 1855


def test_images_without_their_noise_pixels_have_no_conditions(rng):
    batch = _dark_batch(rng)
    assert measure_conditions(replace(batch, already_cleaned=True)) is None
    assert measure_conditions(replace(batch, charge_pe=batch.charge_pe * (batch.charge_pe > 4))) is None
    assert measure_conditions(batch.take(slice(0))) is None


def test_a_matched_batch_has_the_conditions_asked_for(rng):
    batch = _dark_batch(rng)
    before = batch.charge_pe.copy()
    matched = matched_batch(batch, measure_conditions(batch), Conditions(1.6, 2.2, 0.02, throughput=0.8), rng)
    found = measure_conditions(matched)
    assert (found.dark_mean_pe, found.dark_std_pe) == pytest.approx((1.6, 2.2), rel=0.06)
    assert found.dead_share == pytest.approx(0.02, abs=1e-3)
    np.testing.assert_array_equal(batch.charge_pe, before)


def test_blur_keeps_the_light_and_widens_it_as_stated(rng):
    batch = _dark_batch(rng, 0.0, 1e-3)
    lon = batch.camera.fov_lon_deg
    batch.charge_pe[:, np.argmin(np.hypot(lon, batch.camera.fov_lat_deg))] = 1000
    quiet = Conditions(0.0, 1e-3)
    mean_pe = matched_batch(batch, quiet, replace(quiet, throughput=0.8, blur_deg=0.03), rng).charge_pe.mean(axis=0)
    assert mean_pe.sum() == pytest.approx(800, rel=0.01)
    assert np.sqrt(np.average(lon**2, weights=mean_pe)) == pytest.approx(0.03, rel=0.05)


@pytest.mark.parametrize(("throughput", "blur_deg"), [(1.0, 0.0), (0.7, 0.04)])
def test_optics_are_found_from_the_images_alone(shots, clean, matcher, simulations, throughput, blur_deg):
    run = shots("proton", 1500, throughput=throughput, blur_deg=blur_deg)
    parameters = {name: values for name, values in clean(run).columns.items() if not name.startswith("true_")}
    # Bright protons of the real spectrum are slow to simulate, so here the thrown one stands in for it.
    unweighted = [found._replace(spectral_index=-2.65) for found in simulations]
    (found,) = matcher.with_optics([measure_conditions(run[0])], parameters, unweighted)
    assert found.throughput == pytest.approx(throughput, abs=0.12)
    assert found.blur_deg == pytest.approx(blur_deg, abs=0.012)


def test_matching_leaves_out_test_images_and_keeps_the_energy_scale(matcher, simulations, labelled):
    dim = replace(measure_conditions(simulations[0].batch), throughput=0.8)
    matched = matcher.matched([dim], simulations[:1])[0].columns
    _, new, old = np.intersect1d(matched["image_uid"], labelled.columns["image_uid"], return_indices=True)
    assert set(matched["split"]) == {0, 1}
    np.testing.assert_array_equal(matched["split"][new], labelled.columns["split"][old])
    np.testing.assert_allclose(matched["true_energy"][new], 0.8 * labelled.columns["true_energy"][old])


def test_further_draws_repeat_only_training_images_and_with_other_noise(matcher, simulations):
    noisy = replace(measure_conditions(simulations[0].batch), dark_std_pe=2.0)
    first, second = (images.columns for images in matcher.matched([noisy], simulations[:1], n_draws=2)[:2])
    _, one, other = np.intersect1d(first["image_uid"], second["image_uid"], return_indices=True)
    assert set(second["split"]) == {0} and len(one) > 0.9 * len(second["split"])
    assert (first["hillas_intensity"][one] != second["hillas_intensity"][other]).all()


def test_images_that_only_their_pixels_identify_keep_their_split(matcher, simulations, clean):
    batch = replace(simulations[0].batch, columns={"true_shower_primary_id": np.zeros(len(simulations[0].batch))})
    noisy = replace(measure_conditions(batch), dark_std_pe=2.0)
    matched = ImageSet.concatenate(matcher.matched([noisy], [simulations[0]._replace(batch=batch)])).columns
    original = clean([batch]).columns
    _, new, old = np.intersect1d(matched["image_uid"], original["image_uid"], return_indices=True)
    assert len(new) > 0.9 * len(matched["split"])
    np.testing.assert_array_equal(matched["split"][new], original["split"][old])


def test_many_runs_are_represented_by_a_few_across_their_noise():
    runs = [Conditions(0.0, float(noise)) for noise in range(40, 0, -1)]
    assert [run.dark_std_pe for run in representatives(runs)] == [6, 16, 26, 36]
    assert representatives([]) == []
