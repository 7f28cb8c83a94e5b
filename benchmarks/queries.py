"""The commands that should answer at once, on 1,000 files, and a group-by beside ctapipe's TableLoader."""

import tempfile
from pathlib import Path

import duckdb
import h5py
import numpy as np

from benchmarks.harness import Comparison, print_comparisons, time_call, time_iact
from benchmarks.speed_events import sample_batch, write_dl1
from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.columns import PARAMETER_COLUMNS
from iact_assets.science.events import SHOWER_EVENT
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import process_batch
from iact_assets.simulation.dl1_tables import append_rows, enumeration, quantity, set_attributes, timestamps

N_FILES = 1000
_ROWS_AT_ONCE = 500_000
_GROUP_BY = """SELECT floor(2 * log10(hillas_intensity)) AS band, count(*), avg(hillas_width) FROM hillas_features
    WHERE hillas_intensity > 100 AND leakage_intensity_width_2 < 0.2 GROUP BY band ORDER BY band"""


def run(quick: bool) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_many_files(Path(folder) / "many"), *_group_by(Path(folder), 1_000_000 if quick else 10_000_000)]


def _many_files(home: Path) -> list[Comparison]:
    """With a champion and its predictions for every file, since those are part of what must be checked."""
    camera, batch = taiga_camera(), sample_batch(taiga_camera())
    (home / "inbox").mkdir(parents=True)
    (home / "iact.toml").write_text("[training]\nmax_epochs = 1\n")
    for particle in ("gamma", "proton"):
        time_iact(home, "simulate", "--camera", "taiga", "--particle", particle, "--events", 2500, "--seed", 1)
    geometry = {"pix_x": camera.pix_x_m, "pix_y": camera.pix_y_m, "focal_length": camera.equivalent_focal_length_m}
    for number in range(N_FILES - 2):
        rows = (50 * number + np.arange(50)) % len(batch)
        np.savez(home / "inbox" / f"run{number}.npz", image=batch.charge_pe[rows], obs_id=number, **geometry)
    ingest = time_iact(home, "run", "--until", "features")
    time_iact(home, "run")
    rows = [Comparison(f"`iact run --until features`, {N_FILES:,} files of 50 images", "s", ingest.wall_s)]
    commands = {("status",): 1, ("sql", "SELECT count(*) FROM hillas_features"): 1, ("run",): 3}
    for command, target_s in commands.items():
        wall_s = min(time_iact(home, *command).wall_s for _ in range(3))
        path = f"`iact {command[0]}`, {N_FILES:,} files, nothing to do"
        rows.append(Comparison(path, "s", wall_s, target=target_s, lower_is_better=True))
    return rows


def _group_by(folder: Path, n_rows: int) -> list[Comparison]:
    path, home, answers = _parameters_file(folder, n_rows), folder / "large", {}
    time_iact(home, "run", path, "--until", "features")

    def ours() -> None:
        with duckdb.connect(home / "features.duckdb", read_only=True) as database:
            answers["ours"] = database.execute(_GROUP_BY).fetchall()

    client = time_call(ours, repeats=3)
    command_s = min(time_iact(home, "sql", _GROUP_BY).wall_s for _ in range(3))
    from ctapipe.io import TableLoader

    def theirs() -> None:
        with TableLoader(path, dl2=False, simulated=False, true_parameters=False, pointing=False) as loader:
            table = loader.read_telescope_events()
        intensity = np.asarray(table["hillas_intensity"])
        wanted = (intensity > 100) & (np.asarray(table["leakage_intensity_width_2"]) < 0.2)
        band, width = np.floor(2 * np.log10(intensity[wanted])).astype(int), np.asarray(table["hillas_width"])[wanted]
        counts, sums = np.bincount(band), np.bincount(band, width)
        answers["theirs"] = [(place, counts[place], sums[place] / counts[place]) for place in np.flatnonzero(counts)]

    peer_s = time_call(theirs).wall_s
    np.testing.assert_allclose(answers["ours"], answers["theirs"], rtol=1e-3)
    name, peer = f"Filtered group-by on {n_rows:,} rows", "ctapipe TableLoader"
    return [
        Comparison(f"{name}, DuckDB client", "s", client.wall_s, peer, peer_s, 10, lower_is_better=True),
        Comparison(f"{name}, `iact sql` with start-up", "s", command_s, target=1, lower_is_better=True),
    ]


def _parameters_file(folder: Path, n_rows: int) -> Path:
    """Simulated parameters, redrawn and jittered so that neither format can compress repeats."""
    camera, rng = taiga_camera(), np.random.default_rng(0)
    sample = process_batch(sample_batch(camera), default_cleaning(camera.name)).kept.columns
    path = write_dl1(folder, camera, 2000)
    with h5py.File(path, "r+") as file:
        del file["dl1/event"]
        set_attributes(file, {"CTA PRODUCT DATA LEVELS": "DL1_PARAMETERS"})
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            numbers = np.arange(start, min(start + _ROWS_AT_ONCE, n_rows))
            ids = {"obs_id": np.int32(sample["obs_id"][0]), "event_id": numbers}
            trigger = {
                "time": timestamps(sample["trigger_time"][0] + 1e-6 * numbers),
                "event_type": enumeration(SHOWER_EVENT, "EventType"),
            }
            append_rows(
                file, "dl1/event/subarray/trigger", ids | trigger | {"tels_with_trigger": np.ones((1, 1), bool)}
            )
            ids["tel_id"] = np.int16(1)
            append_rows(file, "dl1/event/telescope/trigger", ids | trigger)
            drawn, parameters = rng.integers(len(sample["obs_id"]), size=len(numbers)), {}
            for name, column in PARAMETER_COLUMNS.items():
                values = sample[name][drawn]
                if column.dtype == "float32":
                    values = values * (1 + 0.02 * rng.random(len(values), np.float32))
                parameters[name] = quantity(values, "deg") if column.unit == "deg" else values
            append_rows(file, "dl1/event/telescope/parameters/tel_001", ids | parameters)
    return path


if __name__ == "__main__":
    print_comparisons(run(quick=True))
