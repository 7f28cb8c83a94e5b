"""Judging observed runs against each other and against the training simulations."""

from itertools import accumulate
from statistics import median
from typing import Any

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot

MAX_DEAD_SHARE = 0.1
MAX_RATE_FACTOR = 2.0
MAX_NOISE_FACTOR = 2.0
MAX_DISTANCE = 0.4
FLAGGED_NOISE_FACTOR = 1.25
FLAGGED_ZENITH_DEG = 10.0
_MIN_RUNS_FOR_MEDIAN = 3
_MIN_IMAGES_FOR_DISTANCE = 100
_SHAPES = ("hillas_width", "hillas_length")


def run_quality(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Rows of the `run_quality` view."""
    rows = []
    for camera in sorted({found.part.camera for found in snapshot.parts}):
        simulations = snapshot.labelled_parts(camera)
        conditions = conditions_of(simulations)
        shapes = {name: _summed([found.part.statistics[name] for found in simulations]) for name in _SHAPES}
        runs = {found.file_id: found.part.statistics for found in snapshot.parts if _is_run_of(found, camera)}
        usual = {name: _usual([run[name] for run in runs.values()]) for name in ("rate_hz", "pedestal_noise_pe")}
        if conditions["pedestal_noise_pe"]:
            usual["pedestal_noise_pe"] = conditions["pedestal_noise_pe"][1]
        for file_id, run in runs.items():
            distances = [_distance(run[name], shapes[name]) for name in _SHAPES]
            distance = max((found for found in distances if found is not None), default=None)
            faults = _faults(run, usual, distance)
            rows.append(
                {
                    "file_id": file_id,
                    "camera": camera,
                    "is_good": not faults,
                    "faults": "; ".join(faults) or None,
                    "flags": "; ".join(differences(run, conditions)) or None,
                    **{name: run[name] for name in ("rate_hz", "pedestal_noise_pe", "n_dead_pixels", "zenith_deg")},
                    "intensity_spectrum": run["intensity"],
                    "distance_from_simulations": distance,
                }
            )
    return rows


def good_runs(snapshot: Snapshot, camera: str, cut: int) -> list[FilePart]:
    """The observed parts that refinement may use."""
    good = {row["file_id"] for row in run_quality(snapshot) if row["camera"] == camera and row["is_good"]}
    return [found for found in snapshot.observed_parts(camera, cut) if found.file_id in good and found.part.has_images]


def conditions_of(parts: list[FilePart]) -> dict[str, list[float] | None]:
    """The lowest and highest zenith and noise among the files that tell."""
    conditions = {}
    for name in ("zenith_deg", "pedestal_noise_pe"):
        values = [value for found in parts if (value := found.part.statistics[name]) is not None]
        conditions[name] = [min(values), max(values)] if values else None
    return conditions


def differences(run: dict[str, Any], conditions: dict[str, Any]) -> list[str]:
    """How a run lies outside the conditions that a model was trained for."""
    found = []
    if (zenith := run["zenith_deg"]) is not None and conditions["zenith_deg"]:
        low, high = conditions["zenith_deg"]
        if not low - FLAGGED_ZENITH_DEG <= zenith <= high + FLAGGED_ZENITH_DEG:
            found.append(f"zenith {zenith:.0f} deg, trained for {low:.0f} to {high:.0f}")
    if (noise := run["pedestal_noise_pe"]) is not None and conditions["pedestal_noise_pe"]:
        low, high = conditions["pedestal_noise_pe"]
        if not low / FLAGGED_NOISE_FACTOR <= noise <= high * FLAGGED_NOISE_FACTOR:
            found.append(f"pixel noise {noise:.2f} p.e., trained for {low:.2f} to {high:.2f}")
    return found


def _is_run_of(found: FilePart, camera: str) -> bool:
    part = found.part
    is_simulation = part.brightest_labelled_pe >= 0 or found.file.info["productions"]
    is_only_a_copy = part.n_kept > 0 and found.n_images == 0
    return part.camera == camera and part.statistics["n_showers"] > 0 and not is_simulation and not is_only_a_copy


def _faults(run: dict[str, Any], usual: dict[str, float | None], distance: float | None) -> list[str]:
    faults = []
    if not any(run["intensity"]):
        faults.append("no image survives cleaning")
    if (run["n_dead_pixels"] or 0) > MAX_DEAD_SHARE * run["n_pixels"]:
        faults.append(f"{run['n_dead_pixels']} of {run['n_pixels']} pixels are dead")
    rate, usual_rate = run["rate_hz"], usual["rate_hz"]
    if rate and usual_rate and not 1 / MAX_RATE_FACTOR <= rate / usual_rate <= MAX_RATE_FACTOR:
        faults.append(f"rate {rate:.4g} Hz, usually {usual_rate:.4g}")
    noise, usual_noise = run["pedestal_noise_pe"], usual["pedestal_noise_pe"]
    if noise and usual_noise and noise > MAX_NOISE_FACTOR * usual_noise:
        faults.append(f"pixel noise {noise:.2f} p.e., expected {usual_noise:.2f}")
    if distance is not None and distance > MAX_DISTANCE:
        faults.append(f"image shapes are unlike the simulated hadrons' (distance {distance:.2f})")
    return faults


def _usual(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if len(known) >= _MIN_RUNS_FOR_MEDIAN else None


def _summed(histograms: list[list[int]]) -> list[int]:
    return [sum(counts) for counts in zip(*histograms, strict=True)]


def _distance(one: list[int], other: list[int]) -> float | None:
    """The largest gap between two cumulative distributions."""
    totals = sum(one), sum(other)
    if min(totals) < _MIN_IMAGES_FOR_DISTANCE:
        return None
    return max(abs(a / totals[0] - b / totals[1]) for a, b in zip(accumulate(one), accumulate(other), strict=True))
