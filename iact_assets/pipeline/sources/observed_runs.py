"""The observed runs in a set of files, and their gamma-like events."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.runs import POINTING_COLUMNS, Run, describe_run, gamma_like_events, join_parts
from iact_assets.analysis.selection import Cuts
from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.models.scored_parts import ScoredPart
from iact_assets.pipeline.models.stored_predictions import with_predictions
from iact_assets.pipeline.sources.summaries import Omitted
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.outcomes import Outcome
from iact_assets.store.duplicates import shadowed_uids
from iact_assets.store.event_paths import roster_file
from iact_assets.store.objects import fingerprint, make_object
from iact_assets.store.tables import from_arrow, open_parquet

_FEATURES = ("obs_id", "event_id", "tel_id", *POINTING_COLUMNS)
_SCORES = ("gammaness", "reco_energy", "reco_ra", "reco_dec")
_POINTINGS_PER_GROUP = 100
_VERSION = 1
"""Raise it when a file would be described otherwise."""


@dataclass(frozen=True)
class ObservedRun:
    run: Run
    parts: list[ScoredPart]

    @property
    def from_our_simulator(self) -> bool:
        return any(scored.found.file.info.from_our_simulator for scored in self.parts)

    def name(self) -> str:
        return f"run {self.run.obs_id} ({self.parts[0].found.record.path})"

    def gamma_like_chunks(self, context: Context, cuts: Cuts) -> Iterator[tuple[Columns, int]]:
        """Each with the number of images that it was selected from."""
        for scored in self.parts:
            for images in with_predictions(context, scored, _FEATURES, _SCORES):
                own = (images["obs_id"] == self.run.obs_id) & (images["tel_id"] == self.run.tel_id)
                yield gamma_like_events(take_rows(images, own), cuts, self.run.site), int(own.sum())


@dataclass(frozen=True)
class _Described:
    runs: list[dict[str, Any]]
    lacks: list[str]


def observed_runs(
    context: Context, obs_id: int, parts: list[ScoredPart]
) -> tuple[list[ObservedRun], list[Omitted], list[str]]:
    """Those of that number in time order, the files left out, and the objects that keep the files' descriptions."""
    pieces, omitted, objects = [], [], []
    part_of: dict[tuple[str, int], ScoredPart] = {}
    for scored in parts:
        found = scored.found
        objects.append(f"runs-{fingerprint(_VERSION, found.inputs)}")
        described = make_object(context.layout, objects[-1], _Described, partial(_describe, context, found))
        omitted += [{cause: (1, found.record.path)} for cause in described.lacks if obs_id == found.file.spans[0][0]]
        for run in map(Run.from_dict, described.runs):
            if run.obs_id == obs_id:
                pieces.append(run)
                part_of[found.file_id, run.tel_id] = scored
    runs = [ObservedRun(run, [part_of[name, run.tel_id] for name in run.file_ids]) for run in join_parts(pieces)]
    return runs, omitted, objects


def _describe(context: Context, found: FilePart, folder: Path) -> _Described:
    times, pointings = defaultdict(list), defaultdict(list)
    for triggers in _triggers(context, found):
        for obs_id in np.unique(triggers["obs_id"]).tolist():
            for tel_id in np.unique(triggers["tel_id"][triggers["obs_id"] == obs_id]).tolist():
                rows = np.flatnonzero((triggers["obs_id"] == obs_id) & (triggers["tel_id"] == tel_id))
                times[obs_id, tel_id].append(triggers["trigger_time"][rows])
                pointings[obs_id, tel_id].append(take_rows(triggers, rows[:: 1 + len(rows) // _POINTINGS_PER_GROUP]))
    site, target = found.file.info.site, found.file.info.target
    runs, lacks = [], set()
    for key, sample in pointings.items():
        try:
            run = describe_run(
                key, found.file_id, np.concatenate(times.pop(key)), concatenate_rows(sample), site, target
            )
            runs.append(run.to_dict())
        except MissingInputError as missing:
            lacks.add(str(missing))
    return _Described(runs, sorted(lacks))


def _triggers(context: Context, found: FilePart) -> Iterator[Columns]:
    """Every trigger of the part, whatever became of it, unless it is counted elsewhere."""
    shadowed = shadowed_uids(context.layout, found.file_id, found.shadow) if found.shadow else np.empty(0, np.int64)
    roster = open_parquet(roster_file(context.folder_of(found.file)))
    for group in range(roster.num_row_groups):
        triggers = from_arrow(roster.read_row_group(group))
        is_new = (triggers["outcome"] != Outcome.DUPLICATE) & ~np.isin(triggers["image_uid"], shadowed)
        yield take_rows(triggers, is_new & (triggers["part"] == found.part.number))
