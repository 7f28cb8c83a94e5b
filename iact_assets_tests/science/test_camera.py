import json
from dataclasses import replace

import numpy as np
import pytest

from iact_assets.readers.cameras import read_camera
from iact_assets.science.camera import Camera
from iact_assets.science.known_cameras import known_type_of, lst_camera, taiga_camera


def test_neighbours_and_border_are_ctapipes(camera_pair):
    camera, geometry = camera_pair
    assert [sorted(row[row >= 0]) for row in camera.neighbors] == geometry.neighbors
    for width, ring in enumerate(camera.border_rings, start=1):
        np.testing.assert_array_equal(ring, geometry.get_border_pixel_mask(width))


def test_pixel_shape_follows_from_positions(camera_pair):
    camera, _ = camera_pair
    assert Camera.from_positions("", camera.pix_x_m, camera.pix_y_m, 1).pixel_shape == camera.pixel_shape


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("TAIGA-560.txt", taiga_camera()),
        ("LSTCam.camgeom.fits.gz", lst_camera()),
        ("TAIGA-595.txt", None),
        ("NectarCam.camgeom.fits.gz", None),
    ],
)
def test_built_in_cameras_are_the_real_ones(name, known, real_file):
    assert known_type_of(read_camera(real_file(f"cameras/{name}"))) is known


def test_a_type_is_positions_and_focal_length_in_any_order(rng):
    lst, order = lst_camera(), rng.permutation(1855)
    shuffled = Camera.from_positions("other", lst.pix_x_m[order] + 9e-4, lst.pix_y_m[order], 28.2, 29.237)
    np.testing.assert_array_equal(shuffled.pixel_order_in(lst), order)
    assert replace(shuffled, pix_x_m=shuffled.pix_x_m + 2e-4).pixel_order_in(lst) is None
    assert replace(shuffled, equivalent_focal_length_m=28.3).pixel_order_in(lst) is None


def test_round_trip_through_json():
    camera = Camera.from_dict(json.loads(json.dumps(taiga_camera().to_dict())))
    assert camera.to_dict() == taiga_camera().to_dict()
    np.testing.assert_array_equal(camera.neighbors, taiga_camera().neighbors)


@pytest.mark.parametrize(
    ("x_m", "focal_length_m", "cause"),
    [([0, 1], 1, "2 pixels"), ([0, 1, 1], 1, "same position"), ([0, 1, np.nan], 1, "finite"), ([0, 1, 2], 0, "focal")],
)
def test_impossible_cameras_are_refused(x_m, focal_length_m, cause):
    with pytest.raises(ValueError, match=cause):
        Camera.from_positions("bad", np.array(x_m), np.zeros(len(x_m)), focal_length_m)
