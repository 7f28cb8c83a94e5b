"""Every sensor and the schedule under `iact ui`. Only the night's hour and the length of training are not default."""

import pytest

from iact_assets.store.layout import Layout
from iact_assets.store.ledger import read_ledger
from iact_assets_tests.system.observatory import Observatory
from iact_assets_tests.system.samples import iact, rows, simulated_file
from iact_assets_tests.system.servers import wait_for

pytestmark = pytest.mark.system

SETTINGS = "[automation]\nnightly_cron = '* * * * *'\n[training]\nmax_epochs = 1\n"
BRIGHT = {"min_signal_pe": 1200}  # so that few events fill all three cuts


@pytest.fixture(scope="module")
def observatory(tmp_path_factory, start_ui):
    home = tmp_path_factory.mktemp("home")
    for particle in ("gamma", "proton"):
        simulated_file(home / "inbox", particle, 500, seed=1, **BRIGHT)
    (home / "iact.toml").write_text(SETTINGS)
    assert (trained := iact(home, "run")).returncode == 0, trained.stderr
    simulated_file(home / "inbox", "observed", 500, seed=2, gamma_fraction=0.3, **BRIGHT)
    return Observatory(home, start_ui(home))


def test_a_new_run_is_ingested_and_scored_and_one_tick_refines_all_three_cuts_on_it(observatory):
    def finished_nights():
        runs = observatory.runs("refine_cut")
        return len(runs) >= 3 and {run["status"] for run in runs} <= {"SUCCESS", "FAILURE"} and runs

    nights = wait_for(finished_nights, f"the night; see {observatory.ui.log}", 3)

    outcomes = sorted((int(run["dagster/partition"]), run["status"]) for run in nights)
    assert outcomes == [(cut, "SUCCESS") for cut in (50, 300, 1000)]
    assert [len(tick["runIds"]) for tick in observatory.ticks("nightly_refinement") if tick["runIds"]] == [3]
    refined = "SELECT intensity_cut FROM models WHERE kind = 'refined' ORDER BY ALL"
    assert rows(observatory.home, refined) == [(50,), (300,), (1000,)]
    assert observatory.runs("ingest_files")[-1]["dagster/sensor_name"] == "new_files"
    scored = "SELECT count(*) FROM predictions JOIN run_quality USING (file_id) WHERE is_good"
    wait_for(lambda: rows(observatory.home, scored)[0][0] > 400, "predictions for the run", 3)
    assert not any("dagster/sensor_name" in run for run in observatory.trainings())
    for name in ("new_files", "out_of_date", "nightly_refinement"):
        assert [tick["error"] for tick in observatory.ticks(name) if tick["error"]] == []


def test_the_daemon_outlives_broken_settings_even_across_a_reload_and_tells_of_its_failed_ticks(observatory):
    def failed_ticks():
        return {failure.step: failure.error for failure in read_ledger(Layout.open(observatory.home)).failures}

    observatory.configure("intensity_cuts = [")
    observatory.ui.graphql("mutation { reloadWorkspace { __typename } }")
    assert "cnn_checkpoint" in observatory.ui.wait_until_loaded()
    wait_for(lambda: "iact.toml" in failed_ticks().get("new_files", ""), "the failed tick to reach the ledger")
    observatory.configure(SETTINGS)
    wait_for(lambda: not failed_ticks().keys() & {"new_files", "out_of_date"}, "good ticks")
