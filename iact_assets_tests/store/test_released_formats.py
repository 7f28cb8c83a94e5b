"""A store written by each released format's own code must open, whole, in today's.

A recipe's first commit marks its release, so the code that it runs comes from the git history.
"""

import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from iact_assets_tests.small_analysis import Home

ROOT = Path(__file__).parents[2]


def git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=False).stdout


def released_code(recipe, folder):
    commits = git("log", "--diff-filter=A", "--format=%H", "--", recipe).split()
    if not commits:
        pytest.skip("needs the git history")
    with tarfile.open(fileobj=io.BytesIO(git("archive", commits[-1].decode(), "iact_assets"))) as archive:
        archive.extractall(folder, filter="data")
    lend_compiled_kernels(folder / "iact_assets")
    return folder


def lend_compiled_kernels(released):
    """If no kernel has changed since, this saves a minute. numba knows a source file by its time stamp."""
    sources = [path for name in ("science", "simulation", "learning") for path in (released / name).rglob("*.py")]
    todays = {old: ROOT / "iact_assets" / old.relative_to(released) for old in sources if b"@njit" in old.read_bytes()}
    if all(new.exists() and new.read_bytes() == old.read_bytes() for old, new in todays.items()):
        for old, new in todays.items():
            shutil.copystat(new, old)
            (old.parent / "__pycache__").mkdir(exist_ok=True)
            for compiled in new.parent.glob(f"__pycache__/{new.stem}.*.nb?"):
                shutil.copy(compiled, old.parent / "__pycache__")


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize("recipe", sorted(Path(__file__).parent.glob("format_*.sh")), ids=lambda path: path.stem)
def test_a_released_store_opens_whole(recipe, tmp_path):
    home = Home(tmp_path / "home")
    variables = ["env", f"IACT_HOME={home.root}", f"PYTHON={sys.executable}"]
    subprocess.run([*variables, "sh", recipe], cwd=released_code(recipe, tmp_path / "code"), check=True)
    queries = [
        "SELECT file_id, status, n_read, n_kept FROM files",
        "SELECT image_uid, shower_uid, split, hillas_intensity FROM hillas_features",
        "SELECT image_uid, pixel_id FROM cleaned_events",
        "SELECT model_id, is_champion, is_pinned FROM models",
        "SELECT model_id, metric, bin_low, value FROM evaluation",
        "SELECT image_uid, model_id, gammaness FROM predictions",
        "SELECT action, model_id FROM promotions",
    ]
    before = [home.rows(f"{query} ORDER BY ALL") for query in queries]
    assert all(before)

    (home.root / "features.duckdb").unlink()  # so that today's code has to read the ledger
    home.iact("run")
    assert [home.rows(f"{query} ORDER BY ALL") for query in queries] == before

    home.iact("predict", home.root / "inbox", "--out", tmp_path / "again.parquet")
    change = f"""SELECT max(abs(a.gammaness - b.gammaness))
        FROM predictions a JOIN '{tmp_path}/again.parquet' b USING (image_uid)"""
    assert home.value(change) < 1e-3
