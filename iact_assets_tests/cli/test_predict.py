import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from iact_assets.api import open_home
from iact_assets.science.known_cameras import lst_camera
from iact_assets_tests.small_analysis import event_arrays


def test_predict_gives_the_rows_of_the_view_and_adds_nothing(trained_once, tmp_path):
    out, objects = tmp_path / "new" / "out.parquet", trained_once.objects()
    trained_once.iact("predict", trained_once.root / "inbox", trained_once.root / "inbox" / "night.npz", "--out", out)
    stored = open_home(trained_once.root).sql("FROM predictions ORDER BY image_uid")
    assert_frame_equal(pl.read_parquet(out).sort("image_uid"), stored, abs_tol=1e-4, rel_tol=1e-4)
    assert trained_once.objects() == objects
    assert [path.name for path in out.parent.iterdir()] == ["out.parquet"]


def test_another_camera_is_refused_and_the_rest_scored(trained_once, tmp_path, rng):
    lst, other, out = lst_camera(), tmp_path / "lst.npz", tmp_path / "out.parquet"
    np.savez(other, image=rng.exponential(5, (3, 1855)), pix_x=lst.pix_x_m, pix_y=lst.pix_y_m, focal_length=28)
    assert (
        "lst.npz: there is no champion for its camera LST"
        in trained_once.iact("predict", other, "--out", out, status=1).err
    )
    assert not out.exists()
    trained_once.iact("predict", other, trained_once.root / "inbox" / "night.npz", "--out", out, status=1)
    assert pl.read_parquet(out)["file_id"].str.starts_with("night").all()


def test_a_brighter_sky_is_flagged(trained_once, tmp_path, rng):
    arrays = event_arrays("observed", slice(0, 100))
    np.savez(tmp_path / "moon.npz", **arrays | {"image": arrays["image"] + rng.normal(0, 4, (100, 560))})
    assert "pixel noise" in trained_once.iact("predict", tmp_path / "moon.npz", "--out", tmp_path / "out.parquet").err


def test_out_never_overwrites_an_event_file(trained_once):
    night, gammas = (trained_once.root / "inbox" / name for name in ("night.npz", "gammas.npz"))
    before = gammas.read_bytes()
    assert "not overwritten" in trained_once.iact("predict", night, "--out", gammas, status=1).err
    assert gammas.read_bytes() == before


def test_a_missing_champion_is_explained(home, trained_once, tmp_path):
    arguments = ("predict", home.drop("a.npz"), "--out", tmp_path / "out.parquet")
    assert "no champion" in home.iact(*arguments, status=1).err
    assert "the cuts are [50]" in trained_once.iact(*arguments, "--cut", 300, status=1).err
