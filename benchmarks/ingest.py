"""DL1 file to queryable features: `iact run --until features` beside `ctapipe-process`, on the same files.

Our start-up always counts. On large files ctapipe's does not: its rate is that of the first few thousand events,
less the time of a run over one event.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import duckdb

from benchmarks.harness import MEMORY_LIMIT_MB, PROGRAMS, Comparison, Cost, print_comparisons, time_command, time_iact
from benchmarks.speed_events import write_dl1
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.known_cameras import known_cameras

PEER = "ctapipe-process"
SMALL, LARGE, HUGE = 2_000, 100_000, 1_000_000
TARGET = 30


def run(quick: bool, million: bool = False, folder: Path | None = None) -> list[Comparison]:
    """`folder` keeps the input files between runs. A million LST images take 14 GB."""
    cameras = [known_cameras()["lst"]] if quick else known_cameras().values()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (LARGE, HUGE) if million else (LARGE,)
        return [row for camera in cameras for row in _compare(camera, sizes, folder or Path(scratch))]


def _compare(camera: Camera, sizes: Sequence[int], folder: Path) -> list[Comparison]:
    small = write_dl1(folder, camera, SMALL)
    _ours(small, SMALL), _theirs(small, camera, 20)  # both compile on first use
    start_up, theirs = _theirs(small, camera, 1), _theirs(small, camera, SMALL)
    peer_rate = (SMALL - 1) / (theirs.cpu_s - start_up.cpu_s)
    path = f"DL1 to features, {SMALL:,} {camera.name} images"
    rows = [Comparison(path, "s", _ours(small, SMALL)[0].wall_s, PEER, theirs.wall_s, lower_is_better=True)]
    for n_images in sizes:
        file, path = write_dl1(folder, camera, n_images), f"DL1 to features, {n_images:,} {camera.name} images"
        cost, stored_bytes = _ours(file, n_images)
        rows += [
            Comparison(path, "images/CPU-s", n_images / cost.cpu_s, PEER, peer_rate, TARGET),
            Comparison(path, "s", cost.wall_s),
            Comparison(path, "cores busy", cost.cpu_s / cost.wall_s),
            Comparison(path, "peak MB", cost.peak_memory_mb, target=MEMORY_LIMIT_MB, lower_is_better=True),
            Comparison(
                path, "bytes/image", stored_bytes / n_images, "the DL1 file", file.stat().st_size / n_images,
                lower_is_better=True,
            ),
        ]  # fmt: skip
    return rows


def _ours(file: Path, n_images: int) -> tuple[Cost, int]:
    """Also the bytes of the whole analysis folder."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        (home / "iact.toml").write_text("[automation]\nsettle_seconds = 0\n")
        cost = time_iact(home, "run", file, "--until", "features")
        with duckdb.connect(home / "features.duckdb", read_only=True) as catalog:
            ((n_rows,),) = catalog.execute("SELECT count(hillas_width) FROM hillas_features").fetchall()
        if n_rows < 0.3 * n_images:
            raise RuntimeError(f"only {n_rows} of {n_images} images have features")
        return cost, sum(path.lstat().st_size for path in home.rglob("*") if path.is_file())


def _theirs(file: Path, camera: Camera, n_events: int) -> Cost:
    cleaning = default_cleaning(camera.name)
    names = ("picture_threshold_pe", "boundary_threshold_pe", "min_picture_neighbors")
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "config.json")
        config.write_text(json.dumps({"TailcutsImageCleaner": {name: getattr(cleaning, name) for name in names}}))
        return time_command(
            PROGRAMS / PEER, "--input", file, "--output", f"{scratch}/out.h5", "--config", config, "--recompute-dl1",
            "--write-parameters", "--no-write-images", "--max-events", n_events, "--provenance-log", f"{scratch}/log",
        )  # fmt: skip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="LST only")
    parser.add_argument("--million", action="store_true", help="also 1,000,000 images; needs 16 GB of disk")
    parser.add_argument("--folder", type=Path, help="keep the input files here, and reuse them")
    print_comparisons(run(**vars(parser.parse_args())))
