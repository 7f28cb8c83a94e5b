from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.network_samples import turned_at_random
from iact_assets.learning.shower import source_energy
from iact_assets.learning.shower.pixel_operations import PixelGroups
from iact_assets.readers.opening import open_events
from iact_assets.science import metrics
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import GAMMA, PARAMETER_COLUMNS
from iact_assets.science.events import EventBatch
from iact_assets.science.grids import symmetries
from iact_assets.science.images import ImageSet
from iact_assets.science.parameters import image_parameters
from iact_assets.science.processing import image_set_from

CLEANING = Cleaning(8, 4, 2)


def is_gamma(images):
    return images.columns["true_shower_primary_id"] == GAMMA


def miss_deg(images, scores):
    return np.hypot(*(scores[f"reco_fov_{axis}"] - images.columns[f"true_fov_{axis}"] for axis in ("lon", "lat")))


def without_times(images):
    untimed = replace(images.images, peak_time_ns=np.full_like(images.images.peak_time_ns, np.nan))
    return ImageSet(images.camera, untimed, images.columns | image_parameters(untimed, images.camera))


def test_learns_every_task_with_honest_intervals(lst_model, lst_images, rows_by_split):
    test = lst_images.take(rows_by_split(lst_images)[2])
    scores, gammas = lst_model.predict(test), is_gamma(test)
    energy = test.columns["true_energy"]
    assert metrics.roc_auc(gammas, scores["gammaness"]) > 0.82
    assert metrics.energy_error(scores["reco_energy"][gammas], energy[gammas]) < 0.5
    assert np.median(miss_deg(test, scores)[gammas]) < 0.35
    assert 0.55 < np.mean((np.abs(scores["reco_energy"] - energy) <= scores["reco_energy_uncert"])[gammas]) < 0.8
    assert 0.55 < np.mean((miss_deg(test, scores) <= scores["reco_direction_uncert"])[gammas]) < 0.8


def test_obvious_gammas_score_high_and_obvious_hadrons_low(lst_model, lst_images):
    gammaness, bright = lst_model.predict(lst_images)["gammaness"], lst_images.columns["hillas_intensity"] > 800
    assert np.median(gammaness[bright & is_gamma(lst_images)]) > 0.85
    assert np.median(gammaness[bright & ~is_gamma(lst_images)]) < 0.15


def test_turning_the_camera_turns_only_the_direction(lst_model, lst_images):
    images = lst_images.take(np.arange(200))
    turned = turned_at_random(images)
    before, after = lst_model.predict(images), lst_model.predict(turned)
    assert np.median(np.abs(before["reco_fov_lon"] - after["reco_fov_lon"])) > 0.2
    assert np.quantile(np.abs(before["gammaness"] - after["gammaness"]), 0.9) < 2e-3
    assert np.quantile(np.abs(miss_deg(images, before) - miss_deg(turned, after)), 0.9) < 2e-3


def test_the_mirror_option_is_the_same_as_mirroring_the_image(lst_model, lst_images):
    images, camera = lst_images.take(np.arange(100)), lst_images.camera
    flipped_camera = replace(camera, pix_y_m=-camera.pix_y_m)
    flipped = ImageSet(flipped_camera, images.images, images.columns | image_parameters(images.images, flipped_camera))
    network = lst_model.networks[0]
    with torch.no_grad():
        batch = network.encode(flipped, np.arange(100))
        expected = network.answers(batch, network(batch, None)[0])
    mirror = next(index for index, symmetry in enumerate(symmetries(camera)) if symmetry.is_mirror)
    found = lst_model.raw_answers(images, symmetry=mirror)
    assert np.median(np.abs(found["gammaness"] - lst_model.raw_answers(images)["gammaness"])) > 0.01
    for name, sign in (("gammaness", 1), ("reco_fov_lon", -1), ("reco_fov_lat", 1)):
        assert np.quantile(np.abs(found[name] - sign * expected[name].numpy()), 0.9) < 1e-3


def test_pixels_stored_beyond_its_halo_change_nothing(lst_model, lst_images, lst_batches):
    narrow = image_set_from(lst_batches, CLEANING, lst_model.halo_rings)
    assert len(narrow.images.pixel) < len(lst_images.images.pixel) / 3
    np.testing.assert_array_equal(lst_model.predict(narrow)["gammaness"], lst_model.predict(lst_images)["gammaness"])


@pytest.mark.parametrize("left", ["one ring", "no halo", "no times"])
def test_images_with_noise_pixels_removed_are_treated_alike(left, lst_model, lst_images, lst_batches):
    rings = {"one ring": 1, "no halo": 0}
    reduced = image_set_from(lst_batches, CLEANING, rings[left]) if left in rings else without_times(lst_images)
    full, found, gammas = lst_model.predict(lst_images), lst_model.predict(reduced), is_gamma(lst_images)
    assert 0 < np.abs(found["gammaness"] - full["gammaness"]).mean() < 0.2
    assert abs(np.mean(found["gammaness"] - full["gammaness"])) < 0.08
    assert metrics.roc_auc(gammas, found["gammaness"]) > 0.75
    assert abs(metrics.energy_bias(found["reco_energy"][gammas], full["reco_energy"][gammas])) < 0.12


@pytest.mark.parametrize("network", ["default", "cta"])
def test_detail_that_only_one_class_has_is_never_read(network, lst_images, lst_batches, train_briefly):
    bare = without_times(image_set_from(lst_batches, CLEANING, 0))
    gammas = is_gamma(bare)
    mixed = ImageSet.concatenate(
        [bare.take(np.flatnonzero(gammas)[:250]), lst_images.take(np.flatnonzero(~gammas)[:250])]
    )
    model, rows = train_briefly(mixed, network=network, width_factor=1 / 16), np.arange(50)
    assert model.halo_rings == 0
    np.testing.assert_array_equal(
        model.raw_answers(lst_images, rows)["gammaness"], model.raw_answers(bare, rows)["gammaness"]
    )


def test_odd_images_give_finite_scores(lst_model, lst_images):
    camera = lst_images.camera
    ring = camera.neighbors[900]
    line = [
        900,
        ring[0],
        ring[np.argmax(np.linalg.norm(camera.positions_m[ring] - camera.positions_m[ring[0]], axis=1))],
    ]
    charge, times = np.zeros((2, 4, camera.n_pixels), np.float32)
    charge[0, line], charge[1], charge[2, :7], charge[3, :7] = 20, 50, 1e12, 30
    charge[3, 7:] = -1e9
    times[1], times[2], times[3, 0] = np.nan, np.inf, 1e30
    odd = image_set_from([EventBatch(camera, {"event_id": np.arange(4)}, charge, times)], Cleaning(8, 4, 0))
    assert len(odd) == 4
    unknown = {name: np.full(4, np.nan) for name in PARAMETER_COLUMNS if "fov" not in name and "_intensity" not in name}
    for images in (odd, replace(odd, columns=odd.columns | unknown)):
        assert all(np.isfinite(values).all() for values in lst_model.predict(images).values())


def test_truth_is_never_an_input(lst_model, lst_images):
    images = lst_images.take(np.arange(50))
    blind = replace(images, columns={name: values for name, values in images.columns.items() if "true" not in name})
    np.testing.assert_equal(lst_model.predict(blind), lst_model.predict(images))


def test_real_gammas_from_one_place_give_energy_but_not_that_place(
    real_file, train_briefly, rows_by_split, monkeypatch
):
    with open_events(real_file("taiga/gamma_clean_iact01_14_7.txt")) as source:
        images = image_set_from(source.batches(), Cleaning())
    model, held_out = (
        train_briefly(images, max_epochs=5, source_dependent_energy=True),
        images.take(rows_by_split(images)[1]),
    )
    assert model.tasks == ("energy", "direction")
    scores = model.predict(held_out)
    assert metrics.energy_error(scores["reco_energy"], held_out.columns["true_energy"]) < 0.25
    assert np.hypot(*model.source_deg) == pytest.approx(1.2, abs=0.02)
    unassuming = model.copy(assumes_source=False).predict(held_out)["reco_energy"]
    np.testing.assert_array_equal(scores["source_independent_energy"], unassuming)
    assert (scores["reco_energy"] != unassuming).mean() > 0.5
    turned = turned_at_random(held_out)
    turned = turned.take(np.flatnonzero(turned.columns["hillas_intensity"] > 0))
    elsewhere = metrics.energy_error(model.predict(turned)["reco_energy"], turned.columns["true_energy"])
    monkeypatch.setattr(source_energy, "_MOST_UNCERTAINTIES_APART", np.inf)
    assert elsewhere < 0.9 * metrics.energy_error(model.predict(turned)["reco_energy"], turned.columns["true_energy"])

    # The same images, 1 degree further along: a model that had memorised the source would stay behind.
    moved_camera = replace(images.camera, pix_x_m=images.camera.pix_x_m + 1 / images.camera.deg_per_m)
    moved = ImageSet(moved_camera, held_out.images, held_out.columns | image_parameters(held_out.images, moved_camera))
    model.camera = moved_camera
    assert np.median(model.predict(moved)["reco_fov_lat"] - scores["reco_fov_lat"]) == pytest.approx(1, abs=0.01)


def test_pixel_sums_have_the_gradients_of_plain_indexing(lst_model, lst_images):
    batch = lst_model.networks[0].encode(lst_images, np.arange(5))
    groups, image = PixelGroups(batch), batch.image_of_pixel
    by_image = torch.randn(5, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    weights, scale = batch.pixel_values[:, -2:].T.contiguous(), batch.pixel_values[:, :3]
    ours = groups.sum_over_image(groups.spread_over_image(by_image) * scale, weights)
    plain = torch.cat([torch.zeros(5, 3).index_add(0, image, by_image[image] * scale * w[:, None]) for w in weights], 1)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(sums.square().sum(), by_image) for sums in (ours, plain)), rtol=1e-4, atol=1e-4
    )
