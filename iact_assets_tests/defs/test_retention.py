import sqlite3
from contextlib import closing

import dagster as dg

from iact_assets.defs import retention
from iact_assets.defs.instance import open_instance
from iact_assets.defs.partitions import FILES
from iact_assets.store.layout import Layout


def test_old_runs_go_with_their_files_and_each_partition_keeps_its_latest_state(home, monkeypatch):
    monkeypatch.setattr(retention, "RUNS_KEPT_OF_EACH_JOB", 1)
    monkeypatch.setattr(retention, "RUNS_BETWEEN_PRUNINGS", 1)
    home.drop("kept.npz", rows=slice(50, 60))
    with open_instance(Layout.open(home.root)) as instance:
        for n_events in range(10, 15):
            home.iact("run", "--until", "features")
            home.drop("rewritten.npz", rows=slice(0, n_events))
            (home.root / "dagster/storage" / instance.get_runs(limit=1)[0].run_id).mkdir(parents=True)
        runs = {run.run_id for run in instance.get_runs()}
        shown = instance.get_materialized_partitions(dg.AssetKey("hillas_features"))
        assert len(runs) == 3  # the first, the one that the last command kept, and its own
        assert len(shown) == 2 and shown == set(instance.get_dynamic_partitions(FILES))
    assert {path.stem for path in home.root.glob("dagster/history/runs/?*.db")} == runs | {"index"}
    assert {path.name for path in home.root.glob("dagster/storage/*")} == runs
    with closing(sqlite3.connect(home.root / "dagster/history/runs/index.db")) as index:
        for table in ("event_logs", "asset_check_executions"):
            assert {row[0] for row in index.execute(f"SELECT run_id FROM {table}")} - {""} == runs
