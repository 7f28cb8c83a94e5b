import numpy as np
import pytest

from iact_assets.api import open_home
from iact_assets.store.layout import StoreError


def test_tensors_and_features_describe_the_same_rows(trained_once):
    analysis = open_home(trained_once.root)
    charge_pe, features = analysis.tensors(cut=300, split="train", limit=100)
    assert charge_pe.shape == (100, 31, 30)
    np.testing.assert_allclose(charge_pe.sum((1, 2)), features["hillas_intensity"], rtol=1e-5)
    assert features["split"].unique().to_list() == ["train"]
    assert len(analysis.features("taiga", 300, "train")) == len(analysis.images(cut=300, split="train"))


def test_the_loaded_champion_repeats_the_stored_predictions(trained_once):
    analysis = open_home(trained_once.root)
    images = analysis.images(cut=50, limit=20)
    stored = dict(analysis.sql("SELECT image_uid, gammaness FROM predictions").rows())
    expected = [stored[uid] for uid in images.columns["image_uid"]]
    np.testing.assert_allclose(analysis.model().predict(images)["gammaness"], expected, atol=1e-4)


def test_an_event_is_plotted_by_its_key(trained_once):
    analysis = open_home(trained_once.root)
    event = analysis.features().row(7, named=True)
    assert f"event {event['event_id']}" in analysis.plot_event(event["image_uid"]).get_suptitle()
    with pytest.raises(StoreError, match="No stored image"):
        analysis.plot_event(1)


def test_a_mistyped_home_is_not_created(tmp_path):
    with pytest.raises(StoreError, match="no analysis"):
        open_home(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
