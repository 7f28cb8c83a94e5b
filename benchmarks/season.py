"""What everyday work costs as one analysis grows: python -m benchmarks.season [--sizes 100 5000 100000] [--home DIR]

The analysis has a champion and one cut. Its files are tiny, so that their number is what counts: runs of 200 `.npz`
subruns of 20 TAIGA images, and with each of those runs one short DL1 run, which goes on to a significance and DL3.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.harness import Cost, time_command, time_iact
from benchmarks.idle_daemon import idle_share
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

FILES_IN_A_RUN = 200
_IMAGES_IN_A_FILE = 20
_FIRST_RUN = 1_000_000
_REPEATS = 3
_SETTINGS = "intensity_cuts = [50]\n[training]\nmax_epochs = 2\n[automation]\nsettle_seconds = 0\n"
_QUERY = f"SELECT count(*), avg(hillas_width) FROM hillas_features WHERE obs_id = {_FIRST_RUN}"
_CLIENT = "import duckdb, sys; print(duckdb.connect(sys.argv[1], read_only=True).sql(sys.argv[2]).fetchall())"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 5000, 100_000])
    parser.add_argument("--home", type=Path, help="Keeps the analysis, and goes on with one that is there.")
    parser.add_argument("--no-daemon", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = options.home or Path(folder)
        columns = [measure(home, size, not options.no_daemon) for size in options.sizes]
    print("| Files |", " | ".join(f"{size:,}" for size in options.sizes), "|\n|---" + "|---" * len(columns) + "|")
    for name in dict.fromkeys(name for column in columns for name in column):
        print(f"| {name} |", " | ".join(f"{column[name]:.3g}" if name in column else "" for column in columns), "|")


def measure(home: Path, n_files: int, with_daemon: bool) -> dict[str, float]:
    found = {}
    if n_added := grow(home, n_files):
        found["Bulk ingest with start-up, CPU s a file"] = time_iact(home, "run", "--until", "features").cpu_s / n_added
    time_iact(home, "run")

    def one_more() -> Cost:
        _write_file(home, _n_files(home), is_dl1=True)
        return time_iact(home, "run")

    update = _median(one_more)
    found["One more file, through to the report: CPU s"] = update.cpu_s
    found["its memory, MB"], found["its bytes written, MB"] = update.peak_memory_mb, update.written_mb
    found["`iact status`, CPU s"] = _median(lambda: time_iact(home, "status")).cpu_s
    found["One `obs_id` in `iact sql`, CPU s"] = _median(lambda: time_iact(home, "sql", _QUERY)).cpu_s
    client = _median(lambda: time_command(sys.executable, "-c", _CLIENT, home / "features.duckdb", _QUERY))
    found["One `obs_id` in a plain DuckDB client, CPU s"] = client.cpu_s
    if with_daemon:
        found["The idle `iact ui`, % of a core"] = 100 * idle_share(home)
    with duckdb.connect(home / "features.duckdb", read_only=True) as database:
        assert database.sql("SELECT count(*) FROM files WHERE status = 'ok'").fetchall() == [(_n_files(home),)]
        found["Runs with a significance"] = len(database.sql("FROM source_detection").fetchall())
    print(n_files, found, file=sys.stderr)
    return found


def grow(home: Path, n_files: int) -> int:
    """Returns how many files it added to the inbox."""
    if not (home / "iact.toml").exists():
        home.mkdir(parents=True, exist_ok=True)
        (home / "iact.toml").write_text(_SETTINGS)
        for seed, particle in enumerate(("gamma", "proton")):
            settings = SimulationSettings(particle, n_events=6000, seed=seed)
            write_simulation(home / "inbox" / "simulations" / f"{particle}.h5", taiga_camera(), settings)
        time_iact(home, "run")
    numbers = range(_n_files(home), n_files)
    for number in numbers:
        _write_file(home, number, is_dl1=number % FILES_IN_A_RUN == 10)
    return len(numbers)


def _n_files(home: Path) -> int:
    return sum(not path.name.endswith(".truth.npz") for path in home.glob("inbox/*/*"))


def _write_file(home: Path, number: int, is_dl1: bool) -> None:
    camera, (run, subrun) = taiga_camera(), divmod(number, FILES_IN_A_RUN)
    (folder := home / "inbox" / f"run{run:04}").mkdir(exist_ok=True)
    if is_dl1:
        settings = SimulationSettings("observed", seed=number, duration_s=30, flux_crab=100)
        write_simulation(folder / f"{number}.h5", camera, settings)
        return
    events = _IMAGES_IN_A_FILE * subrun + np.arange(_IMAGES_IN_A_FILE)
    images = _images()[(7 * run + events) % len(_images())]
    geometry = {"pix_x": camera.pix_x_m, "pix_y": camera.pix_y_m, "focal_length": camera.equivalent_focal_length_m}
    keys = {"obs_id": _FIRST_RUN + run, "event_id": events, "trigger_time": 1.7e9 + 1200 * run + 0.25 * events}
    np.savez(folder / f"{number}.npz", image=images, **keys, **geometry)


@cache
def _images() -> np.ndarray:
    batches = simulate(taiga_camera(), SimulationSettings("proton", n_events=2000, seed=9)).batches()
    return np.concatenate([batch.charge_pe for batch in batches])


def _median(timed: Callable[[], Cost]) -> Cost:
    return sorted((timed() for _ in range(_REPEATS)), key=lambda cost: cost.cpu_s)[_REPEATS // 2]


if __name__ == "__main__":
    main()
