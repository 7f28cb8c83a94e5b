import numpy as np

from iact_assets.pipeline.models import steps
from iact_assets_tests.small_analysis import QUICK_SETTINGS


def test_the_champions_latent_space_agrees_with_the_other_views(trained_once):
    joined = "latent_space JOIN hillas_features USING (image_uid) JOIN predictions USING (image_uid, model_id)"
    groups = trained_once.rows(f"SELECT DISTINCT sample, true_shower_primary_id FROM {joined} ORDER BY 1")
    assert groups == [("gamma", 0), ("hadron", 101), ("observed", None)]
    wrong = "(gammaness >= 0.5) != (true_shower_primary_id = 0)"
    assert trained_once.value(f"SELECT bool_and(is_misclassified IS NOT DISTINCT FROM ({wrong})) FROM {joined}")
    assert trained_once.rows(f"SELECT DISTINCT split FROM {joined} WHERE sample != 'observed'") == [("test",)]
    np.testing.assert_allclose(
        trained_once.value(
            "SELECT pearson FROM latent_correlations WHERE component = 2 AND parameter = 'hillas_width'"
        ),
        trained_once.value(f"SELECT corr(components[2], hillas_width) FROM {joined} WHERE sample != 'observed'"),
        atol=1e-4,
    )
    shares = "SELECT DISTINCT component, explained_variance FROM latent_correlations"
    assert trained_once.value(f"SELECT sum(explained_variance) FROM ({shares})") >= 0.7
    assert trained_once.rows("SELECT simulated, auc BETWEEN 0.2 AND 0.8 FROM latent_separability") == [
        ("hadrons", True)
    ]
    pictures = {path.stem for path in trained_once.root.glob("store/objects/latent_space-*/*.png")}
    assert pictures == {"latent_classes", "latent_correlations", "latent_observed"}


def test_later_runs_leave_a_full_sample_alone(trained_home, monkeypatch, blank_figures):
    monkeypatch.setattr(steps, "IMAGES_IN_LATENT_SAMPLE", 100)
    before = trained_home.objects("latent_space")
    trained_home.drop("another_night.npz", "observed", slice(200, 400))
    trained_home.iact("run")
    assert trained_home.objects("latent_space") == before


def test_a_former_champion_can_be_looked_into_and_stays(trained_home, blank_figures):
    former = trained_home.value("SELECT model_id FROM models WHERE is_champion")
    trained_home.configure(QUICK_SETTINGS + "seed = 1")
    trained_home.iact("run")
    latest = trained_home.value("SELECT model_id FROM models WHERE is_latest AND kind = 'supervised'")
    if trained_home.value("SELECT model_id FROM models WHERE is_champion") == former:
        trained_home.iact("models", "promote", latest)
    assert "latent_classes.png" in trained_home.iact("models", "latent", former).out
    trained_home.iact("run")
    counts = dict(trained_home.rows("SELECT model_id, count(*) FROM latent_separability GROUP BY 1"))
    assert counts == {former: 1, latest: 1}
    forest = trained_home.value("SELECT model_id FROM models WHERE kind = 'baseline'")
    assert "Only a network" in trained_home.iact("models", "latent", forest, status=1).err
