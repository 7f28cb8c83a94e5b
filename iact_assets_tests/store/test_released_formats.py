"""A store written by each released format's own code must open, whole, in today's. The code comes from git."""

import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import CHECKPOINT
from iact_assets.store.layout import Layout
from iact_assets_tests.small_analysis import Home

pytestmark = pytest.mark.usefixtures("blank_figures")

ROOT = Path(__file__).parents[2]
FORMAT_1 = "ddcfa1c"
# The release's demo, then a refined champion at the lowest cut and a pinned one at the next.
RECIPE = """
import sys
from dataclasses import replace
from iact_assets.cli import demo, models
from iact_assets.cli.run import run
from iact_assets.pipeline.snapshot import Snapshot
if sys.argv[1] == "small":
    smaller = lambda old: dict(duration_s=40, flux_crab=1000) if old.duration_s else dict(n_events=old.n_events // 5)
    demo._FILES = {name: replace(old, **smaller(old)) for name, old in demo._FILES.items()}
    demo._SETTINGS = "intensity_cuts = [50, 100]\\n[refinement]\\nepochs = 1\\n[training]\\nmax_epochs = 1\\n"
demo.demo()
snapshot = Snapshot.take(demo.open_home(None))
models.promote(next(m for m in snapshot.registry.models.values() if m.kind == "refined").model_id)
models.pin(cut=snapshot.settings.cuts[1])
run()
"""
KILLED_AT_A_LINE = """
import os, signal, sys
from pathlib import Path
from iact_assets.store.layout import Layout
def on_line(frame, event, argument):
    if event == "line" and frame.f_code.co_name in ("prepare_store", "migrate_from_format_1", "install_ledger"):
        if sys.argv[2] in Path(frame.f_code.co_filename).read_text().splitlines()[frame.f_lineno - 1]:
            os.kill(os.getpid(), signal.SIGKILL)
    return on_line if "iact_assets/store" in frame.f_code.co_filename else None
sys.settrace(on_line)
Layout.open(Path(sys.argv[1]))
"""
LASTING = (
    "SELECT file_id, status, n_read, n_kept FROM files",
    "SELECT image_uid, shower_uid, split, hillas_intensity FROM hillas_features",
    "SELECT image_uid, pixel_id FROM cleaned_events",
    "SELECT * EXCLUDE (path) FROM models",
    "FROM evaluation",
    "FROM promotions",
    "FROM pseudo_labels",
    # Predictions are made again, and may then differ in the last bit.
    "SELECT model_id, image_uid % 8, bit_xor(image_uid), round(avg(gammaness), 3) FROM predictions GROUP BY ALL",
)
MADE_AGAIN = (
    "SELECT model_id, method, reco_energy_low, min_gammaness FROM irfs",
    "SELECT model_id, obs_id, n_on, n_off, round(cumulative_significance, 6) FROM source_detection",
    "SELECT model_id, theta2_low, n_on FROM theta_squared",
    "SELECT model_id, image_uid, components FROM latent_space",
)
TRAINED = ("cnn_checkpoint", "hillas_baseline", "refined_checkpoint", "pseudo_labels", "square_tensors")


def contents(home, queries):
    return [home.rows(f"{query} ORDER BY ALL") for query in queries]


@pytest.fixture(scope="module", params=["small", pytest.param("whole", marks=pytest.mark.soak)])
def released(request, tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", FORMAT_1, "iact_assets"], capture_output=True, check=False)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs the git history")
    code, home = tmp_path_factory.mktemp("code"), Home(tmp_path_factory.mktemp("released") / "home")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code, filter="data")
    environment = os.environ | {"IACT_HOME": str(home.root), "PYTHONPATH": str(code)}
    subprocess.run([sys.executable, "-c", RECIPE, request.param], cwd=code, env=environment, check=True)
    assert (home.root / "store/format").read_text() == "1\n"
    assert home.rows("SELECT bool_or(kind = 'refined'), bool_or(is_pinned) FROM models WHERE is_champion") == [(1, 1)]
    return home


@pytest.fixture
def old(released, tmp_path):
    return Home(shutil.copytree(released.root, tmp_path / "home", symlinks=True))


def test_it_opens_whole_after_kills_and_without_its_input_files(released, old, tmp_path):
    shutil.move(old.root / "inbox", tmp_path / "archive")
    for line in ("kept.replace(", "change.put(record)", "partial.replace(ledger)", "mark_format(layout)"):
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_LINE, old.root, line], check=False)
        assert killed.returncode == -signal.SIGKILL
    old.iact("sql", "SELECT 1")
    before = contents(released, LASTING + MADE_AGAIN)
    assert all(before) and contents(old, LASTING + MADE_AGAIN) == before

    old.iact("run")
    assert contents(old, LASTING) == before[: len(LASTING)]
    assert all(old.objects(f"{step}-") == released.objects(f"{step}-") for step in TRAINED)
    assert "The store is whole" in old.iact("check").out
    old.iact("predict", tmp_path / "archive", "--out", tmp_path / "again.parquet")
    change = f"""SELECT max(abs(a.gammaness - b.gammaness))
        FROM predictions a JOIN '{tmp_path}/again.parquet' b USING (image_uid, model_id)"""
    assert old.value(change) < 1e-3


def test_its_files_are_read_again_and_nothing_is_retrained(released, old):
    assert "Nothing to refine" in old.iact("refine").out
    assert contents(old, LASTING) == contents(released, LASTING)
    assert all(old.objects(f"{step}-") == released.objects(f"{step}-") for step in TRAINED)
    assert old.value("SELECT count(*) = count(event_uid) FROM hillas_features")
    assert all(contents(old, MADE_AGAIN)) and "Everything is up to date" in old.iact("status").out


def test_asking_for_its_former_default_retrains_no_network(old):
    settings = old.root / "iact.toml"
    settings.write_text(f"{settings.read_text()}source_dependent_energy = true\n")
    assert CHECKPOINT.outstanding(Snapshot.take(Layout.open(old.root)), 50) is None


def test_one_whose_ledger_is_lost_is_refused_and_then_rebuilt(released, old):
    (old.root / "store/ledger.sqlite").write_bytes(b"")
    assert "iact check --repair" in old.iact("run", status=1).err
    (old.root / "iact.toml").write_text("intensity_cuts = [1_000_000]")  # so that nothing else is made
    old.iact("check", "--repair")
    queries = ["SELECT model_id, parent_id FROM models"]
    assert contents(old, queries) == contents(released, queries)
    assert old.value("SELECT count(*) FROM promotions") >= released.value(
        "SELECT count(*) FROM promotions WHERE NOT by_user"
    )
