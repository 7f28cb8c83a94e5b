import io
import zipfile

import numpy as np
import pytest

from iact_assets.readers import limits, plain_arrays
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.known_cameras import taiga_camera

X_M, Y_M = np.indices((3, 3)).reshape(2, 9) * 0.01


@pytest.fixture
def saved(tmp_path):
    def save(name="events.npz", **arrays):
        arrays = {"image": np.ones((5, 9)), "pix_x": X_M, "pix_y": Y_M, "focal_length": 2} | arrays
        np.savez_compressed(tmp_path / name, **{name: value for name, value in arrays.items() if value is not None})
        return tmp_path / name

    return save


def test_the_observed_taiga_run(read, real_file):
    path = real_file("taiga/observed_2017-10-28.npz")
    contents = read(path)
    np.testing.assert_array_equal(contents.charge_pe, np.load(path)["image"])
    assert contents.batches[0].camera.pixel_order_in(taiga_camera()) is not None
    assert set(contents.column("obs_id")) == {281017}


@pytest.mark.parametrize("store", [np.float32, np.asfortranarray, np.int16, lambda values: values.astype(">f8")])
def test_values_for_each_image_or_for_all(store, saved, read, rng, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_ROWS_PER_BATCH", 2)
    image, peak_time = rng.integers(0, 99, (2, 5, 9))
    contents = read(
        saved(image=store(image), peak_time=store(peak_time), tel_id=3, true_energy=np.arange(1, 6), extra=1)
    )
    assert len(contents.batches) == 3
    np.testing.assert_array_equal(contents.charge_pe, image)
    np.testing.assert_array_equal(np.concatenate([batch.peak_time_ns for batch in contents.batches]), peak_time)
    assert [contents.column(name).tolist() for name in ("tel_id", "true_energy")] == [[3] * 5, [1, 2, 3, 4, 5]]
    assert contents.batches[0].camera.pixel_shape == "square"
    assert "extra" in contents.info.notes[0]


def test_images_with_no_numbers_get_keys_of_their_own(saved, read, rng):
    features = read(saved(image=rng.uniform(20, 90, (5, 9)))).features(Cleaning())
    assert len(set(features["image_uid"])) == len(set(features["shower_uid"])) == 5


def test_only_a_simulation_is_labelled_by_its_name(saved, read, refusal):
    assert read(saved("gamma_source.npz")).column("true_shower_primary_id")[0] == -1
    assert read(saved("proton.npz", true_energy=1.0)).column("true_shower_primary_id")[0] == 101
    assert read(saved(), "gamma").column("true_shower_primary_id")[0] == 0
    assert "records primary 101" in refusal(saved(true_shower_primary_id=101), "gamma")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"image": np.ones((5, 1855))}, "`image` has 1855 pixels but `pix_x` has 9"),
        ({"image": np.ones((5, 3, 3))}, "`image` has the shape (5, 3, 3)"),
        ({"focal_length": None}, "`focal_length`"),
        ({"focal_length": -1}, "focal length"),
        ({"pix_x": 100 * X_M, "pix_y": 100 * Y_M}, "in m"),
        ({"pix_y": np.ones(8)}, "`pix_y`"),
        ({"event_id": [1, 2]}, "`event_id`"),
        ({"event_id": 1.5}, "whole numbers"),
        ({"peak_time": np.ones((4, 9))}, "`peak_time`"),
        ({"obs_id": np.array([{"any": "object"}])}, "pickles are never loaded"),
    ],
)
def test_bad_arrays_are_named(arrays, cause, saved, refusal):
    assert cause in refusal(saved(**arrays))


def test_a_header_that_declares_more_than_there_is(saved, refusal):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 9)})
    with zipfile.ZipFile(path := saved(image=None), "a") as archive:
        archive.writestr("image.npy", header.getvalue())
    assert "declares the shape (1000000000000, 9)" in refusal(path)


def test_an_archive_that_unpacks_out_of_all_proportion(saved, refusal, monkeypatch):
    monkeypatch.setattr(plain_arrays, "_LARGEST_UNCHECKED_BYTES", 10**6)
    assert "times its packed size" in refusal(saved(image=np.zeros((100_000, 9))))
