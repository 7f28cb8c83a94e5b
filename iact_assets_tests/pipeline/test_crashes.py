"""kill -9, a full disk and concurrent readers, during the real `iact run`."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from iact_assets.store.views import VIEWS
from iact_assets_tests.system.samples import rows, simulated_file

PHASES = ("ingest", "training", "promotion", "publishing")
N_EPOCHS = 2
SETTINGS = f"intensity_cuts = [50]\n[training]\nmax_epochs = {N_EPOCHS}\n[automation]\nsettle_seconds = 0\n"
# Thread pools do not survive a fork.
SINGLE_THREADED = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


@pytest.fixture(scope="module")
def iact(tmp_path_factory):
    command = [sys.executable, Path(__file__).with_name("crash_server.py"), tmp_path_factory.mktemp("server")]
    environment = os.environ | SINGLE_THREADED | {"NUMBA_THREADING_LAYER": "workqueue", "CUDA_VISIBLE_DEVICES": ""}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as server:

        def ask(home, *arguments, status=0, **options):
            request = {"arguments": ["--home", str(home), *map(str, arguments)], **options}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = SimpleNamespace(**json.loads(server.stdout.readline()))
            assert status in (None, reply.status), (options, reply.output)
            return reply

        yield ask


@pytest.fixture(scope="module")
def analysis(iact, tmp_path_factory):
    """One with a champion, a delivery that brings a challenger, and what an undisturbed run makes of that."""
    folder = tmp_path_factory.mktemp("analysis")
    for seed, particle in enumerate(("gamma", "proton")):
        simulated_file(folder / "first", particle, 300, seed, reuse=1)
        simulated_file(folder / "delivery", particle, 60, 10 + seed, reuse=1)
    (folder / "before").mkdir()
    (folder / "before/iact.toml").write_text(SETTINGS)
    iact(folder / "before", "run", folder / "first", warms_up=True)

    def copy_to(home):
        shutil.copytree(folder / "before", home, symlinks=True)
        rows(home, "SELECT 1")  # makes the catalog point into the copy
        return home

    undisturbed = copy_to(folder / "undisturbed")
    visits = iact(undisturbed, "run", folder / "delivery", counts_visits=True).visits
    assert len(rows(undisturbed, "FROM promotions")) == 2
    return SimpleNamespace(
        copy_to=copy_to,
        delivery=folder / "delivery",
        visits=visits,
        results=results_of(undisturbed),
        n_bytes=[n_bytes_in(folder / "before"), n_bytes_in(undisturbed)],
    )


def n_bytes_in(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))


def results_of(home):
    """Size and checksum of every view, read as a DuckDB client does, apart from when and where it was made."""
    results = {}
    with duckdb.connect(home / "features.duckdb", read_only=True) as database:
        for name, view in VIEWS.items():
            columns = ", ".join(f'"{column}"' for column in view.columns if not column.endswith(("path", "_at")))
            results[name] = database.execute(f"SELECT count(*), sum(hash({columns})) FROM {name}").fetchone()
    return results


def assert_opens(iact, home):
    iact(home, "status")
    assert results_of(home)["hillas_features"][0] > 500


def assert_recovers(iact, analysis, home, **options):
    recovery = iact(home, "run", analysis.delivery, **options)
    assert results_of(home) == analysis.results
    assert "Everything is up to date" in iact(home, "status").output
    return recovery


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 14))])
def test_the_run_after_a_kill_in_each_phase_ends_as_an_undisturbed_one(iact, analysis, tmp_path, seed):
    """Each run goes on from the kill before, so recoveries are killed too."""
    chance, home, kills = random.Random(seed), analysis.copy_to(tmp_path / "home"), []
    for phase in PHASES:
        place = chance.choice([place for place in analysis.visits if place.startswith(phase)])
        # Every step publishes, and by now most of them have.
        n_visits = analysis.visits[place] // 4 if phase == "publishing" else analysis.visits[place]
        delay_s = chance.choice([0, chance.uniform(0, 0.002)])
        kills.append({"place": place, "visit": chance.randint(1, max(1, n_visits)), "delay_s": delay_s})
        iact(home, "run", analysis.delivery, kill=kills[-1], status=-signal.SIGKILL)
        assert_opens(iact, home)
    print(*kills, sep="\n")
    assert_recovers(iact, analysis, home)


def test_interrupted_training_goes_on_from_its_last_epoch(iact, analysis, tmp_path):
    place = next(place for place in analysis.visits if place.startswith("training epochs.py _end_epoch"))
    assert analysis.visits[place] == N_EPOCHS
    home, kill = analysis.copy_to(tmp_path / "home"), {"place": place, "visit": N_EPOCHS, "delay_s": 0}
    iact(home, "run", analysis.delivery, kill=kill, status=-signal.SIGKILL)
    assert assert_recovers(iact, analysis, home, counts_visits=True).visits[place] == 1


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize(
    "share", [0.3, *(pytest.param(share, marks=pytest.mark.soak) for share in (0, 0.05, 0.1, 0.2, 0.5, 0.7))]
)
def test_the_run_after_a_full_disk_ends_as_an_undisturbed_one(iact, analysis, small_disk, share):
    home, ballast = analysis.copy_to(small_disk / "home"), small_disk / "ballast"
    room = int(share * (analysis.n_bytes[1] - analysis.n_bytes[0]))
    ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
    output = iact(home, "run", analysis.delivery, status=1).output
    assert "Traceback" not in output and ("No space left" in output or "disk is full" in output), output
    assert_opens(iact, home)
    iact(home, "sql", "SELECT count(*) FROM hillas_features")
    ballast.unlink()
    assert_recovers(iact, analysis, home)


@pytest.mark.parametrize("n_queries", [60, pytest.param(1000, marks=pytest.mark.soak)])
def test_queries_during_rewrites_see_one_whole_state(iact, analysis, tmp_path, n_queries):
    home, changing = analysis.copy_to(tmp_path / "home"), tmp_path / "changing.h5"
    query = """SELECT count(*), sum(hash(image_uid, hillas_width, charge_pe)), (SELECT sum(n_kept) FROM files)
        FROM hillas_features JOIN cleaned_events USING (image_uid)"""

    def rewrite(version):
        if version is None:
            iact(home, "withdraw", changing)
        else:
            shutil.copy(version, changing)
            iact(home, "run", changing, "--until", "features")
        return rows(home, query)[0]

    def as_a_client():
        with duckdb.connect(home / "features.duckdb", read_only=True) as database:
            return database.execute(query).fetchone()

    versions, readers = cycle([*analysis.delivery.iterdir(), None]), cycle([as_a_client, lambda: rows(home, query)[0]])
    states, answers = [rows(home, query)[0]], []
    with ThreadPoolExecutor(1) as writer:
        while len(answers) < n_queries or len(states) < 4:
            rewriting, meanwhile = writer.submit(rewrite, next(versions)), []
            while not rewriting.done():
                meanwhile.append(next(readers)())
            states.append(rewriting.result())
            assert set(meanwhile) <= set(states[-2:])
            answers += meanwhile
    assert len(set(states)) == 3
    assert all(n_rows == n_kept for n_rows, _, n_kept in answers)


def test_a_session_left_open_for_writing_blocks_nothing_and_keeps_its_answers(iact, analysis, tmp_path):
    home, query = analysis.copy_to(tmp_path / "home"), "SELECT count(*), sum(hash(image_uid)) FROM hillas_features"
    (home / "iact.toml").write_text(f"{SETTINGS}keep_replaced_hours = 0\n[cleaning]\npicture_threshold_pe = 30\n")
    with duckdb.connect(home / "features.duckdb") as session:
        before = session.execute(query).fetchall()
        iact(home, "run", "--until", "features")
        assert f"{before[0][0]},{before[0][1]}" not in iact(home, "sql", query, "--csv").output
        assert session.execute(query).fetchall() == before
