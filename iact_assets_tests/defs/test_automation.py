"""The sensors' rarer paths, without a daemon. system/test_unattended.py has the usual ones."""

import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import dagster as dg
import pytest

from iact_assets.defs import run_history, ticks, upkeep
from iact_assets.defs.assembly import definitions_for
from iact_assets.defs.instance import open_instance
from iact_assets.defs.launching import Launcher
from iact_assets.defs.resources import run_lock_name
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import files
from iact_assets.store.changes import change_ledger
from iact_assets.store.layout import Layout
from iact_assets.store.records import UNSHELVED
from iact_assets_tests.small_analysis import QUICK_SETTINGS

pytestmark = pytest.mark.usefixtures("blank_figures")


class Daemon:
    """Evaluates sensors, and starts runs that then do nothing, as if killed."""

    def __init__(self, home):
        self.instance, self.definitions = open_instance(Layout.open(home.root)), definitions_for(home.root)

    def tick(self, name):
        reference = self.instance.get_ref()
        with dg.build_sensor_context(sensor_name=name, instance_ref=reference, definitions=self.definitions) as context:
            return self.definitions.resolve_sensor_def(name).evaluate_tick(context)

    def start(self, request, status=dg.DagsterRunStatus.STARTED):
        job = self.definitions.resolve_job_def(request.job_name)
        return self.instance.create_run_for_job(job, tags=request.tags, status=status)


@pytest.fixture
def untrained(home, monkeypatch):
    monkeypatch.setitem(run_history._GRACE_S, dg.DagsterRunStatus.STARTED, -1)
    home.drop("gammas.npz")
    home.iact("run", "--until", "features")
    return home


def test_runs_that_keep_being_killed_end_as_failed_until_the_settings_change(untrained):
    untrained.configure(QUICK_SETTINGS.replace("[automation]", "[automation]\nmax_attempts = 2"))
    daemon = Daemon(untrained)
    for _ in range(2):
        run = daemon.start(*daemon.tick("out_of_date").run_requests)
        with Layout.open(untrained.root).lock(run_lock_name(run.run_id)):
            assert daemon.tick("out_of_date").skip_message == "A run is under way."
    assert "update_cut" not in [request.job_name for request in daemon.tick("out_of_date").run_requests]
    assert [run.is_failure for run in daemon.instance.get_runs(dg.RunsFilter(job_name="update_cut"))] == [True] * 2
    assert "failed: square_tensors above 50 p.e.: every attempt ended" in untrained.iact("status").out
    untrained.configure(f"{QUICK_SETTINGS}batch_size = 8")
    assert [request.job_name for request in daemon.tick("out_of_date").run_requests] == ["update_cut"]


def test_a_cancelled_run_is_not_started_again(untrained):
    daemon = Daemon(untrained)
    daemon.start(*daemon.tick("out_of_date").run_requests, status=dg.DagsterRunStatus.CANCELED)
    assert "update_cut" not in [request.job_name for request in daemon.tick("out_of_date").run_requests]
    assert "its run was cancelled" in untrained.iact("status").out


def test_a_file_that_kills_its_reader_is_shown_as_failed_and_left_until_it_changes(home):
    layout, path = Layout.open(home.root), home.drop("gammas.npz")
    files.register(layout, [path])
    (record,) = Snapshot.take(layout).ledger.files_on(UNSHELVED)
    with change_ledger(layout) as change:
        change.put(replace(record, n_failures=3, failed_stamp=files.stamp_of(path)))
    daemon = Daemon(home)
    assert not daemon.tick("new_files").run_requests
    assert f"failed: {path}: every attempt ended" in home.iact("status").out
    home.drop("gammas.npz", rows=slice(0, 30))
    assert len(daemon.tick("new_files").run_requests) == 1


def test_a_name_that_cannot_be_stored_does_not_hold_up_the_others(home):
    home.drop("good.npz")
    (home.root / "inbox" / os.fsdecode(b"b\xe4d.npz")).touch()
    assert len(Daemon(home).tick("new_files").run_requests) == 1


def test_an_idle_sensor_leaves_dagster_alone_until_something_changes(home, monkeypatch):
    daemon, asked, ask = Daemon(home), [], dg.DagsterInstance.get_run_records
    monkeypatch.setattr(dg.DagsterInstance, "get_run_records", lambda *given: asked.append(1) or ask(*given))

    def n_awake():
        asked.clear()
        assert daemon.tick("new_files").skip_message and daemon.tick("out_of_date").skip_message
        return len(asked)

    assert [n_awake(), n_awake()] == [2, 0]
    home.configure(f"{QUICK_SETTINGS}batch_size = 8")
    assert [n_awake(), n_awake()] == [2, 0]
    Launcher(Layout.open(home.root)).run_as_job("anything", lambda: None)
    assert [n_awake(), n_awake()] == [2, 0]
    home.drop("gammas.npz")
    assert len(daemon.tick("new_files").run_requests) == 1


def test_a_file_that_has_settled_wakes_the_sensor(home, monkeypatch):
    home.configure("")
    home.drop("gammas.npz")
    daemon = Daemon(home)
    assert not daemon.tick("new_files").run_requests
    monkeypatch.setattr(files, "is_settling", lambda *_: False)
    assert len(daemon.tick("new_files").run_requests) == 1


def test_the_idle_daemon_notices_a_lost_result_and_has_it_made_again(trained_home, monkeypatch):
    monkeypatch.setattr(ticks, "LONGEST_REST_S", 0)
    monkeypatch.setattr(upkeep, "_LONGEST_PAUSE_S", 0)
    daemon = Daemon(trained_home)
    assert daemon.tick("out_of_date").skip_message == "Nothing is out of date."
    (lost,) = trained_home.objects("latent_space")
    shutil.rmtree(trained_home.root / "store/objects" / lost)
    assert "its folder is missing" in daemon.tick("out_of_date").skip_message
    (request,) = daemon.tick("out_of_date").run_requests
    assert request.asset_selection == [dg.AssetKey("latent_space")]


def test_a_tick_that_dagster_failed_shows_in_the_status_until_a_good_one(home, monkeypatch):
    error = SimpleNamespace(message="Schedules that return multiple RunRequests must specify a run_key", cause=None)
    history = []
    state = SimpleNamespace(is_running=True, instigator_origin_id="", selector_id="")
    monkeypatch.setattr(ticks, "LONGEST_REST_S", 0)
    monkeypatch.setattr(dg.DagsterInstance, "all_instigator_state", lambda _: [state])
    monkeypatch.setattr(dg.DagsterInstance, "get_ticks", lambda *_, limit: history[:limit])
    daemon = Daemon(home)

    def status_after(outcome):
        found = SimpleNamespace(instigator_name="nightly_refinement", timestamp=len(history), error=error)
        found.status = SimpleNamespace(name=outcome)
        history.insert(0, found)
        daemon.tick("new_files")
        return home.iact("status").out

    told = f"failed: the last tick of nightly_refinement: {error.message}"
    assert [told in status_after(outcome) for outcome in ("FAILURE", "STARTED", "SKIPPED")] == [True, True, False]


def test_the_night_asks_for_a_run_for_each_cut(trained_home):
    trained_home.configure(QUICK_SETTINGS.replace("[50]", "[50, 60]"))
    trained_home.iact("run")
    daemon = Daemon(trained_home)
    schedule = daemon.definitions.resolve_schedule_def("nightly_refinement")
    with dg.build_schedule_context(
        daemon.instance, resources=daemon.definitions.resources, repository_def=daemon.definitions.get_repository_def()
    ) as context:
        assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == ["50", "60"]


def test_iact_ui_refuses_a_bad_cron_line_which_does_not_keep_the_definitions_from_loading(home):
    home.configure("[automation]\nnightly_cron = '0 25 * * *'")
    assert [schedule.cron_schedule for schedule in definitions_for(home.root).schedules] == ["0 2 * * *"]
    assert "nightly_cron is '0 25 * * *'" in home.iact("ui", status=1).err
