import dagster as dg
import pytest

from iact_assets.defs.assembly import definitions_for
from iact_assets.defs.instance import open_instance
from iact_assets.pipeline.engine.graph import STEPS
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout
from iact_assets_tests.small_analysis import QUICK_SETTINGS


@pytest.fixture(scope="module")
def instance(trained_once):
    with open_instance(Layout.open(trained_once.root)) as opened:
        yield opened


def test_every_asset_has_a_description_and_a_group(tmp_path):
    definitions = definitions_for(tmp_path)
    dg.Definitions.validate_loadable(definitions)
    specs = definitions.resolve_all_asset_specs()
    assert len(specs) >= 19
    assert [spec.key for spec in specs if not spec.description or spec.group_name == "default"] == []


def test_the_lineage_covers_every_result_that_a_plan_looks_at(trained_once, monkeypatch):
    looked_at, history = set(), Snapshot.history
    monkeypatch.setattr(Snapshot, "history", lambda *given: looked_at.add(given[1].name) or history(*given))
    graph = definitions_for(trained_once.root).resolve_asset_graph()
    n_links = 0
    for step in STEPS:
        Snapshot.forget()
        looked_at.clear()
        step.tasks(Snapshot.take(Layout.open(trained_once.root)), 50)
        upstream = dg.AssetSelection.assets(step.name).upstream().resolve(graph)
        # A round of refinement asks how the last one ended.
        earlier_rounds = {"refined_champion"} if step.is_nightly else set()
        earlier_rounds |= {"refined_checkpoint", "refined_evaluation"} if step.name == "pseudo_labels" else set()
        assert looked_at - earlier_rounds <= {key.to_user_string() for key in upstream}, step.name
        assert graph.get(dg.AssetKey(step.name)).code_version == str(step.version)
        n_links += len(looked_at - {step.name})
    assert n_links > 10
    assert dg.AssetKey("refined_champion") in graph.get(dg.AssetKey("predictions")).parent_keys


def test_iact_train_shows_in_the_history(trained_home):
    trained_home.configure(f"{QUICK_SETTINGS}seed = 5")
    model_id = trained_home.iact("train").out.split()[-1]
    with open_instance(Layout.open(trained_home.root)) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("cnn_checkpoint"))
    assert event.asset_materialization.metadata["TAIGA: model"].value == model_id
    assert trained_home.rows("SELECT model_id FROM models WHERE seed = 5") == [(model_id,)]


def test_the_commands_runs_are_in_the_history(instance):
    runs = {(run.job_name, run.status) for run in instance.get_runs()}
    assert {(job, dg.DagsterRunStatus.SUCCESS) for job in ("ingest_files", "update_cut", "summarise")} <= runs
    assert instance.get_materialized_partitions(dg.AssetKey("evaluation")) == {"50"}
    assert len(instance.get_materialized_partitions(dg.AssetKey("hillas_features"))) == 3


@pytest.mark.parametrize(
    ("asset", "label"),
    [
        ("cleaned_events", "TAIGA: before and after cleaning"),
        ("square_tensors", "TAIGA: square grid"),
        ("cnn_checkpoint", "TAIGA: learning curve"),
        ("evaluation", "TAIGA: roc and q"),
        ("evaluation", "TAIGA: resolution"),
        ("predictions", "gammaness"),
    ],
)
def test_a_materialization_shows_its_picture(instance, asset, label):
    metadata = instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization.metadata
    assert metadata[label].value.startswith("![figure](data:image/png;base64,")
    assert len(metadata[label].value) > 5000


def test_a_shower_in_two_splits_fails_its_check(home, monkeypatch):
    from iact_assets.science import identity

    monkeypatch.setattr(identity, "split_of", lambda uids: (uids.argsort().argsort() % 3).astype("int8"))
    home.drop("gammas.npz", shower_id=1, true_energy=5.0)
    assert "no_shower_in_two_splits failed" in home.iact("run", status=1).err
