import os

import numpy as np
import pytest

from iact_assets.science.known_cameras import lst_camera
from iact_assets_tests.small_analysis import QUICK_SETTINGS, event_arrays

pytestmark = pytest.mark.usefixtures("blank_figures")

FEATURES = ("run", "--until", "features")


def test_one_bad_file_among_ten_is_named_and_the_rest_go_on(home):
    for number in range(9):
        home.drop(f"run{number}.npz", rows=slice(10 * number, 10 * number + 10))
    bad = home.drop("run9.npz", pix_x=lst_camera().pix_x_m)
    before = bad.read_bytes()
    assert str(bad) in home.iact(*FEATURES, status=1).err
    assert dict(home.rows("SELECT status, count(*) FROM files GROUP BY 1")) == {"ok": 9, "refused": 1}
    assert "1855" in home.value("SELECT error FROM files WHERE status = 'refused'")
    assert f"refused: {bad}" in home.iact("status").out
    assert bad.read_bytes() == before

    assert "Ingesting" not in home.iact(*FEATURES, status=1).err
    home.drop("run9.npz", rows=slice(90, 100))
    home.iact(*FEATURES)
    assert home.value("SELECT sum(n_read) FROM files") == 100


def test_a_missing_path_is_an_error_and_the_others_are_read(home, tmp_path):
    good = home.drop("a.npz")
    assert (
        "nowhere.h5: does not exist"
        in home.iact("run", good, tmp_path / "nowhere.h5", "--until", "features", status=1).err
    )
    assert home.rows("SELECT status FROM files") == [("ok",)]


def test_repeats_count_once_and_withdrawing_a_file_restores_its_twin(home):
    home.drop("a.npz", rows=np.r_[0:60, 0:5])
    home.drop("b.npz", rows=slice(40, 80))
    home.iact(*FEATURES)
    uids = sorted(home.rows("SELECT image_uid FROM hillas_features"))
    assert len(set(uids)) == len(uids) == home.value("SELECT sum(n_kept) FROM files") > 60
    assert home.value("SELECT sum(n_dropped_duplicate) FROM files") == 25
    assert sorted(home.rows("SELECT image_uid FROM cleaned_events")) == uids
    assert home.value("SELECT bool_and(n_read = n_kept + n_dropped_cleaning + n_dropped_duplicate) FROM files")

    home.iact("withdraw", home.root / "inbox" / "a.npz")
    home.iact(*FEATURES)
    assert home.rows("SELECT status, n_read, n_dropped_duplicate FROM files ORDER BY path") == [
        ("withdrawn", None, None),
        ("ok", 40, 0),
    ]
    assert home.value("SELECT count(*) FROM hillas_features") == home.value("SELECT sum(n_kept) FROM files") > 20

    home.iact("run", home.root / "inbox" / "a.npz", "--until", "features")
    assert sorted(home.rows("SELECT image_uid FROM hillas_features")) == uids


def test_productions_that_reuse_numbers_stay_distinct(home):
    home.drop("a.npz")
    home.drop("b.npz", true_energy=event_arrays("gamma", slice(0, 60))["true_energy"] * 1.5)
    home.iact(*FEATURES)
    assert home.rows("SELECT DISTINCT count(*) FROM hillas_features GROUP BY obs_id, event_id") == [(2,)]


def test_a_file_with_no_surviving_image_gives_the_usual_columns(home):
    home.drop("dark.npz", image=np.zeros((60, 560), np.float32))
    home.iact(*FEATURES)
    empty = {view: home.rows(f"DESCRIBE {view}") for view in ("hillas_features", "cleaned_events")}
    assert home.rows("SELECT status, n_read, n_kept FROM files") == [("ok", 60, 0)]
    home.drop("bright.npz", rows=slice(60, 90))
    home.iact(*FEATURES)
    assert home.value("SELECT count(*) FROM hillas_features") > 0
    assert {view: home.rows(f"DESCRIBE {view}") for view in empty} == empty


def test_a_cleaning_setting_redoes_its_camera_only(home, rng):
    home.drop("taiga.npz")
    lst = lst_camera()
    charge_pe = rng.exponential(4, (5, lst.n_pixels))
    np.savez(home.root / "inbox" / "lst.npz", image=charge_pe, pix_x=lst.pix_x_m, pix_y=lst.pix_y_m, focal_length=28)
    home.iact(*FEATURES)
    sizes = "SELECT camera, sum(hillas_intensity) FROM hillas_features GROUP BY 1"
    before = dict(home.rows(sizes))

    home.configure(QUICK_SETTINGS + "[cleaning.taiga]\npicture_threshold_pe = 30\nboundary_threshold_pe = 15\n")
    assert "Ingesting 1 file\n" in home.iact(*FEATURES).err
    after = dict(home.rows(sizes))
    assert after["LST"] == before["LST"]
    assert after["TAIGA"] < before["TAIGA"]


def test_features_from_old_settings_leave_the_view_when_their_file_is_gone(home):
    home.drop("kept.npz")
    gone = home.drop("gone.npz", rows=slice(60, 120))
    home.iact(*FEATURES)
    gone.unlink()
    home.iact(*FEATURES)
    assert home.value("SELECT count(DISTINCT file_id) FROM hillas_features") == 2

    home.configure(QUICK_SETTINGS + "[cleaning]\npicture_threshold_pe = 30\nboundary_threshold_pe = 15\n")
    assert "gone.npz: does not exist" in home.iact(*FEATURES, status=1).err
    assert home.value("SELECT min(intensity_min) FROM hillas_features") >= 15

    home.configure(QUICK_SETTINGS)
    home.iact(*FEATURES)
    assert home.value("SELECT count(DISTINCT file_id) FROM hillas_features") == 2


def test_touching_a_file_recomputes_nothing_and_changing_it_does(home):
    path = home.drop("a.npz")
    home.iact(*FEATURES)
    objects = home.objects()
    os.utime(path)
    home.iact(*FEATURES)
    assert home.objects() == objects
    home.drop("a.npz", rows=slice(0, 20))
    home.iact(*FEATURES)
    assert home.rows("SELECT n_read FROM files") == [(20,)]


def test_pixel_order_and_name_do_not_make_another_telescope_type(home, rng):
    from iact_assets.api import open_home

    arrays, order = event_arrays("gamma", slice(0, 60)), rng.permutation(560)
    home.drop("a.npz")
    shuffled = {"image": arrays["image"][:, order], "pix_x": arrays["pix_x"][order], "pix_y": arrays["pix_y"][order]}
    home.drop("b.npz", obs_id=7, **shuffled)
    home.drop("longer.npz", obs_id=8, focal_length=6.0)
    home.iact(*FEATURES)
    assert home.value("SELECT count(DISTINCT camera) FROM hillas_features") == 2
    charge_pe, features = open_home(home.root).tensors("TAIGA")
    is_shuffled = (features["obs_id"] == 7).to_numpy()
    np.testing.assert_array_equal(charge_pe[is_shuffled], charge_pe[~is_shuffled])


@pytest.mark.parametrize(("option", "primary"), [("proton", 101), (None, None)])
def test_the_particle_option_labels_a_text_file(home, real_file, tmp_path, option, primary):
    path = tmp_path / "data" / "x.txt"
    path.parent.mkdir()
    path.write_text("".join(real_file("taiga/gamma_clean_iact01_14_7.txt").read_text().splitlines(True)[:17]))
    home.iact("run", path, "--until", "features", *(["--particle", option] if option else []))
    assert home.rows("SELECT true_shower_primary_id FROM hillas_features") == [(primary,)]


def test_real_files_and_their_dl1_are_counted_once(home, real_file):
    home.iact("run", real_file("simtel"), *real_file("ctapipe").glob("*.v7.*"), "--until", "features")
    assert home.value("SELECT sum(n_dropped_duplicate) FROM files") == 44
    assert home.value("SELECT count(*) = count(DISTINCT image_uid) FROM hillas_features")
    assert home.rows("SELECT status, n_kept, n_dropped_calibration FROM files WHERE path LIKE '%pedestals%'") == [
        ("ok", 0, 5)
    ]
    outcome = home.iact("run")
    assert "LST above 50 p.e.: gammaness needs 100 training" in outcome.out
    assert home.value("SELECT count(*) FROM models") == 0


def test_an_unreadable_folder_is_named_and_stops_nothing(home, monkeypatch):
    def guarded(folder, scandir=os.scandir):
        if str(folder).endswith("private"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    home.drop("private/a.npz")
    home.drop("b.npz")
    monkeypatch.setattr(os, "scandir", guarded)
    assert "private: cannot be listed (Permission denied)" in home.iact(*FEATURES, status=1).err
    assert "private: cannot be listed" in home.iact("status").out
    assert home.rows("SELECT status FROM files") == [("ok",)]
