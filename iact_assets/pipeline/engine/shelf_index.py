"""What plans and summaries need to know of a shelf. It is stored, so that a shelf that is at rest is never read."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.shelves import ShelfContents, recipe_of
from iact_assets.science.columns import GAMMA, PROTON, UNKNOWN
from iact_assets.science.file_facts import RunSummary
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Ingested

INDEX_VERSION = 2
"""Raise it when an index would come out otherwise."""
LEVEL_STEP = 1.1
"""Rates and noise are counted in steps of this factor, so that their median seldom moves."""

Conditions = dict[str, list[float] | None]


class LabelledPart(NamedTuple):
    content: str
    key: str
    brightest_pe: float


@dataclass(frozen=True)
class CameraIndex:
    """One telescope type's share of a shelf."""

    content: str
    """A fingerprint of its parts."""
    simulated: int
    """The same for its simulations, as a number that can be summed over shelves. 0 if it has none."""
    n_images: int
    brightest_with_pixels_pe: float
    brightest_observed_pe: float
    names_in_file: list[str]
    cleanings: list[dict[str, Any] | None]
    labelled: list[LabelledPart]
    labelled_origins: list[bool]
    """Whether they are from our simulator; both, if mixed."""
    has_real_runs: bool
    conditions: Conditions
    shapes: dict[str, list[int]]
    """Summed over the labelled parts."""
    n_runs: int
    rate_levels: dict[int, dict[int, int]]
    """By `zenith_band`."""
    noise_levels: dict[int, int]
    cut_flows: dict[str, dict[str, int]]
    """By kind of file."""


@dataclass(frozen=True)
class ShelfIndex:
    number: int
    name: str
    """Of its derived folder. It changes with any of the files' records."""
    content: str
    """A fingerprint of the files in use."""
    statuses: dict[str, int]
    counts: dict[str, int]
    n_to_read: int
    """Not read yet with the present readers and settings, nor refused."""
    withdrawn: list[str]
    runs: tuple[int, int] | None
    """The lowest and highest obs_id, if every image has one."""
    shadows: list[str]
    untriggered: list[str]
    """The digests of the files that hold no event."""
    from_our_simulator: bool
    cameras: dict[str, CameraIndex]

    @property
    def n_problems(self) -> int:
        return self.statuses.get("refused", 0) + self.statuses.get("failed", 0)


def index_of(shelf: ShelfContents, name: str, n_forced: int) -> ShelfIndex:
    records, files = shelf.records.values(), shelf.files
    obs_ids = [span[0] for file in files.values() for span in file.spans]
    outdated = (r for r in records if r.file_id not in files or files[r.file_id].recipe != recipe_of(r, n_forced))
    untriggered = sorted(file.digest for file in files.values() if not file.parts)
    return ShelfIndex(
        shelf.number,
        name,
        fingerprint([(found.inputs, found.file.object) for found in shelf.parts], untriggered),
        Counter(shelf.usability.status_of(record)[0] for record in records),
        summed(map(shelf.counts_of, files)),
        sum(not (record.withdrawn or record.refusal) for record in outdated),
        [record.file_id for record in records if record.withdrawn],
        (min(obs_ids), max(obs_ids)) if obs_ids and UNKNOWN not in obs_ids else None,
        sorted({shadow.object for shadow in shelf.shadows.values()}),
        untriggered,
        any(file.info.from_our_simulator for file in files.values()),
        {camera: _camera_index(shelf, camera) for camera in sorted({found.part.camera for found in shelf.parts})},
    )


def summed[K](counts: Iterable[dict[K, int]]) -> Counter[K]:
    total = Counter[K]()
    for some in counts:
        total.update(some)
    return total


def summed_bins(histograms: Iterable[list[int]]) -> list[int]:
    return [sum(counts) for counts in zip(*filter(None, histograms), strict=True)]


def conditions_of(parts: list[FilePart]) -> Conditions:
    """The lowest and highest zenith and noise among the files that tell."""
    summaries = [found.part.statistics for found in parts]
    return {
        "zenith_deg": span_of(summary["zenith_deg"] for summary in summaries),
        "pedestal_noise_pe": span_of(summary["pedestal_noise_pe"] for summary in summaries),
    }


def span_of(values: Iterable[float | None]) -> list[float] | None:
    known = [value for value in values if value is not None]
    return [min(known), max(known)] if known else None


def zenith_band(run: RunSummary) -> int:
    """The airmass grows by 15% from one to the next: they part at 30, 41, 49 and 55 deg. -1 if it is unknown."""
    if run["zenith_deg"] is None:
        return -1
    return int(-math.log(max(math.cos(math.radians(run["zenith_deg"])), 0.01), 1.15))


def is_run(found: FilePart) -> bool:
    is_only_a_copy = found.part.n_kept > 0 and found.n_images == 0
    return found.part.statistics["n_showers"] > 0 and not found.is_simulation and not is_only_a_copy


def _camera_index(shelf: ShelfContents, camera: str) -> CameraIndex:
    parts, with_images = [found for found in shelf.parts if found.part.camera == camera], shelf.parts_of(camera)
    labelled = [found for found in with_images if found.part.brightest_labelled_pe >= 0]
    runs, simulated = ([found.part.statistics for found in some] for some in (filter(is_run, parts), labelled))
    flows = defaultdict(list)
    for file_id, file in {found.file_id: found.file for found in parts}.items():
        thrown = sum(production.n_thrown for production in file.info.productions)
        flows[kind_of(file)].append(shelf.counts_of(file_id) | {"n_files": 1, "n_thrown": thrown})
    return CameraIndex(
        fingerprint([found.inputs for found in parts]),
        sum(int(fingerprint(f.key, f.file.recipe)[:10], 16) for f in parts if f.is_simulation and not f.is_only_a_copy),
        sum(found.n_images for found in parts),
        max((found.brightest_pe for found in with_images if found.part.has_images), default=-1.0),
        max((found.part.brightest_observed_pe for found in with_images), default=-1.0),
        sorted({found.part.camera_name_in_file for found in parts}),
        list({repr(found.part.cleaning): found.part.cleaning for found in with_images}.values()),
        [LabelledPart(found.part.content, found.key, found.part.brightest_labelled_pe) for found in labelled],
        sorted({found.file.info.from_our_simulator for found in labelled}),
        not all(found.file.info.from_our_simulator for found in shelf.observed_parts(camera)),
        conditions_of(labelled),
        {name: summed_bins(summary[name] for summary in simulated) for name in ("hillas_width", "hillas_length")},
        len(runs),
        {band: _levels(r["rate_hz"] for r in runs if zenith_band(r) == band) for band in set(map(zenith_band, runs))},
        _levels(run["pedestal_noise_pe"] for run in runs),
        {kind: summed(counts) for kind, counts in flows.items()},
    )


def _levels(values: Iterable[float | None]) -> Counter[int]:
    return Counter(round(math.log(value, LEVEL_STEP)) for value in values if value)


def kind_of(file: Ingested) -> str:
    primaries = {primary for _, primary, *_ in file.spans}
    if any(part.brightest_observed_pe >= 0 for part in file.parts):
        return "simulated observations" if file.info.from_our_simulator else "observations"
    if primaries == {GAMMA}:
        return "simulated gammas"
    return "simulated hadrons" if primaries and min(primaries) >= PROTON else "other"
