import numpy as np
import pytest
from ctapipe.image import dilate

from iact_assets.science.cleaning import tailcuts
from iact_assets.science.images import ALL_PIXELS, SparseImages, sparsify
from iact_assets.science.known_cameras import taiga_camera


@pytest.mark.parametrize("halo_rings", [0, 1, 2])
@pytest.mark.parametrize("camera_pair", ["LSTCam", "square"], indirect=True)
def test_halo_is_ctapipes_dilation(camera_pair, shower_images, halo_rings):
    camera, geometry = camera_pair
    charge_pe, peak_time_ns = shower_images(camera, 100)
    selection, rows = tailcuts(charge_pe, camera, 10, 5, 2), np.arange(1, 100)
    mask = grown = selection.mask()[rows]
    images = sparsify(charge_pe, peak_time_ns, selection, rows, camera, halo_rings)
    for _ in range(halo_rings):
        grown = np.array([dilate(geometry, image) for image in grown])
    np.testing.assert_array_equal(images.dense_charge(camera.n_pixels), charge_pe[rows] * mask)
    np.testing.assert_array_equal(images.dense_charge(camera.n_pixels, cleaned=False), charge_pe[rows] * grown)
    assert len(images.pixel) == grown.sum()
    np.testing.assert_array_equal(images.peak_time_ns, peak_time_ns[np.repeat(rows, grown.sum(axis=1)), images.pixel])


def test_all_pixels_leaves_out_only_those_not_read_out(shower_images):
    camera = taiga_camera()
    charge_pe, _ = shower_images(camera, 5)
    charge_pe[:, :28], charge_pe[:, 28] = 0, np.nan
    images = sparsify(charge_pe, None, tailcuts(charge_pe, camera, 14, 7, 0), np.arange(5), camera, ALL_PIXELS)
    assert np.diff(images.offsets).tolist() == [560 - 29] * 5
    assert np.isnan(images.peak_time_ns).all()
    np.testing.assert_array_equal(images.dense_charge(560, cleaned=False), np.nan_to_num(charge_pe))


def test_take_and_concatenate(shower_images):
    camera = taiga_camera()
    charge_pe, _ = shower_images(camera, 6)
    images = sparsify(charge_pe, None, tailcuts(charge_pe, camera, 14, 7, 0), np.arange(6), camera, 1)
    joined = SparseImages.concatenate([images.take(np.array(rows, int)) for rows in ([4, 1], [], [1, 5])])
    np.testing.assert_array_equal(joined.dense_charge(560), images.dense_charge(560)[[4, 1, 1, 5]])
