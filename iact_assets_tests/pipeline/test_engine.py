"""Versions, forcing, lineage, blocking checks, and tasks that can travel."""

import pickle
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from iact_assets.pipeline.engine import running, shelves, snapshot
from iact_assets.pipeline.engine.graph import STEPS
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import PREDICTIONS
from iact_assets.science import identity
from iact_assets.science.columns import Column
from iact_assets.store import catalog
from iact_assets.store.layout import Layout
from iact_assets.store.views import VIEWS

pytestmark = pytest.mark.usefixtures("blank_figures")

NETWORKS = "SELECT count(*) FROM models WHERE kind = 'supervised'"


def test_forcing_makes_an_asset_again_and_what_follows(trained_home):
    home, before = trained_home, trained_home.objects()
    home.iact("run", "--force", "predictions")
    made = {name.partition("-")[0] for name in home.objects() - before}
    assert {"predictions", "irfs", "report"} <= made and not made & {"cnn_checkpoint", "events", "latent_space"}
    assert home.value("SELECT count(*) = count(DISTINCT image_uid) FROM predictions")
    assert "Everything is up to date" in home.iact("run").err
    assert "Choose among event_files" in home.iact("run", "--force", "prediction", status=1).err


def test_every_task_can_travel_and_reads_only_its_lineage(trained_home, monkeypatch):
    history, read, sent, active = Snapshot.history, {step.name: set() for step in STEPS}, set(), []

    def noted(self, step, cut):
        read[active[-1]].add(step.name) if active else None
        return history(self, step, cut)

    def travelled(self, work, folder):
        sent.add(self.step.name)
        return pickle.loads(pickle.dumps(work))(folder)

    monkeypatch.setattr(Snapshot, "history", noted)
    monkeypatch.setattr(running._Run, "_work", travelled)
    trained_home.iact("run", "--force", "event_files", "--until", "features")
    for step in STEPS:
        Snapshot.forget()
        active.append(step.name)
        running.run_step(Layout.open(trained_home.root), step, 50)
    assert {"cnn_checkpoint", "champion", "predictions", "pseudo_labels", "refined_champion", "report"} <= sent
    assert trained_home.value(NETWORKS) == 2
    for step in STEPS:
        # A round asks how the last one ended, which as lineage would be a cycle.
        last_round = {"refined_champion"} if step.is_nightly else set()
        last_round |= {"refined_checkpoint", "refined_evaluation"} if step.name == "pseudo_labels" else set()
        assert read[step.name] - {step.name, *last_round} <= {found.name for found in step.reads}, step.name


def test_a_new_version_of_a_step_redoes_it(trained_once):
    taken = Snapshot.take(Layout.open(trained_once.root))
    assert PREDICTIONS.outstanding(taken, 50) is None
    assert replace(PREDICTIONS, version=PREDICTIONS.version + 1).outstanding(taken, 50)


def test_mended_readers_read_files_again_but_retrain_nothing_that_is_unchanged(trained_home, monkeypatch):
    (trained_home.root / "inbox" / "protons.npz").unlink()
    for module in (shelves, snapshot):
        monkeypatch.setattr(module, "READING_VERSION", 99)
    Snapshot.forget()
    assert "Ingesting 2 files" in trained_home.iact("run").err
    assert trained_home.value(NETWORKS) == 1 and trained_home.rows("SELECT DISTINCT status FROM files") == [("ok",)]
    assert "Out of date" not in trained_home.iact("status").out


def test_old_rows_read_null_in_a_column_that_a_view_gains(trained_home, monkeypatch):
    for view in ("hillas_features", "predictions", "evaluation"):
        monkeypatch.setitem(VIEWS[view].columns, "gained", Column("float32", "", "New"))
    monkeypatch.setattr(catalog, "_declarations", lambda: "of a later release")
    trained_home.drop("more.npz", "observed", slice(200, 300))
    trained_home.iact("run")
    stored = trained_home.root.glob("store/objects/predictions-*/predictions.parquet")
    assert {"gained" in pq.read_schema(path).names for path in stored} == {False, True}
    for view in ("hillas_features", "predictions", "evaluation"):
        assert trained_home.rows(f"SELECT count(*) > 0, count(gained) FROM {view}") == [(True, 0)]


def test_a_shower_in_two_splits_blocks_training_until_it_is_mended(trained_home, monkeypatch):
    split_of = identity.split_of
    with monkeypatch.context() as patch:
        patch.setattr(identity, "split_of", lambda showers: (split_of(showers) + 1) % 3)
        leaking = trained_home.drop("leak.npz", "gamma", slice(0, 50), tel_id=2)
        trained_home.iact("run", status=1)
    assert "blocked until the check no_shower_in_two_splits" in trained_home.iact("run", status=1).err
    assert trained_home.value(NETWORKS) == 1
    trained_home.iact("withdraw", leaking)
    trained_home.iact("run")
    assert "failed" not in trained_home.iact("status").out
