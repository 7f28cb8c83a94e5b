from collections import namedtuple
from dataclasses import asdict

import numpy as np
import pytest
from pydantic import ValidationError

from iact_assets.defs.reproduction_assets import CtaConfig, TaigaConfig
from iact_assets.learning.papers.settings import CtaSettings, TaigaSettings
from iact_assets.pipeline.papers.simulated_samples import simulated_images
from iact_assets.science.arrays import concatenate_rows
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.settings import SimulationSettings

TINY_TAIGA = ("reproduce", "taiga", "--size", 0.015, "--epochs", 1)
pytestmark = pytest.mark.usefixtures("blank_figures")


def overall(home, metric, experiment):
    where = f"metric = '{metric}' AND experiment = '{experiment}' AND binned_by IS NULL"
    return dict(home.rows(f"SELECT model, value FROM reproductions WHERE {where}"))


def test_taiga_gives_its_tables_keeps_them_and_leaves_the_analysis_alone(home):
    home.configure("[automation]\nkeep_replaced_hours = 0\n[training]\nprogress_bar = false")
    printed = home.iact(*TINY_TAIGA).out
    assert "840 TAIGA images from our own simulator" in printed
    quality = overall(home, "q_factor", "separation")
    assert len(quality) == 7
    assert quality["Hillas cuts, shape and orientation"] > 1.5
    assert all(f"{value:.2f} +- " in printed for value in quality.values())
    errors = overall(home, "energy_error", "energy")
    assert errors["ratio to size - direct"] == pytest.approx(errors["ratio to size"] - errors["direct"])

    assert "up to date" in home.iact("run").err
    assert home.rows("SELECT (SELECT count(*) FROM files), (SELECT count(*) FROM models)") == [(0, 0)]
    assert not list(home.root.rglob("*.bin")) and not list(home.root.rglob("*.safetensors"))
    again = home.iact(*TINY_TAIGA)
    assert again.out == printed and "training" not in again.err
    assert home.rows("SELECT DISTINCT paper, from_our_simulator FROM reproductions") == [("taiga", True)]


def test_real_gammas_alone_give_the_energy_table_and_earlier_runs_stay(home, real_file):
    home.iact("run", real_file("taiga/gamma_clean_iact01_14_7.txt"), "--until", "features")
    printed = home.iact(*TINY_TAIGA, "--store").out
    assert "Left out: gammaness needs" in printed and "simulator" not in printed
    assert overall(home, "energy_bias", "energy")["proportional to size"] == pytest.approx(0, abs=0.3)
    assert overall(home, "n_train", "energy").keys() == {"direct", "ratio to size"}
    home.iact(*TINY_TAIGA, "--store", "--seed", 1)
    assert home.rows("SELECT count(DISTINCT reproduction_id), bool_or(from_our_simulator) FROM reproductions") == [
        (2, False)
    ]
    assert "Too few images" in home.iact("reproduce", "cta", "--store", status=1).err
    assert "Choose a camera among TAIGA" in home.iact(*TINY_TAIGA, "--store", "--camera", "LST", status=1).err


def test_cta_self_trains_with_the_alpha_that_is_best_on_validation_images(home):
    (home.root / "inbox").mkdir()
    for particle, n_events in (("gamma", 560), ("proton", 850)):
        settings = SimulationSettings(particle, n_events, reuse=1, min_signal_pe=1100, max_impact_m=300)
        write_simulation(home.root / "inbox" / f"{particle}.dl1.h5", taiga_camera(), settings)
    home.iact("run", "--until", "features")
    printed = home.iact("reproduce", "cta", "--store", "--size", 0.0005, "--epochs", 4, "--width-factor", 0.125).out
    assert "Width factor 0.125" in printed and "[0.88]" in printed
    for experiment in ("validation", "application"):
        searched = f"experiment = '{experiment}' AND binned_by = 'alpha' AND metric = 'f1' AND split = 'validation'"
        best = home.value(f"SELECT bin_low FROM reproductions WHERE {searched} ORDER BY value DESC, bin_low DESC")
        assert overall(home, "alpha", experiment) == {"self-trained": best}
        auc = overall(home, "auc", experiment)
        assert auc["control"] > 0.7
        assert auc["self-trained - supervised"] == pytest.approx(auc["self-trained"] - auc["supervised"])
    sizes = overall(home, "n_train", "validation"), overall(home, "n_train", "application")
    assert sizes[0]["supervised"] < sizes[0]["control"] == sizes[1]["supervised"] < sizes[1]["control"]


def test_the_simulated_cta_sample_has_the_wanted_counts_and_whole_showers():
    settings = CtaSettings(size=0.0005)
    columns = concatenate_rows([piece.columns for piece in simulated_images(settings)])
    assert columns["hillas_intensity"].min() >= 300
    assert len(np.unique(columns["image_uid"])) == np.sum(settings.wanted)
    for primary, wanted in zip((0, 101), settings.wanted, strict=True):
        np.testing.assert_allclose(
            np.bincount(columns["split"][columns["true_shower_primary_id"] == primary]), wanted, 0.3
        )
    pairs = set(zip(columns["shower_uid"], columns["split"], strict=True))
    assert len(pairs) == len(set(columns["shower_uid"])) < len(columns["split"])


def test_size_1_is_the_papers_own():
    assert np.sum(TaigaSettings(size=1).wanted, axis=0).tolist() == [33_600, 8_400, 14_000]
    assert np.sum(CtaSettings(size=1).wanted, axis=0)[0] == pytest.approx(1_519_741, abs=1)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("taiga", "--size", 1.5), 2, "size is 1.5"),
        (("taiga", "--size", "nan"), 2, "size is nan"),
        (("taiga", "--camera", "LST"), 2, "--store"),
        (("cta", "--width-factor", 0), 2, "width_factor is 0"),
        (("cta", "--epochs", -1), 2, "epochs is -1"),
        (("cta", "--store"), 1, "holds no simulated images above 300 p.e."),
    ],
)
def test_what_cannot_be_done_is_refused(home, arguments, status, cause):
    assert cause in home.iact("reproduce", *arguments, status=status).err


def test_a_sample_too_large_for_the_disk_is_refused_before_it_is_simulated(home, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(5e9))
    assert "5.0 GB free" in home.iact("reproduce", "cta", "--size", 1, status=1).err


@pytest.mark.parametrize(("config", "settings"), [(TaigaConfig, TaigaSettings), (CtaConfig, CtaSettings)])
def test_the_ui_offers_the_same_options_and_refuses_misspelt_ones(config, settings):
    assert config().model_dump() == asdict(settings())
    with pytest.raises(ValidationError, match="sise"):
        config(sise=0.1)
