import json

import pytest

from iact_assets_tests.small_analysis import QUICK_SETTINGS

pytestmark = pytest.mark.usefixtures("blank_figures")

CHAMPION = "SELECT model_id FROM models WHERE is_champion"
NETWORKS = "SELECT count(*) FROM models WHERE kind = 'supervised'"


def test_a_run_fills_the_views_and_a_second_does_nothing(trained_once):
    home = trained_once
    above_cut = home.value("SELECT count(*) FROM hillas_features WHERE hillas_intensity >= 50")
    joined = """SELECT count(*), count(gammaness), count(DISTINCT image_uid)
        FROM predictions JOIN hillas_features USING (image_uid)"""
    assert home.rows(joined) == [(above_cut,) * 3]
    aucs = home.rows("SELECT value FROM evaluation WHERE metric = 'auc' AND split = 'test' AND binned_by IS NULL")
    assert len(aucs) == 3
    assert max(aucs)[0] > 0.7
    assert (
        home.value("SELECT max(n) FROM (SELECT count(DISTINCT split) n FROM hillas_features GROUP BY shower_uid)") == 1
    )
    assert home.value("SELECT count(*) FROM duckdb_columns() WHERE NOT internal AND comment IS NULL") == 0

    objects = home.objects()
    assert "Everything is up to date" in home.iact("run").err
    assert home.objects() == objects


def test_an_observed_run_is_scored_without_retraining(trained_home):
    before = trained_home.objects("predictions")
    trained_home.drop("second_night.npz", "observed", slice(200, 400))
    assert "cnn_checkpoint" not in trained_home.iact("run").err
    assert len(trained_home.objects("predictions") - before) == 2  # the file's, and the totals of its shelf
    assert trained_home.value("SELECT count(*) FROM run_quality") == 2

    trained_home.iact("withdraw", trained_home.root / "inbox" / "second_night.npz")
    assert trained_home.value("SELECT count(*) FROM predictions WHERE file_id LIKE 'second%'") == 0


def test_a_copy_of_a_labelled_file_retrains_nothing(trained_home):
    inbox = trained_home.root / "inbox"
    (inbox / "again.npz").write_bytes((inbox / "gammas.npz").read_bytes())
    assert "cnn_checkpoint" not in trained_home.iact("run").err
    assert trained_home.value("SELECT count(*) = count(DISTINCT image_uid) FROM predictions")


def test_new_simulations_retrain_and_move_no_shower(trained_home):
    splits = set(trained_home.rows("SELECT shower_uid, split FROM hillas_features"))
    trained_home.drop("more.npz", "gamma", slice(500, 800))
    trained_home.iact("run")
    assert trained_home.value(NETWORKS) == 2
    assert splits < set(trained_home.rows("SELECT shower_uid, split FROM hillas_features"))
    assert "validation images" in trained_home.value("SELECT reason FROM promotions ORDER BY decided_at DESC")


def test_a_worse_network_is_refused_until_a_user_promotes_it(trained_home):
    home = trained_home
    home.configure(QUICK_SETTINGS.replace("max_epochs = 1", "max_epochs = 12"))
    home.iact("run")
    good, baselines = home.value(CHAMPION), home.objects("hillas_baseline")
    home.configure(QUICK_SETTINGS + "learning_rate_factor = 1e-6\n")
    home.iact("run")
    assert home.objects("hillas_baseline") == baselines
    action, bad, reason = home.rows("SELECT action, model_id, reason FROM promotions ORDER BY decided_at DESC")[0]
    assert (action, home.value(CHAMPION)) == ("refuse", good)
    assert reason.startswith(f"worse than {good}")
    assert "learning_rate_factor" in home.iact("models", "compare", good, bad).out

    home.iact("models", "promote", bad)
    home.iact("run")
    assert home.rows("SELECT DISTINCT model_id FROM predictions") == [(bad,)]
    home.iact("models", "rollback")
    home.iact("run")
    assert home.rows("SELECT DISTINCT model_id FROM predictions") == [(good,)]
    assert f"rolled back from {bad}" in home.iact("models", "history").out


def test_a_pinned_champion_stays_until_unpinned(trained_home):
    home, first = trained_home, trained_home.value(CHAMPION)
    home.iact("models", "pin")
    home.configure(QUICK_SETTINGS.replace("max_epochs = 1", "max_epochs = 12"))
    home.iact("run")
    newest = home.value("SELECT model_id FROM models WHERE kind = 'supervised' AND is_latest")
    assert home.value(CHAMPION) == first != newest
    assert "is pinned" in home.iact("models", "promote", newest, status=1).err
    home.iact("models", "unpin")
    home.iact("run")
    assert home.value(CHAMPION) == newest


def test_new_cleaning_replaces_the_champion(trained_home):
    trained_home.configure(QUICK_SETTINGS + "[cleaning]\npicture_threshold_pe = 16\n")
    trained_home.iact("run")
    cleaning = json.loads(trained_home.value("SELECT cleaning FROM models WHERE is_champion"))
    assert cleaning["picture_threshold_pe"] == 16
    assert trained_home.rows("SELECT DISTINCT model_id FROM predictions") == trained_home.rows(CHAMPION)


def test_a_removed_cut_leaves_the_predictions(trained_home):
    trained_home.configure(QUICK_SETTINGS.replace("[50]", "[60]"))
    trained_home.iact("run")
    assert trained_home.rows("SELECT DISTINCT intensity_cut FROM predictions") == [(60,)]


def test_withdrawing_all_simulations_settles(trained_home):
    trained_home.iact("withdraw", *(trained_home.root / "inbox" / name for name in ("gammas.npz", "protons.npz")))
    trained_home.iact("run")
    assert "Out of date" not in trained_home.iact("status").out


def test_a_failed_step_is_reported_and_the_next_run_mends_it(trained_home, monkeypatch):
    def out_of_memory(*arguments, **options):
        raise MemoryError("no room on the card")

    trained_home.configure(QUICK_SETTINGS + "seed = 1\n")
    with monkeypatch.context() as patch:
        patch.setattr("iact_assets.pipeline.models.checkpoint.train_model", out_of_memory)
        assert "no room on the card" in trained_home.iact("run", status=1).err
    assert "failed: cnn_checkpoint above 50 p.e.: TAIGA: MemoryError" in trained_home.iact("status").out
    assert trained_home.value("SELECT count(*) FROM predictions") > 0
    trained_home.iact("run")
    assert "failed:" not in trained_home.iact("status").out


@pytest.mark.parametrize("network", ['"taiga"', '"taiga"\ncleaned = false'])
def test_a_papers_network_trains_from_the_store(trained_home, network):
    trained_home.configure(QUICK_SETTINGS + f"network = {network}\n")
    trained_home.iact("run")
    query = "SELECT count(*) FROM evaluation JOIN models USING (model_id) WHERE architecture = 'taiga'"
    assert trained_home.value(query) > 0


def test_parameters_only_files_get_a_baseline(home, real_file):
    outcome = home.iact("run", *real_file("ctapipe").glob("*.v1.*"))
    assert "a network needs images" in outcome.out
    assert home.rows("SELECT DISTINCT kind FROM models") == [("baseline",)]
    assert home.value("SELECT min(value) FROM evaluation WHERE metric = 'auc' AND binned_by IS NULL") > 0.7
