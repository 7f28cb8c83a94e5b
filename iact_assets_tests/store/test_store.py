import shutil
import subprocess
import sys

import duckdb
import pytest

from iact_assets_tests.small_analysis import QUICK_SETTINGS, Home

pytestmark = pytest.mark.usefixtures("blank_figures")

FEATURES = ("run", "--until", "features")
NO_GRACE = QUICK_SETTINGS.replace("[automation]", "[automation]\nkeep_replaced_hours = 0")


def test_a_moved_analysis_opens_whole_and_recomputes_nothing(trained_home, tmp_path):
    query = "SELECT count(*), sum(image_uid), max(gammaness) FROM predictions JOIN hillas_features USING (image_uid)"
    before, objects = trained_home.rows(query), trained_home.objects()
    moved = Home(trained_home.root.rename(tmp_path / "it's [a] *new* place=1"))
    moved.iact("sql", "SELECT 1")
    assert moved.rows(query) == before
    assert "Everything is up to date" in moved.iact("run").err
    assert moved.objects() == objects


def test_a_newer_format_is_refused_untouched(home):
    home.drop("a.npz")
    home.iact(*FEATURES)
    (home.root / "store" / "format").write_text("3\n")
    ledger = (home.root / "store" / "ledger.sqlite").read_bytes()
    for command in (["run"], ["status"], ["sql", "SELECT 1"]):
        assert "has format 3" in home.iact(*command, status=1).err
    assert (home.root / "store" / "ledger.sqlite").read_bytes() == ledger


def test_a_deleted_catalog_is_rebuilt(home):
    home.drop("a.npz")
    home.iact(*FEATURES)
    (home.root / "features.duckdb").unlink()
    shutil.rmtree(home.root / "store" / "catalogs")
    assert home.iact("sql", "SELECT n_read FROM files", "--csv").out == "n_read\n60\n"


def test_replaced_data_waits_out_its_grace_period(home):
    for rows in (slice(0, 20), slice(0, 30)):
        home.drop("a.npz", rows=rows)
        home.iact(*FEATURES)
    assert len(home.objects("events")) == 2
    home.configure(NO_GRACE)
    home.iact(*FEATURES)
    assert len(home.objects("events")) == len(list((home.root / "store" / "catalogs").iterdir())) == 1
    assert home.value("SELECT count(*) FROM hillas_features") > 20


def test_garbage_collection_keeps_all_that_is_in_use(trained_home, tmp_path):
    trained_home.configure(NO_GRACE.replace("max_epochs = 1", "max_epochs = 2"))
    trained_home.drop("more.npz", "gamma", slice(500, 800))
    trained_home.iact("run")
    assert len(trained_home.objects("tensors")) == 1
    for (view,) in trained_home.rows("SHOW TABLES"):
        trained_home.rows(f"FROM {view}")
    first = trained_home.value("SELECT model_id FROM models WHERE kind = 'supervised' ORDER BY created_at")
    trained_home.iact("models", "promote", first)
    trained_home.iact("predict", trained_home.root / "inbox" / "night.npz", "--out", tmp_path / "out.parquet")
    assert duckdb.execute(
        "SELECT DISTINCT model_id FROM read_parquet(?)", [str(tmp_path / "out.parquet")]
    ).fetchall() == [(first,)]


def test_a_client_left_open_keeps_its_data_and_its_own_tables(home):
    home.configure(NO_GRACE)
    home.drop("a.npz", rows=slice(0, 20))
    home.iact(*FEATURES)
    n_before = home.value("SELECT count(*) FROM hillas_features")
    script = (
        "import duckdb, sys; db = duckdb.connect(sys.argv[1]); db.execute('CREATE TABLE mine AS SELECT 7');"
        "print(flush=True); input(); print(db.execute('SELECT count(*) FROM hillas_features').fetchone()[0])"
    )
    catalog = (home.root / "features.duckdb").resolve()
    command = [sys.executable, "-c", script, str(home.root / "features.duckdb")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        client.stdout.readline()
        assert home.iact("sql", "SELECT n_read FROM files", "--csv").out == "n_read\n20\n"
        home.drop("a.npz", rows=slice(0, 50))
        home.iact(*FEATURES)
        assert home.value("SELECT n_read FROM files") == 50
        assert int(client.communicate("\n")[0]) == n_before
    home.iact(*FEATURES)
    assert str(catalog) in home.iact("status").out
    with duckdb.connect(catalog, read_only=True) as database:
        assert database.execute("FROM mine").fetchall() == [(7,)]


@pytest.mark.parametrize("name", ["it's; DROP TABLE files; --.npz", '$(x) "ü" [1].npz'])
def test_a_file_name_stays_text(home, name):
    path = home.drop(name)
    home.iact(*FEATURES)
    assert home.rows("SELECT path, status FROM files") == [(str(path), "ok")]
