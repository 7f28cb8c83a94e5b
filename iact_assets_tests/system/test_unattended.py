"""A day and a night with the real daemon. The tests share it, and each goes on from where the last ended."""

import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from iact_assets_tests.system.observatory import Observatory
from iact_assets_tests.system.samples import IACT, iact, rows, simulated_file
from iact_assets_tests.system.servers import wait_for

pytestmark = pytest.mark.system

SETTLE_S = 4
AUTOMATION = f"[automation]\nsettle_seconds = {SETTLE_S}\nmax_attempts = 2\nnightly_cron = '* * * * *'\n"
TWO_CUTS = f"intensity_cuts = [50, 150]\n{AUTOMATION}[training]\nmax_epochs = 2\n"
ONE_CUT = TWO_CUTS.replace("50, 150", "50")


@pytest.fixture(scope="module")
def observatory(tmp_path_factory, start_ui):
    home = tmp_path_factory.mktemp("home")
    (home / "iact.toml").write_text(TWO_CUTS)
    return Observatory(home, start_ui(home))


def test_fifty_files_cause_one_training_per_cut_and_a_growing_one_is_left_alone(observatory, tmp_path):
    inbox = observatory.home / "inbox"
    *others, slow = (simulated_file(tmp_path, ("gamma", "proton")[seed % 2], 40, seed) for seed in range(50))
    content, n_copied = slow.read_bytes(), 0
    with (inbox / slow.name).open("wb", buffering=0) as copy:

        def copy_a_little_more():
            nonlocal n_copied
            n_copied += copy.write(content[n_copied : n_copied + 8])

        for path in others:
            copy_a_little_more()
            shutil.copy(path, inbox)
        with ThreadPoolExecutor(1) as watcher:
            held_back = watcher.submit(_wait_until_training_is_held_back, observatory, len(others))
            while not held_back.done():
                copy_a_little_more()
                time.sleep(0.1)
            assert held_back.result() == {path.name: "ok" for path in others}
        copy.write(content[n_copied:])
    wait_for(lambda: observatory.statuses().get(slow.name) == "ok", "the last file")
    observatory.wait_until_idle()

    assert rows(observatory.home, "SELECT count(*), sum(n_read) FROM files WHERE status = 'ok'") == [(50, 50 * 40)]
    assert Counter(run["dagster/partition"] for run in observatory.trainings()) == {"50": 1, "150": 1}
    networks = "SELECT intensity_cut, is_champion FROM models WHERE kind = 'supervised' ORDER BY ALL"
    assert rows(observatory.home, networks) == [(50, True), (150, True)]
    assert {run["status"] for run in observatory.runs("ingest_files") + observatory.runs("update_cut")} == {"SUCCESS"}


def _wait_until_training_is_held_back(observatory, n_complete):
    wait_for(lambda: list(observatory.statuses().values()).count("ok") == n_complete, "the complete files", 2)
    observatory.wait_for_tick("out_of_date", "Files are still arriving")
    return observatory.statuses()


def test_a_night_with_nothing_new_skips(observatory):
    observatory.wait_for_tick("nightly_refinement", "no new observed run", since=0)
    assert observatory.runs("refine_cut") == []


def test_an_observed_run_is_scored_and_judged_and_the_night_refines_on_it(observatory, tmp_path):
    observatory.configure(ONE_CUT)
    n_trainings = len(observatory.trainings())
    shutil.copy(simulated_file(tmp_path, "observed", 600, 100, gamma_fraction=0.3), observatory.home / "inbox")
    scored = "SELECT count(*) FROM predictions JOIN run_quality USING (file_id) WHERE is_good"
    wait_for(lambda: rows(observatory.home, scored)[0][0] > 500, "predictions for the run", 2)
    wait_for(lambda: any(run["status"] in ("SUCCESS", "FAILURE") for run in observatory.runs("refine_cut")), "night", 2)

    (night,) = observatory.runs("refine_cut")
    assert (night["status"], night["dagster/schedule_name"]) == ("SUCCESS", "nightly_refinement")
    assert rows(observatory.home, "SELECT count(*) FROM pseudo_labels")[0][0] > 0
    assert len(observatory.trainings()) == n_trainings
    assert rows(observatory.home, "SELECT count(*) FROM models WHERE kind = 'supervised'") == [(2,)]


def test_a_failing_training_is_tried_twice_and_then_shown_as_failed(observatory):
    observatory.wait_until_idle()
    n_before = len(observatory.trainings())
    observatory.configure(f"{ONE_CUT}learning_rate_factor = 1e30\n")
    observatory.wait_for_tick("out_of_date", "update_cut 50: keeps failing")

    assert [run["status"] for run in observatory.trainings()[n_before:]] == ["FAILURE", "FAILURE"]
    assert "failed: cnn_checkpoint above 50 p.e.: TAIGA: FloatingPointError" in iact(observatory.home, "status").stdout
    assert rows(observatory.home, "SELECT count(*) FROM models WHERE is_champion") == [(1,)]


def test_two_runs_beside_the_daemon_do_the_work_once(observatory, tmp_path):
    observatory.configure(ONE_CUT)
    shutil.copy(simulated_file(tmp_path, "gamma", 40, 200), observatory.home / "inbox")
    command = [*IACT, "--home", observatory.home, "run"]
    for process in [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]:
        _, errors = process.communicate(timeout=1200)
        assert process.returncode == 0, errors
    observatory.wait_until_idle()

    assert set(observatory.statuses().values()) == {"ok"}
    assert rows(observatory.home, "SELECT count(*) FROM models WHERE kind = 'supervised'") == [(3,)]
    assert rows(observatory.home, "SELECT model_id FROM promotions GROUP BY ALL HAVING count(*) > 1") == []
    repeated = "SELECT image_uid FROM predictions GROUP BY image_uid, model_id HAVING count(*) > 1"
    assert rows(observatory.home, repeated) == []
    assert "failed" not in iact(observatory.home, "status").stdout
