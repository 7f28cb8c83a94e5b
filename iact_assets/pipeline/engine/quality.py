"""Judging observed runs against each other and against the training simulations, shelf by shelf."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from iact_assets.analysis.settings import SelectionSettings
from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.shelf_index import (
    LEVEL_STEP,
    Conditions,
    is_run,
    span_of,
    summed,
    summed_bins,
    zenith_band,
)
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.science.file_facts import RunSummary
from iact_assets.store.objects import derive, fingerprint
from iact_assets.store.views import VIEWS

QUALITY_VERSION = 2
MAX_RATE_FACTOR = 2.0
MAX_DISTANCE = 0.4
FLAGGED_NOISE_FACTOR = 1.25
FLAGGED_ZENITH_DEG = 10.0
_MIN_RUNS_FOR_MEDIAN = 3
_MIN_IMAGES_FOR_DISTANCE = 100
_GOOD_RUNS_SAMPLED = 32


@dataclass(frozen=True)
class Reference:
    """What a telescope type's runs are compared with."""

    conditions: Conditions
    shapes: dict[str, list[int]]
    rates_hz: dict[int, float | None]
    """By `zenith_band`."""
    noise_pe: float | None
    selection: SelectionSettings


class GoodRun(NamedTuple):
    key: str
    file_id: str
    brightest_pe: float


@dataclass(frozen=True)
class Finding:
    """How many runs have faults, or flags, and the first of them."""

    n_runs: int = 0
    example: str = ""


@dataclass(frozen=True)
class ShelfQuality:
    """Of one telescope type's runs on one shelf."""

    name: str
    """Of its derived folder, which holds its rows of the `run_quality` view."""
    faults: Finding
    flags: Finding
    good: str
    """A fingerprint of the runs that refinement may use."""
    sample: list[GoodRun]
    """Some of those, evenly spread."""


def shelf_qualities(snapshot: Snapshot, camera: str) -> dict[int, ShelfQuality]:
    """By the number of each shelf that has runs."""

    def judge() -> dict[int, ShelfQuality]:
        basis = fingerprint(QUALITY_VERSION, VIEWS["run_quality"].columns, camera, _reference(snapshot, camera))
        names = {index.number: f"quality-{fingerprint(basis, index.name)}" for index in snapshot.indexes}
        return {
            number: derive(
                snapshot.layout, names[number], ShelfQuality, partial(_judge, snapshot, camera, number, names[number])
            )
            for number, share in snapshot.shares(camera).items()
            if share.n_runs
        }

    return snapshot.remember(("quality", camera), judge)


def quality_rows(snapshot: Snapshot, camera: str, shelf: int) -> list[dict[str, Any]]:
    """Of the `run_quality` view. Reads the shelf."""
    return snapshot.remember(("runs", camera, shelf), lambda: list(_rows(snapshot, camera, shelf)))


def _rows(snapshot: Snapshot, camera: str, shelf: int) -> Iterator[dict[str, Any]]:
    usual, parts = _reference(snapshot, camera), snapshot.shelf(shelf).parts
    for file_id, run in {f.file_id: f.part.statistics for f in parts if f.part.camera == camera and is_run(f)}.items():
        numbers = sorted(
            usual.selection.exclude.keys() & {span[0] for span in snapshot.shelf(shelf).files[file_id].spans}
        )
        faults = [*(f"excluded: {usual.selection.exclude[obs_id]}" for obs_id in numbers), *_faults(run, usual)]
        yield {
            "file_id": file_id,
            "camera": camera,
            "is_good": not faults,
            "faults": "; ".join(faults) or None,
            "flags": "; ".join(differences(run, usual.conditions)) or None,
            **{name: run[name] for name in ("rate_hz", "pedestal_noise_pe", "n_dead_pixels", "zenith_deg")},
            "intensity_spectrum": run["intensity"],
            "distance_from_simulations": _shape_distance(run, usual.shapes),
        }


def good_runs(snapshot: Snapshot, camera: str, shelf: int, cut: int = 0) -> list[FilePart]:
    """The observed parts that refinement may use. Reads the shelf."""
    good = {row["file_id"] for row in quality_rows(snapshot, camera, shelf) if row["is_good"]}
    return [f for f in snapshot.shelf(shelf).observed_parts(camera, cut) if f.file_id in good and f.part.has_images]


def evenly[T](items: list[T], most: int) -> list[T]:
    return items if len(items) <= most else [items[place * len(items) // most] for place in range(most)]


def differences(run: RunSummary, conditions: dict[str, Any]) -> list[str]:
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


def _judge(snapshot: Snapshot, camera: str, shelf: int, name: str, folder: Path) -> ShelfQuality:
    from iact_assets.store.tables import write_view_rows

    write_view_rows(folder, "run_quality", rows := quality_rows(snapshot, camera, shelf))

    def finding(column: str) -> Finding:
        if not (runs := [row for row in rows if row[column]]):
            return Finding()
        return Finding(len(runs), f"{snapshot.shelf(shelf).records[runs[0]['file_id']].path}: {runs[0][column]}")

    good = [GoodRun(f.key, f.file_id, f.part.brightest_observed_pe) for f in good_runs(snapshot, camera, shelf)]
    return ShelfQuality(name, finding("faults"), finding("flags"), fingerprint(good), evenly(good, _GOOD_RUNS_SAMPLED))


def _reference(snapshot: Snapshot, camera: str) -> Reference:
    def gather() -> Reference:
        shares = snapshot.shares(camera).values()
        conditions = {
            name: span_of(end for share in shares for end in share.conditions[name] or ())
            for name in ("zenith_deg", "pedestal_noise_pe")
        }
        simulated_noise = conditions["pedestal_noise_pe"]
        return Reference(
            conditions,
            {name: summed_bins(share.shapes[name] for share in shares) for name in ("hillas_width", "hillas_length")},
            {
                band: _median(summed(share.rate_levels.get(band, {}) for share in shares))
                for band in sorted({band for share in shares for band in share.rate_levels})
            },
            simulated_noise[1] if simulated_noise else _median(summed(share.noise_levels for share in shares)),
            snapshot.settings.selection,
        )

    return snapshot.remember(("reference", camera), gather)


def _faults(run: RunSummary, usual: Reference) -> list[str]:
    faults = []
    if not any(run["intensity"]):
        faults.append("no image survives cleaning")
    if (run["n_dead_pixels"] or 0) > usual.selection.max_dead_share * run["n_pixels"]:
        faults.append(f"{run['n_dead_pixels']} of {run['n_pixels']} pixels are dead")
    rate, usual_rate = run["rate_hz"], usual.rates_hz.get(zenith_band(run))
    if rate and usual_rate and not 1 / MAX_RATE_FACTOR <= rate / usual_rate <= MAX_RATE_FACTOR:
        faults.append(f"rate {rate:.4g} Hz, usually {usual_rate:.4g} at that zenith angle")
    noise, usual_noise = run["pedestal_noise_pe"], usual.noise_pe
    if noise and usual_noise and noise > usual.selection.max_noise_factor * usual_noise:
        faults.append(f"pixel noise {noise:.2f} p.e., expected {usual_noise:.2f}")
    return [*faults, *filter(None, [shape_fault(run, usual.shapes)])]


def shape_fault(shapes: Mapping[str, Any], simulated: dict[str, list[int]]) -> str | None:
    distance = _shape_distance(shapes, simulated) or 0.0
    return (
        f"image shapes are unlike the simulated hadrons' (distance {distance:.2f})" if distance > MAX_DISTANCE else None
    )


def _shape_distance(shapes: Mapping[str, Any], simulated: dict[str, list[int]]) -> float | None:
    distances = (_distance(shapes[name], counts) for name, counts in simulated.items())
    return max((found for found in distances if found is not None), default=None)


def _median(levels: Counter[int]) -> float | None:
    if levels.total() < _MIN_RUNS_FOR_MEDIAN:
        return None
    ordered = sorted(levels)
    return LEVEL_STEP ** ordered[bisect_left(list(accumulate(levels[level] for level in ordered)), levels.total() / 2)]


def _distance(one: list[int], other: list[int]) -> float | None:
    """The largest gap between two cumulative distributions."""
    totals = sum(one), sum(other)
    if min(totals) < _MIN_IMAGES_FOR_DISTANCE:
        return None
    return max(abs(a / totals[0] - b / totals[1]) for a, b in zip(accumulate(one), accumulate(other), strict=True))
