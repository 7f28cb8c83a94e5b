import numpy as np
import pytest
from ctapipe.image import apply_time_delta_cleaning, tailcuts_clean
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.camera import Camera
from iact_assets.science.cleaning import tailcuts
from iact_assets.science.cleaning_lstchain import cleaning_levels, lstchain_cleaning
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.events import Pedestals
from iact_assets.science.known_cameras import lst_camera, taiga_camera

LSTCHAIN = default_cleaning("LST", "lstchain")


def tailcut_mask(charge_pe, camera, cleaning):
    levels = cleaning.picture_threshold_pe, cleaning.boundary_threshold_pe, cleaning.min_picture_neighbors
    return tailcuts(charge_pe, camera, *levels).mask()


def pedestals(n_pixels, quantile95_pe=4.0, std_pe=1.0):
    return Pedestals(np.ones(n_pixels), np.full(n_pixels, std_pe), quantile95_pe, np.zeros(n_pixels, bool))


@pytest.mark.parametrize("min_neighbors", [0, 1, 2, 3])
def test_masks_are_ctapipes(camera_pair, min_neighbors, rng):
    camera, geometry = camera_pair
    charge_pe = rng.exponential(4.0, (70, camera.n_pixels)).round().astype(np.float32)  # many sit on a threshold
    ours = tailcut_mask(charge_pe, camera, Cleaning(8, 4, min_neighbors))
    theirs = [tailcuts_clean(geometry, image, 8, 4, min_number_picture_neighbors=min_neighbors) for image in charge_pe]
    assert 0 < ours.mean() < 1
    np.testing.assert_array_equal(ours, theirs)


def test_thresholds_are_inclusive():
    camera = lst_camera()
    second = camera.neighbors[0, 0]
    triangle = [0, second, np.intersect1d(camera.neighbors[0], camera.neighbors[second])[-1]]
    charge_pe = np.zeros((2, camera.n_pixels), np.float32)
    charge_pe[0, triangle], charge_pe[1, triangle] = 8, np.nextafter(np.float32(8), 0)
    mask = tailcut_mask(charge_pe, camera, Cleaning(8, 4, 2))
    assert set(np.flatnonzero(mask[0])) == set(triangle)
    assert not mask[1].any()


@pytest.mark.parametrize(
    ("row_pe", "kept"),
    [
        ([0, 14, 7, 7, 0], [0, 1, 1, 0, 0]),
        ([0, 99, 6, 0, 0], [0, 0, 0, 0, 0]),
        ([13, 13, 13, 0, 0], [0, 0, 0, 0, 0]),
        ([7, 14, np.nan, 14, -9], [1, 1, 0, 0, 0]),
    ],
)
def test_taiga_rule_on_a_row_of_pixels(row_pe, kept):
    camera = Camera.from_positions("row", np.arange(5) * 0.03, np.zeros(5), 4.75)
    assert tailcut_mask(np.array([row_pe]), camera, default_cleaning("TAIGA"))[0].tolist() == kept


@given(st.integers(0, 2**32 - 1), st.floats(1, 10), st.floats(0, 10), st.floats(0, 5), st.integers(0, 3))
def test_higher_levels_keep_a_subset(seed, boundary_pe, gap_pe, raise_pe, min_neighbors):
    camera = taiga_camera()
    charge_pe = np.random.default_rng(seed).exponential(6, (5, camera.n_pixels)).astype(np.float32)
    low = tailcut_mask(charge_pe, camera, Cleaning(boundary_pe + gap_pe, boundary_pe, min_neighbors))
    high = tailcut_mask(
        charge_pe, camera, Cleaning(boundary_pe + gap_pe + raise_pe, boundary_pe + raise_pe, min_neighbors + 1)
    )
    assert not (high & ~low).any()
    assert (charge_pe[low] >= np.float32(boundary_pe)).all()


def test_images_of_another_camera_are_refused():
    with pytest.raises(ValueError, match="1855 pixels"):
        tailcut_mask(np.zeros((2, 560), np.float32), lst_camera(), Cleaning())


def test_lstchain_steps_against_ctapipes_functions(camera_pair, shower_images, rng):
    camera, geometry = camera_pair
    charge_pe, peak_time_ns = shower_images(camera, 30)
    noise = pedestals(camera.n_pixels, std_pe=rng.uniform(1, 8, camera.n_pixels))
    picture_pe = np.maximum(8, noise.mean_pe + 2.5 * noise.std_pe)
    steps = []
    for image, times in zip(charge_pe, peak_time_ns, strict=True):
        first = tailcuts_clean(geometry, image, picture_pe, 4, min_number_picture_neighbors=2)
        second = apply_time_delta_cleaning(geometry, first, times, 1, 2)
        top_pe = np.sort(image)[-3:].mean()
        steps.append([first, second, second & (image >= 0.03 * top_pe) if top_pe >= 267 else second])
    assert (np.diff(np.sum(steps, axis=(0, 2))) < 0).all()
    ours = lstchain_cleaning(charge_pe, peak_time_ns, camera, LSTCHAIN, noise).mask()
    np.testing.assert_array_equal(ours, np.array(steps)[:, -1])


@pytest.mark.parametrize(
    ("quantile95_pe", "picture_pe"),
    [(3.95, 8), (5.84, 8), (5.85, 10), (8, 12), (10, 14), (11, 16), (11.67, 18), (40, 18)],
)
def test_lstchain_levels_follow_the_noise(quantile95_pe, picture_pe):
    assert cleaning_levels(LSTCHAIN, pedestals(3, quantile95_pe)) == (picture_pe, picture_pe / 2)


def test_configured_levels_are_a_floor_and_can_be_fixed():
    assert cleaning_levels(LSTCHAIN, None) == (8, 4)
    assert cleaning_levels(Cleaning(12, 6, method="lstchain"), pedestals(3)) == (12, 6)
    assert cleaning_levels(Cleaning(8, 4, method="lstchain", levels_from_noise=False), pedestals(3, 40)) == (8, 4)


@pytest.mark.parametrize(
    "bad",
    [
        {"boundary_threshold_pe": 11},
        {"picture_threshold_pe": np.nan},
        {"min_picture_neighbors": 7},
        {"method": "mars"},
        {"dynamic_fraction": 3},
        {"time_limit_ns": -1},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Cleaning(**bad)
