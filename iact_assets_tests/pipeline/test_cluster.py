"""Reading files on a real Dask scheduler, on loopback."""

import os
import signal
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from iact_assets.pipeline.ingest import files
from iact_assets.pipeline.ingest.reading import ingest_files
from iact_assets.pipeline.settings import SettingsError, load_settings
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.store.layout import Layout, StoreError
from iact_assets_tests.system.samples import rows, simulated_file
from iact_assets_tests.system.servers import free_port, running, wait_for

distributed = pytest.importorskip("distributed")

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """With one new telescope type under two names. The file that comes first is the slower to read."""
    folder, taiga = tmp_path_factory.mktemp("inputs"), taiga_camera()
    longer = replace(taiga, equivalent_focal_length_m=5.0, effective_focal_length_m=5.0)
    first, second = (replace(longer, name=name) for name in ("one", "two"))
    paths = [simulated_file(folder, "gamma", n, 50 + n, camera) for n, camera in ((300, first), (5, second))]
    paths += [simulated_file(folder, "gamma", 50, seed) for seed in range(10)]
    (folder / "empty.h5").touch()
    return [paths[2], *paths[:2], *paths[3:], folder / "empty.h5"]


def ingest(home, paths, cluster="", report=lambda record: None):
    layout = Layout.open(home)
    layout.settings_file.write_text(f"[automation]\nsettle_seconds = 0\n{cluster}")
    files.register(layout, paths)
    ingest_files(layout, None, report)
    return [rows(home, f"FROM {view} ORDER BY ALL") for view in ("files", "hillas_features", "cleaned_events")]


@pytest.fixture(scope="module")
def on_one_machine(inputs, tmp_path_factory):
    home = tmp_path_factory.mktemp("local")
    results = ingest(home, inputs)
    assert rows(home, "SELECT DISTINCT camera FROM hillas_features ORDER BY ALL") == [("TAIGA",), ("one",)]
    assert rows(home, "SELECT status, count(*) FROM files GROUP BY ALL ORDER BY ALL") == [("ok", 12), ("refused", 1)]
    return results


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("scheduler") / "log"
    with running([sys.executable, "-m", "distributed.cli.dask_scheduler", "--port", port, *ON_LOOPBACK], log):
        wait_for(lambda: "Scheduler at" in log.read_text(), "the scheduler")
        yield f"tcp://127.0.0.1:{port}"


def test_a_cluster_without_workers_is_not_waited_for_for_ever(scheduler, inputs, tmp_path):
    with pytest.raises(StoreError, match="no worker for 2 s"):
        ingest(tmp_path, inputs, f"[cluster]\nscheduler = '{scheduler}'\nwait_seconds = 2")
    assert rows(tmp_path, "SELECT DISTINCT status FROM files") == [("pending",)]


def test_two_workers_one_of_them_killed_give_what_one_machine_gives(scheduler, inputs, on_one_machine, tmp_path):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler, "--no-nanny", "--nthreads", 2]
    with ExitStack() as stopping, distributed.Client(scheduler, set_as_default=False) as client:
        for name in ("a", "b"):
            stopping.enter_context(running([*command, *ON_LOOPBACK], tmp_path / f"{name}.log"))
        client.wait_for_workers(2, timeout=600)
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker(record):
            if not killed and (busy := [address for address, tasks in client.processing().items() if tasks]):
                killed.append(pids[busy[0]])
                os.kill(killed[0], signal.SIGKILL)

        results = ingest(tmp_path / "home", inputs, f"[cluster]\nscheduler = '{scheduler}'", kill_a_busy_worker)
        assert len(killed) == len(client.nthreads()) == 1
    assert results == on_one_machine


def test_the_slurm_job_script_starts_a_worker_that_connects_over_tls(inputs, on_one_machine, tmp_path, monkeypatch):
    """Stand-ins for sbatch and scancel run the script here."""
    pytest.importorskip("dask_jobqueue")
    scripts = {
        "sbatch": 'cp "$1" job; setsid bash job >job.log 2>&1 & echo $! | tee -a pids',
        "scancel": 'kill -- "-$1"',
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f'#!/bin/bash\ncd "$(dirname "$0")"\n{script}\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    slurm = "[cluster]\nwait_seconds = 180\n[cluster.slurm]\njobs = 1\nqueue = 'short'\ninterface = 'lo'"
    with pytest.raises(StoreError, match="needs a path of only"):
        ingest(tmp_path / "my home", inputs, slurm)
    try:
        results = ingest(tmp_path / "home", inputs, slurm)
    finally:
        for pid in (tmp_path / "pids").read_text().split():
            with suppress(ProcessLookupError):
                os.killpg(int(pid), signal.SIGKILL)
    assert results == on_one_machine
    job = (tmp_path / "job").read_text()
    assert "#SBATCH -p short" in job and "tls://127.0.0.1:" in job


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[cluster]\nscheduler = 'node1'", "give an address like"),
        ("[cluster]\nscheduler = 'node1:8786'\n[cluster.slurm]", "not both"),
        ("[cluster.slurm]\njobs = 0", "must be positive"),
        ("[cluster.slurm]\npartition = 'short'", "cluster.slurm.partition: unknown key"),
        ('[cluster.slurm]\nqueue = "short\\nsecond line"', "may hold only"),
    ],
)
def test_bad_cluster_settings_are_refused(tmp_path, text, complaint):
    (tmp_path / "iact.toml").write_text(text)
    with pytest.raises(SettingsError, match=complaint):
        load_settings(tmp_path / "iact.toml")
