import json

import pytest

from iact_assets_tests.small_analysis import QUICK_SETTINGS, event_arrays

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def few_gammas(home, monkeypatch):
    monkeypatch.setattr("iact_assets.simulation.stand_ins._EVENTS", 2500)
    home.configure(QUICK_SETTINGS.replace("pretrain = false", "").replace("[50]", "[50, 60]"))
    return home


def _were_pretrained(home):
    rows = home.rows("SELECT settings FROM models WHERE architecture = 'default'")
    return [json.loads(settings)["pretrain"] for (settings,) in rows]


def test_all_cuts_of_a_small_sample_share_one_head_start(few_gammas):
    few_gammas.drop("gammas.npz", "gamma", slice(0, 400))
    few_gammas.iact("run", "--until", "features")
    few_gammas.iact("train")
    assert _were_pretrained(few_gammas) == [True, True]
    assert len(few_gammas.objects("pretrained")) == 1
    assert few_gammas.rows("SELECT DISTINCT tasks, from_our_simulator FROM models") == [(["energy"], False)]


def test_training_goes_ahead_if_no_stand_in_survives_the_cleaning(few_gammas):
    settings = (few_gammas.root / "iact.toml").read_text()
    few_gammas.configure(f"{settings}[cleaning]\npicture_threshold_pe = 14e4\nboundary_threshold_pe = 7e4\n")
    few_gammas.drop("gammas.npz", "gamma", slice(0, 400), image=1e4 * event_arrays("gamma", slice(0, 400))["image"])
    few_gammas.iact("run", "--until", "features")
    few_gammas.iact("train", "--cut", 50)
    assert _were_pretrained(few_gammas) == [False]


def test_files_from_our_simulator_get_none(few_gammas):
    few_gammas.iact("simulate", "--camera", "taiga", "--particle", "gamma", "--events", 600)
    few_gammas.iact("run", "--until", "features")
    few_gammas.iact("train", "--cut", 50)
    assert _were_pretrained(few_gammas) == [False]
    assert not few_gammas.objects("pretrained")
