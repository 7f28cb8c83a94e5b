import json
from dataclasses import replace

import numpy as np
import pytest

from iact_assets.learning.model import DESCRIPTION_FILE, WEIGHTS_FILE, load_model
from iact_assets.science.columns import SCORE_COLUMNS
from iact_assets.science.images import ImageSet


@pytest.fixture(scope="module", params=["default", "taiga", "cta"])
def model(request, taiga_images, train_briefly):
    return train_briefly(taiga_images, network=request.param, width_factor=1 / 8)


def test_a_checkpoint_holds_all_that_prediction_needs(model, taiga_images, tmp_path):
    model.save(tmp_path)
    loaded = load_model(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "weights.safetensors"}
    assert json.loads((tmp_path / DESCRIPTION_FILE).read_text())["class_order"] == ["hadron", "gamma"]
    assert (loaded.settings, loaded.history, loaded.halo_rings) == (model.settings, model.history, model.halo_rings)
    np.testing.assert_equal(loaded.predict(taiga_images), model.predict(taiga_images))


@pytest.mark.parametrize("n_rows", [0, 1, 5])
def test_scores_have_one_row_per_image(n_rows, model, taiga_images):
    scores = model.predict(taiga_images, np.arange(n_rows))
    assert set(scores) <= set(SCORE_COLUMNS)
    assert {(values.shape, values.dtype.name) for values in scores.values()} == {((n_rows,), "float32")}
    assert len(model.latent(taiga_images, np.arange(n_rows))) == n_rows


def test_pixel_order_makes_no_difference(model, taiga_images, rng):
    images, order = taiga_images.take(np.arange(40)), rng.permutation(560)
    camera = replace(
        images.camera, name="other", pix_x_m=images.camera.pix_x_m[order], pix_y_m=images.camera.pix_y_m[order]
    )
    renumbered = replace(images.images, pixel=np.argsort(order).astype(np.uint16)[images.images.pixel])
    expected = model.raw_answers(images)["gammaness"]
    assert expected.std() > 1e-4
    np.testing.assert_allclose(
        model.raw_answers(ImageSet(camera, renumbered, images.columns))["gammaness"], expected, atol=1e-5
    )


def test_another_telescope_type_is_refused(lst_model, lst_images, taiga_images, train_briefly):
    with pytest.raises(ValueError, match=r"trained for LST \(1855 pixels.*from TAIGA"):
        lst_model.predict(taiga_images)
    with pytest.raises(ValueError, match="focal length 16 m"):
        lst_model.predict(replace(lst_images, camera=replace(lst_images.camera, equivalent_focal_length_m=16.0)))
    with pytest.raises(ValueError, match="another telescope type"):
        train_briefly(taiga_images, parent=lst_model)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        (WEIGHTS_FILE, lambda data: data[:1000], "usable model"),
        (DESCRIPTION_FILE, lambda data: data[:1000], "usable model"),
        (DESCRIPTION_FILE, lambda data: data.replace(b'"format_version": 1', b'"format_version": 9'), "version 9"),
        (DESCRIPTION_FILE, lambda data: data.replace(b'["hadron", "gamma"]', b'["gamma", "hadron"]'), "classes"),
    ],
)
def test_a_bad_checkpoint_is_refused_by_name(name, damage, cause, lst_model, tmp_path):
    lst_model.save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=f"{tmp_path.name}.*{cause}"):
        load_model(tmp_path)
