"""Packed shelves give the answers that listed files give, and stay unread while they are at rest."""

import shutil
import sqlite3

import numpy as np
import pytest

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store import changes, scans
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import LedgerState
from iact_assets_tests.small_analysis import Home

pytestmark = pytest.mark.usefixtures("blank_figures")

QUERIES = (
    "SELECT * EXCLUDE (path) FROM files",
    "FROM hillas_features",
    "FROM hillas_features WHERE obs_id = 3",
    "FROM cleaned_events",
    "FROM run_quality",
    "SELECT image_uid, file_id, model_id FROM predictions",
)


def add_runs(home, obs_ids):
    for obs_id in obs_ids:
        home.drop(f"run{obs_id:02}.npz", "observed", slice(0, 10 + 5 * (obs_id % 9)), obs_id=obs_id)
    home.iact("run")


@pytest.fixture
def small_shelves(monkeypatch):
    monkeypatch.setattr(changes, "FILES_ON_A_SHELF", 2)
    monkeypatch.setattr(scans, "_LARGEST_MERGED_BYTES", 24_000)


def test_packed_shelves_give_the_same_answers(trained_home, tmp_path, request):
    packed = Home(shutil.copytree(trained_home.root, tmp_path / "packed", symlinks=True))
    answers = []
    for home in (trained_home, packed):
        add_runs(home, range(1, 9))
        # One that joins two shelves and repeats some of their images, a late subrun, and a withdrawal.
        home.drop("merged.npz", "observed", np.r_[0:20, 0:20], obs_id=np.repeat([2, 6], 20))
        home.drop("late.npz", "observed", slice(100, 120), obs_id=3)
        home.iact("withdraw", home.root / "inbox" / "run04.npz")
        home.iact("run")
        answers.append([home.rows(f"{query} ORDER BY ALL") for query in QUERIES])
        request.getfixturevalue("small_shelves")
    assert all(answers[0]) and answers[0] == answers[1]
    volumes = {path.name == "all.parquet" for path in packed.root.glob("store/derived/*_*-*/*.parquet")}
    assert volumes == {False, True}

    shutil.rmtree(packed.root / "store/derived")
    packed.iact("run")
    assert [packed.rows(f"{query} ORDER BY ALL") for query in QUERIES] == answers[0]


def test_one_more_file_reads_few_shelves(trained_home, small_shelves, monkeypatch):
    add_runs(trained_home, range(1, 25))
    files_on, read = LedgerState.files_on, set()
    monkeypatch.setattr(LedgerState, "files_on", lambda self, shelf: read.add(shelf) or files_on(self, shelf))
    add_runs(trained_home, [25])
    # Those of the unread, of the simulations and of the examples, the newest two, and one that is checked for damage.
    assert len(read) <= 6 < len(Snapshot.take(Layout.open(trained_home.root)).indexes) / 2


def test_more_files_than_sqlite_takes_variables(home, monkeypatch):
    def limited(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 99)
        return connection

    monkeypatch.setattr(sqlite3, "connect", limited)
    monkeypatch.setattr(sqlite3.dbapi2, "connect", limited)
    for number in range(120):
        home.drop(f"{number}.npz", "observed", slice(number, number + 1))
    home.iact("run", "--until", "features")
    home.iact("withdraw", home.root / "inbox")
    assert home.rows("SELECT status, count(*) FROM files GROUP BY ALL") == [("withdrawn", 120)]
