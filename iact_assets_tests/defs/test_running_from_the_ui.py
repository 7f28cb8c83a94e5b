"""Runs as the UI launches them. system/test_unattended.py has the real buttons and the real backfill."""

import os
import shutil
import signal

import dagster as dg
import pytest

from iact_assets.defs import file_assets, partitions
from iact_assets.defs.assembly import definitions_for
from iact_assets.defs.instance import open_instance
from iact_assets.defs.launching import Launcher
from iact_assets.defs.partitions import CUTS, FILES, input_files, sync_partitions
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.layout import Layout
from iact_assets_tests.small_analysis import QUICK_SETTINGS

pytestmark = pytest.mark.usefixtures("blank_figures")
BACKFILL = {"dagster/backfill": "abcdefgh"}
FILE_ASSETS = [key.to_user_string() for key in file_assets.per_file_assets.keys]


@pytest.fixture
def instance(home):
    with open_instance(Layout.open(home.root)) as opened:
        yield opened


def materialize(home, instance, assets, **options):
    keys = [dg.AssetKey(name) for name in assets]
    job = definitions_for(home.root).resolve_implicit_global_asset_job_def()
    return job.execute_in_process(instance=instance, asset_selection=keys, raise_on_error=False, **options)


def file_statuses(instance):
    keys = instance.get_dynamic_partitions(FILES)
    found = instance.get_status_by_partition(dg.AssetKey("hillas_features"), keys, input_files)
    return {key.split("_npz")[0]: status and status.name for key, status in found.items()}


def drop_files(home, numbers):
    for number in numbers:
        home.drop(f"{number}.npz", rows=slice(10 * number, 10 * number + 10))


def test_only_the_broken_file_is_marked_failed_and_it_goes_when_deleted(home, instance):
    drop_files(home, range(3))
    home.iact("run", "--until", "features")
    home.drop("0.npz", rows=slice(0, 5))
    (broken := home.root / "inbox/broken.npz").write_text("no events")
    assert "broken.npz" in home.iact("run", "--until", "features", status=1).err
    healthy = dict.fromkeys("012", "MATERIALIZED")
    assert file_statuses(instance) == healthy | {"broken": "FAILED"}

    first, *_, last = instance.get_dynamic_partitions(FILES)
    everything = {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    assert not materialize(home, instance, FILE_ASSETS, tags=everything).success
    assert file_statuses(instance) == healthy | {"broken": "FAILED"}
    assert materialize(home, instance, FILE_ASSETS, tags=everything | BACKFILL).success
    assert file_assets.problems_not_shown(instance, Snapshot.take(Layout.open(home.root))) == [last]

    broken.unlink()
    sync_partitions(instance, Snapshot.take(Layout.open(home.root)))
    assert file_statuses(instance) == healthy


def test_dagster_hears_of_the_latest_files_only(home, instance, monkeypatch):
    monkeypatch.setattr(file_assets, "SHOWN_OF_A_DELIVERY", 2)
    monkeypatch.setattr(partitions, "FILES_IN_WINDOW", 3)
    for numbers in (range(4), range(4, 8)):
        drop_files(home, numbers)
        home.iact("run", "--until", "features")
    assert file_statuses(instance) == dict.fromkeys("367", "MATERIALIZED")
    assert home.value("SELECT count(*) FROM files WHERE status = 'ok'") == 8


def test_a_backfill_gets_an_answer_from_assets_with_nothing_to_do_and_starts_no_reproduction(home, instance):
    sync_partitions(instance, Snapshot.take(Layout.open(home.root)))
    assets = ["square_tensors", "cnn_checkpoint", "taiga_reproduction", "cta_reproduction"]
    result = materialize(home, instance, assets, partition_key="50", tags=BACKFILL)
    said = computed(result).values()
    assert len(said) == 4 and all(text.startswith("nothing: ") for text in said)
    assert not materialize(home, instance, assets[:2], partition_key="50").get_asset_materialization_events()


def test_a_file_that_turns_unreadable_fails_its_partition_and_says_that_its_results_stay(home, instance):
    path = home.drop("0.npz")
    home.iact("run", "--until", "features")
    path.write_text("no events")
    assert "What was read earlier stays" in home.iact("run", "--until", "features", status=1).err
    assert file_statuses(instance) == {"0": "FAILED"}


def test_the_report_follows_the_files_in_one_run(home, instance):
    home.drop("0.npz")
    home.iact("run", "--until", "features")
    (key,) = instance.get_dynamic_partitions(FILES)
    assert materialize(home, instance, [*FILE_ASSETS, "report"], partition_key=key).success
    assert (home.root / "report.html").exists()
    assert (
        "n_read" in instance.get_latest_materialization_event(dg.AssetKey("event_files")).asset_materialization.metadata
    )


def computed(result):
    events = result.get_asset_materialization_events()
    return {e.asset_key.to_user_string(): e.materialization.metadata["computed"].value for e in events}


def test_a_run_notices_damage_and_an_asset_with_nothing_to_do_does_not_hold_up_the_next(trained_home):
    layout = Layout.open(trained_home.root)
    (lost,) = trained_home.objects("latent_space")
    shutil.rmtree(layout.objects / lost)
    with open_instance(layout) as instance:
        said = computed(materialize(trained_home, instance, ["refined_champion", "latent_space"], partition_key="50"))
    assert said == {"refined_champion": "nothing: it needs a refined network", "latent_space": "1 of 1 results"}


def test_the_launchpad_can_force_an_asset(trained_home):
    def run(asset, **config):
        ops = {"ops": {asset: {"config": config}}}
        return materialize(trained_home, instance, [asset], partition_key="50", run_config=ops)

    with open_instance(Layout.open(trained_home.root)) as instance:
        assert computed(run("latent_space")) == {"latent_space": "nothing: up to date"}
        assert computed(run("latent_space", force=True)) == {"latent_space": "1 of 1 results"}
        assert "Out of date: report" in trained_home.iact("status").out
        (refusal,) = run("pseudo_labels", force=True).get_step_failure_events()
        assert "is not made again" in refusal.step_failure_data.user_failure_data.description
        with pytest.raises(dg.DagsterInvalidConfigError, match="froce"):
            run("latent_space", froce=True)


@pytest.mark.parametrize("key", ["75", "bright"])
def test_a_cut_added_in_the_ui_stays_and_points_to_the_settings(home, instance, key):
    layout = Layout.open(home.root)
    sync_partitions(instance, Snapshot.take(layout))
    instance.add_dynamic_partitions(CUTS, [key])
    home.configure(QUICK_SETTINGS.replace("[50]", "[60]"))
    sync_partitions(instance, Snapshot.take(layout))
    assert instance.get_dynamic_partitions(CUTS) == [key, "60"]
    (failure,) = materialize(home, instance, ["square_tensors"], partition_key=key).get_step_failure_events()
    assert "iact.toml" in failure.step_failure_data.user_failure_data.description


def test_a_command_started_in_the_background_still_heeds_sigterm_after_a_run(home):
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    on_sigterm = signal.signal(signal.SIGTERM, signal.SIG_DFL)  # earlier tests in this process may have left it ignored
    try:
        Launcher(Layout.open(home.root)).run_as_job("anything", lambda: None)
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_ingest_stops_the_command(home, instance, monkeypatch, number):
    log = dg.DagsterLogManager.info

    def interrupt_after_the_first_file(self, message, *arguments, **options):
        log(self, message, *arguments, **options)
        if message.endswith("0.npz: read"):
            os.kill(os.getpid(), number)

    monkeypatch.setattr(dg.DagsterLogManager, "info", interrupt_after_the_first_file)
    drop_files(home, range(8))
    home.iact("run", status=130)
    assert [run.job_name for run in instance.get_runs()] == ["ingest_files"]
