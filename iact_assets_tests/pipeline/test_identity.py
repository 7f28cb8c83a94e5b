"""A file is its content, wherever it lies."""

import errno
import shutil

import pytest

from iact_assets.learning.refinement import gate
from iact_assets.readers import opening
from iact_assets_tests.small_analysis import QUICK_SETTINGS

pytestmark = pytest.mark.usefixtures("blank_figures")

FEATURES = ("run", "--until", "features")
FILES = "SELECT file_id, status FROM files ORDER BY ALL"


@pytest.fixture
def one_file(home, tmp_path):
    path = tmp_path / "data" / "a.npz"
    path.parent.mkdir()
    home.drop("a.npz").rename(path)
    home.iact(*FEATURES, path)
    return path


def test_a_refined_champion_outlasts_a_move_of_all_its_files(trained_home, tmp_path, monkeypatch):
    home = trained_home
    monkeypatch.setattr("iact_assets.pipeline.refinement.gate.judge", lambda *_: gate.Verdict(True, "let through", []))
    home.iact("refine")
    queries = FILES, "SELECT model_id, refined_on FROM models WHERE is_champion"
    assert home.value("SELECT kind FROM models WHERE is_champion") == "refined"
    before, objects = list(map(home.rows, queries)), home.objects()
    shutil.copytree(home.root / "inbox", tmp_path / "restored")
    (tmp_path / "restored" / "night.npz").rename(tmp_path / "restored" / "renamed.npz")
    (tmp_path / "restored" / "link.npz").symlink_to(tmp_path / "restored" / "gammas.npz")
    home.iact("run", tmp_path / "restored")
    assert "still in use at" in home.iact("withdraw", home.root / "inbox").out
    home.iact("run")
    assert list(map(home.rows, queries)) == before and home.objects() == objects
    assert home.value("SELECT count(*) FROM files WHERE path LIKE '%/restored/%'") == 3
    assert "Nothing to refine" in home.iact("refine").out


@pytest.mark.parametrize("runs_in_between", [False, True])
def test_withdrawing_the_folder_that_a_file_was_moved_to(home, one_file, tmp_path, runs_in_between):
    moved = one_file.parent.rename(tmp_path / "bad")
    if runs_in_between:
        home.iact(*FEATURES, moved)
        home.iact("withdraw", one_file)
        assert home.rows("SELECT path, status FROM files") == [(str(moved / "a.npz"), "ok")]
    home.iact("withdraw", moved)
    home.iact(*FEATURES, moved)
    assert home.rows("SELECT status FROM files") == [("withdrawn",)]
    home.iact(*FEATURES, moved.rename(tmp_path / "worse"))
    assert home.value("SELECT count(*) FROM hillas_features") == 0
    home.iact(*FEATURES, tmp_path / "worse" / "a.npz")
    assert home.rows("SELECT status FROM files") == [("ok",)]


def test_withdrawing_the_old_path_before_the_new_one_is_known(home, one_file):
    before = home.rows(FILES)
    one_file.rename(home.root / "inbox" / "b.npz")
    home.iact("withdraw", one_file)
    home.iact(*FEATURES)
    assert home.rows(FILES) == before


def test_a_path_that_changes_parts_from_its_copy(home, one_file):
    ((file_id, _),) = home.rows(FILES)
    copy = shutil.copy(one_file, home.root / "inbox" / "copy.npz")
    home.drop("other.npz", rows=slice(100, 120)).rename(one_file)
    home.iact(*FEATURES)
    found = {path: rest for path, *rest in home.rows("SELECT path, file_id, n_read FROM files")}
    assert found[str(copy)] == [file_id, 60] and found[str(one_file)][1] == 20
    assert "up to date" in home.iact(*FEATURES).err


def test_results_stay_while_their_file_cannot_be_read(home, one_file, monkeypatch):
    def denied(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    n_images, whole = home.value("SELECT count(*) FROM hillas_features"), one_file.read_bytes()
    one_file.touch()
    with monkeypatch.context() as patch:
        patch.setattr(opening, "reader_for", denied)
        assert "Permission denied" in home.iact(*FEATURES, status=1).err
    assert home.value("SELECT count(*) FROM hillas_features") == n_images
    home.iact(*FEATURES)

    one_file.write_bytes(whole[:1000])
    assert "What was read earlier stays" in home.iact(*FEATURES, status=1).err
    assert home.value("SELECT count(*) FROM hillas_features") == n_images
    one_file.write_bytes(whole)
    home.iact(*FEATURES)
    assert home.rows("SELECT status FROM files") == [("ok",)] and len(home.objects("events")) == 1


def test_a_refused_file_that_is_deleted_is_gone(home):
    (home.root / "inbox").mkdir()
    (bad := home.root / "inbox" / "bad.h5").write_text("not events")
    home.iact(*FEATURES, status=1)
    bad.unlink()
    home.iact(*FEATURES)
    assert home.rows(FILES) == []


@pytest.mark.parametrize("name", ["whole.npz", "gammas.npz"])
def test_the_gate_decides_when_the_whole_of_an_extract_arrives(trained_home, name):
    trained_home.configure(QUICK_SETTINGS + "learning_rate_factor = 1e-6\n")
    trained_home.drop(name, "gamma", slice(0, 800))
    trained_home.iact("run")
    assert "validation images" in trained_home.value("SELECT reason FROM promotions ORDER BY decided_at DESC")
