"""Whatever is lost or spoilt in the store, nothing more is lost, and what can be made again is."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from iact_assets.learning.refinement.gate import Verdict
from iact_assets_tests.small_analysis import QUICK_SETTINGS, Home

pytestmark = pytest.mark.usefixtures("blank_figures")

NO_GRACE = QUICK_SETTINGS.replace("[automation]", "[automation]\nkeep_replaced_hours = 0")
KEPT = (
    "SELECT file_id, status, n_kept FROM files",
    "SELECT image_uid, hillas_width FROM hillas_features",
    "SELECT model_id, is_champion, is_pinned FROM models",
    "SELECT model_id, metric, split, bin_low, value FROM evaluation",
    "SELECT action, model_id, by_user FROM promotions",
    "SELECT image_uid, model_id, round(gammaness, 4) FROM predictions",
)


def contents(home, queries=KEPT):
    return [home.rows(f"{query} ORDER BY ALL") for query in queries]


def delete_all_rows(ledger):
    with closing(sqlite3.connect(ledger)) as connection, connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            connection.execute(f"DELETE FROM {table}")


def test_a_lost_ledger_is_refused_and_then_rebuilt(trained_home):
    home, ledger = trained_home, trained_home.root / "store/ledger.sqlite"
    home.configure(NO_GRACE)
    home.iact("withdraw", home.drop("night.npz", "observed", slice(0, 200)))
    home.iact("models", "pin")
    home.iact("run")
    before, objects, days_ago = contents(home), home.objects(), time.time() - 5 * 86400
    for path in home.root.glob("store/*/*"):
        os.utime(path, (days_ago, days_ago))
    for lose in (
        delete_all_rows,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("?" * 999),
        os.remove,
    ):
        lose(ledger)
        for command in ("run", "status", "check"):
            assert "iact check --repair" in home.iact(command, status=1).err
        assert home.objects() == objects
    shutil.rmtree(home.root / "inbox")
    outcome = home.iact("check", "--repair")
    assert "3 models and 2 decisions" in outcome.out
    assert contents(home) == before
    assert home.objects("cnn_checkpoint") == {name for name in objects if name.startswith("cnn_checkpoint")}


def test_without_its_journal_a_ledger_is_rebuilt_from_the_objects(trained_home):
    before, models = contents(trained_home), trained_home.objects("cnn_checkpoint")
    for name in ("ledger.sqlite", "journal.jsonl"):
        (trained_home.root / "store" / name).unlink()
    trained_home.iact("check", "--repair")
    assert contents(trained_home) == before and trained_home.objects("cnn_checkpoint") == models


def test_a_ledger_from_an_old_backup_costs_no_model(trained_home):
    home, ledger = trained_home, trained_home.root / "store/ledger.sqlite"
    backup = ledger.read_bytes()
    home.configure(NO_GRACE + "seed = 1")
    home.iact("train")
    ledger.write_bytes(backup)
    home.configure(NO_GRACE)
    home.iact("run")
    assert "is not in the ledger" in home.iact("check", status=1).err
    home.iact("check", "--repair")
    assert home.value("SELECT count(*) FROM models WHERE kind = 'supervised'") == 2


def test_damaged_results_are_noticed_and_made_again(trained_home):
    home, objects = trained_home, trained_home.root / "store/objects"
    before = contents(home)
    assert "The store is whole" in home.iact("check").out
    for pattern in ("predictions-*/predictions.parquet", "events-*/features_0.parquet", "../derived/files-*/*.parquet"):
        for path in list(objects.glob(pattern))[: None if "derived" in pattern else 1]:
            os.truncate(path, 100)
    for kind in ("evaluation", "tensors", "cnn_checkpoint", "champion"):
        shutil.rmtree(next(objects.glob(f"{kind}-*")))
    assert "damaged: " in home.iact("status").out
    assert "has 100 of" in home.iact("check", status=1).err
    home.iact("run")
    assert contents(home) == before
    assert "The store is whole" in home.iact("check").out
    assert len(list(home.root.glob("store/damaged/events-*"))) == 1


def test_a_refined_champion_that_is_lost_is_made_again_by_day(trained_home, monkeypatch):
    monkeypatch.setattr("iact_assets.pipeline.refinement.gate.judge", lambda *_: Verdict(True, "let through", []))
    trained_home.iact("refine")
    before = contents(trained_home, KEPT[2:5])
    for kind in ("refined_checkpoint", "pseudo_labels", "round"):
        shutil.rmtree(next(trained_home.root.glob(f"store/objects/{kind}-*")))
    trained_home.drop("second.npz", "observed", slice(200, 300))
    trained_home.iact("run")
    assert contents(trained_home, KEPT[2:5]) == before
    assert trained_home.rows("SELECT DISTINCT round FROM pseudo_labels") == [(1,)]
    assert "The store is whole" in trained_home.iact("check").out


def test_the_small_files_of_the_store_are_written_again(home):
    home.drop("a.npz", focal_length=6.0)
    home.iact("run", "--until", "features")
    for path in (home.root / "features.duckdb", home.root / "store/format", home.root / "store/journal.jsonl"):
        os.truncate(path, 0)
    home.drop("b.npz", rows=slice(60, 70), focal_length=6.0)
    home.iact("run", "--until", "features")
    (home.root / "store/ledger.sqlite").unlink()
    shutil.rmtree(home.root / "inbox")
    home.iact("check", "--repair")
    assert home.value("SELECT sum(n_read) FROM files") == 70
    (camera := next(home.root.glob("store/cameras/*.json"))).unlink()
    assert f"{camera}: is missing" in home.iact("check", status=1).err


def test_stray_files_are_ignored_and_kept(home):
    home.configure(NO_GRACE)
    home.drop("a.npz")
    home.iact("run", "--until", "features")
    folders = [path for path in (home.root / "store").iterdir() if path.is_dir()]
    strays = [folder / name for folder in folders for name in (".nfs0001", ".DS_Store", "._x.json", "notes.txt")]
    for path in strays:
        path.write_text("mine")
        os.utime(path, (0, 0))
    home.drop("a.npz", rows=slice(0, 20))
    home.iact("run")
    home.iact("check", "--repair")
    assert home.value("SELECT n_read FROM files") == 20 and all(path.exists() for path in strays)


def test_a_read_only_copy_at_another_path_can_be_queried(trained_once, tmp_path, monkeypatch):
    copy = Home(shutil.copytree(trained_once.root, tmp_path / "copy", symlinks=True))

    def state():
        return {path: path.lstat().st_mtime_ns for path in copy.root.rglob("*")}

    before, access = state(), os.access
    # Permissions do not hold back root, whom tests may run as.
    monkeypatch.setattr(os, "access", lambda path, *mode: copy.root not in path.parents and access(path, *mode))
    query = "SELECT count(*) FROM predictions JOIN hillas_features USING (image_uid)"
    assert copy.iact("sql", query, "--csv").out.split()[1] == str(trained_once.value(query))
    assert str(copy.root) in copy.iact("sql", "SELECT path FROM files").out
    assert "3 ok" in copy.iact("status").out
    assert "is read-only" in copy.iact("run", status=1).err
    assert state() == before
