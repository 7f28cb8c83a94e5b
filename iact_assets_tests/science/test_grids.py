import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.camera import Camera
from iact_assets.science.grids import square_grid, symmetries
from iact_assets.science.known_cameras import lst_camera, taiga_camera

LATTICES = ["CHEC", "FACT", "FlashCam", "HESS-I", "LSTCam", "MAGICCam", "VERITAS", "square"]


def test_the_papers_shapes():
    assert square_grid(taiga_camera(), "oblique").shape == (31, 30)
    assert square_grid(lst_camera(), "shifted").shape == (55, 47)


@pytest.mark.parametrize("layout", ["oblique", "shifted"])
@pytest.mark.parametrize("camera_pair", LATTICES, indirect=True)
def test_grids_lose_nothing_and_keep_neighbours_together(camera_pair, layout, rng):
    camera, _ = camera_pair
    grid, values = square_grid(camera, layout), rng.integers(1, 100, (2, camera.n_pixels)).astype(float)
    np.testing.assert_array_equal(grid.from_grid(grid.to_grid(values)), values)
    assert grid.to_grid(values).sum() == values.sum()
    pixel, slot = np.nonzero(camera.neighbors >= 0)
    other = camera.neighbors[pixel, slot]
    assert max(np.abs(axis[pixel] - axis[other]).max() for axis in (grid.row, grid.column)) == 1


@given(st.floats(0, 360), st.integers(0, 2**32 - 1))
def test_any_rotation_and_pixel_order_gives_as_small_a_grid(angle_deg, seed):
    points = np.random.default_rng(seed).permutation(taiga_camera().positions_m @ [1, 1j])
    points = points * np.exp(1j * np.radians(angle_deg))
    grid = square_grid(Camera.from_positions("turned", points.real, points.imag, 4.75))
    assert (grid.shape, grid.occupied.sum()) == ((31, 30), 560)


@pytest.mark.parametrize("camera_pair", LATTICES, indirect=True)
def test_symmetries_move_pixels_and_directions_alike(camera_pair):
    camera, _ = camera_pair
    directions = np.column_stack([camera.fov_lon_deg, camera.fov_lat_deg])
    found = symmetries(camera)
    assert len(found) > 1
    np.testing.assert_array_equal(found[0].destination, np.arange(camera.n_pixels))
    for symmetry in found:
        stays = symmetry.destination >= 0
        assert len(np.unique(symmetry.destination[stays])) == stays.sum()
        assert np.linalg.det(symmetry.matrix) == pytest.approx(-1 if symmetry.is_mirror else 1)
        turned_back = directions[symmetry.destination[stays]] @ symmetry.matrix
        np.testing.assert_allclose(turned_back, directions[stays], atol=0.25 * camera.pixel_width_deg.max())


def test_pixels_kept_by_the_symmetries():
    assert (symmetries(taiga_camera())[1].destination >= 0).sum() == 525
    kept = {(each.is_mirror, (each.destination >= 0).sum()) for each in symmetries(lst_camera())}
    assert kept == {(False, 1855), (True, 1771)}


def test_one_hot_pixel_on_the_turned_lattice():
    camera, image = lst_camera(), np.zeros(1855)
    image[1234] = 1
    square = square_grid(camera, "shifted").to_grid(image)
    assert np.count_nonzero(square) == 1
    assert np.argmax(square_grid(camera, "shifted").from_grid(square)) == 1234


def test_pixels_on_no_lattice_are_refused(rng):
    x_m, y_m = rng.random((2, 300))
    with pytest.raises(ValueError, match="lattice"):
        square_grid(Camera.from_positions("scattered", x_m, y_m, 1))
