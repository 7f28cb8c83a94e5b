"""A day with the real daemon. The tests share it, and each goes on from where the last ended."""

import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from iact_assets_tests.system.observatory import Observatory
from iact_assets_tests.system.samples import IACT, iact, rows, simulated_file
from iact_assets_tests.system.servers import wait_for

pytestmark = pytest.mark.system

SETTLE_S = 4
AUTOMATION = f"""[automation]
tick_seconds = 5
settle_seconds = {SETTLE_S}
max_attempts = 2
nightly_cron = '* * * * *'
"""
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


def test_materialize_all_passes_over_a_refused_file_idle_assets_and_the_reproductions(observatory, page):
    observatory.configure(ONE_CUT)
    (broken := observatory.home / "inbox/broken.h5").write_text("no events")
    wait_for(lambda: observatory.n_failed_partitions("event_files") == 1, "the refused file's partition", 2)

    page.goto(f"{observatory.ui.url}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch backfill").click()
    wait_for(lambda: observatory.backfills() not in ([], ["REQUESTED"]), "the backfill", 2)

    assert observatory.backfills() == ["COMPLETED_SUCCESS"]
    assert rows(observatory.home, "SELECT count(*) FROM reproductions") == [(0,)]
    wait_for(lambda: observatory.n_failed_partitions("event_files") == 1, "the refused file to show again", 2)
    broken.unlink()
    wait_for(lambda: broken.name not in observatory.statuses(), "the deleted file to go", 2)

    page.goto(f"{observatory.ui.url}/assets/evaluation?view=partitions&partition=50")
    expect(page.get_by_text("nothing: up to date")).to_be_visible(timeout=120_000)
    page.get_by_role("row", name="roc and q").get_by_text("Show Markdown").click()
    plot = page.get_by_role("img", name="figure")
    expect(plot).to_be_visible()
    assert plot.evaluate("image => image.naturalWidth") > 400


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
