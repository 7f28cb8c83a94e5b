from dataclasses import replace

import numpy as np
import pytest
import torch

from iact_assets.learning.grid.inputs import GridInputs
from iact_assets.learning.loop.feeding import CardFeed, DirectFeed, Lesson
from iact_assets.learning.loop.targets import ENERGY_TEV, teaching_rows
from iact_assets.science.grids import square_grid, symmetries
from iact_assets.science.images import ImageSet


def lesson_of(images, n_rows):
    return Lesson(images, *teaching_rows(images.columns, np.arange(n_rows), ("energy",)))


@pytest.mark.parametrize("turn", [0, 1, 4])
def test_each_pixel_lands_in_its_cell(turn, taiga_images):
    camera, rows = taiga_images.camera, np.array([7, 3, 300])
    inputs = GridInputs(camera, "oblique", with_time_and_mask=False, charge_gain=1.0)
    grids = inputs(inputs.encode(taiga_images, rows, False, False), torch.full((3,), turn))
    charge, destination = (
        taiga_images.images.take(rows).dense_charge(camera.n_pixels) / 4,
        symmetries(camera)[turn].destination,
    )
    expected = np.zeros_like(charge)
    expected[:, destination[destination >= 0]] = (charge / np.sqrt(1 + charge))[:, destination >= 0]
    assert expected.sum() > 0
    np.testing.assert_allclose(grids[:, 0], square_grid(camera).to_grid(expected), rtol=1e-6)


def test_the_card_makes_the_same_grids_from_padded_batches(lst_images):
    inputs = GridInputs(lst_images.camera, "shifted", with_time_and_mask=True, charge_gain=1.0)
    shard, rows, symmetry = (
        inputs.encode(lst_images, np.arange(9), True, True),
        [8, 2, 2, 5],
        torch.tensor([0, 3, 7, 11]),
    )
    expected = inputs(inputs.encode(lst_images, np.array(rows), True, True), symmetry)
    found = inputs.blank.repeat(4, 1, 1, 1)
    inputs.scatter_anywhere(shard.take(torch.tensor(rows), 9000), symmetry, found.flatten(1, 2))
    torch.testing.assert_close(found.permute(0, 3, 1, 2), expected)
    assert (expected[:, 2].sum(dim=(1, 2)) == 1855).all()
    assert expected[:, 1].std() > 0


def test_times_count_from_the_image(lst_images):
    inputs, images = GridInputs(lst_images.camera, "shifted", True, 1.0), lst_images.take(np.arange(5))
    later = ImageSet(
        images.camera, replace(images.images, peak_time_ns=images.images.peak_time_ns + 40), images.columns
    )
    torch.testing.assert_close(
        *(inputs.encode(each, np.arange(5), True, True).pixel_values for each in (images, later))
    )


@pytest.mark.parametrize(("max_bytes", "is_resident"), [(10**9, True), (5 * 10**5, False)])
def test_resident_and_streamed_shards_give_the_direct_batches(max_bytes, is_resident, lst_model, lst_images):
    network, lesson = lst_model.networks[0], lesson_of(lst_images, 300)
    feed = CardFeed(network, lesson, 32, torch.device("cpu"), max_bytes)
    assert feed.is_resident == is_resident
    for selection, batch in zip(feed.batches(None), DirectFeed(network, lesson, 32).batches(None), strict=True):
        padded = selection.shard.take(selection.rows, selection.n_pixels + 50)
        torch.testing.assert_close(padded.targets, batch.targets)
        torch.testing.assert_close(network(padded, None)[0], network(batch, None)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("max_bytes", [None, 10**9, 5 * 10**5])
def test_an_epoch_shows_every_image_in_a_new_order(max_bytes, lst_model, lst_images, rng):
    network, lesson = lst_model.networks[0], lesson_of(lst_images, 300)
    feed = (
        CardFeed(network, lesson, 32, torch.device("cpu"), max_bytes) if max_bytes else DirectFeed(network, lesson, 32)
    )
    first, second = (
        np.concatenate(
            [(given.gathered() if max_bytes else given).targets[:, ENERGY_TEV] for given in feed.batches(rng)]
        )
        for _ in range(2)
    )
    assert len(first) == 320
    assert set(first) == set(lesson.targets[:, ENERGY_TEV])
    assert (first != second).mean() > 0.9


def test_a_set_larger_than_the_window_is_read_part_by_part_and_still_mixed(lst_model, lst_images, rng, monkeypatch):
    monkeypatch.setattr("iact_assets.learning.loop.feeding.WINDOW_BYTES", 5 * 10**6)
    monkeypatch.setattr("iact_assets.learning.loop.feeding._STRETCHES_PER_WINDOW", 10)
    lesson = Lesson(lst_images, np.arange(960), np.arange(960.0)[:, None])
    order = np.concatenate(
        [batch.targets[:, 0] for batch in DirectFeed(lst_model.networks[0], lesson, 32).batches(rng)]
    )
    assert sorted(order) == list(range(960))
    first_window = np.sort(order[:240])
    assert np.sum(np.diff(first_window) > 1) < 10 and np.ptp(first_window) > 480
    assert np.median(np.abs(np.diff(order[:240]))) > 24
