"""The observed runs in a set of files, and their gamma-like events."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.runs import POINTING_COLUMNS, Run, describe_run, gamma_like_events, join_parts
from iact_assets.analysis.selection import Cuts
from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.models.stored_predictions import scored_chunks
from iact_assets.pipeline.sources.bundles import ScoredPart
from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.file_facts import Site, Target
from iact_assets.science.outcomes import Outcome
from iact_assets.store.duplicates import shadowed_uids
from iact_assets.store.event_paths import roster_file
from iact_assets.store.objects import Summary, fingerprint, make_object
from iact_assets.store.tables import from_arrow, open_parquet

_FEATURES = ("obs_id", "event_id", "tel_id", *POINTING_COLUMNS)
_SCORES = ("gammaness", "reco_energy", "reco_ra", "reco_dec")
_POINTINGS_PER_GROUP = 100


@dataclass(frozen=True)
class ObservedRun:
    run: Run
    parts: list[ScoredPart]

    @property
    def inputs(self) -> object:
        return self.run.obs_id, self.run.tel_id, [scored.inputs for scored in self.parts]

    @property
    def from_our_simulator(self) -> bool:
        return any(scored.found.file.info["from_our_simulator"] for scored in self.parts)

    def name(self) -> str:
        return f"run {self.run.obs_id} ({self.parts[0].found.record.path})"

    def gamma_like_chunks(self, snapshot: Snapshot, cuts: Cuts) -> Iterator[tuple[Columns, int]]:
        """Each with the number of images that it was selected from."""
        for scored in self.parts:
            for images in scored_chunks(snapshot, scored, _FEATURES, _SCORES):
                own = (images["obs_id"] == self.run.obs_id) & (images["tel_id"] == self.run.tel_id)
                yield gamma_like_events(take_rows(images, own), cuts, self.run.site), int(own.sum())


class Omissions:
    """Gathers why files or runs were left out, so that a thousand with one cause make one sentence."""

    def __init__(self, lead: str) -> None:
        self._lead, self._names = lead, defaultdict[str, list[str]](list)

    def add(self, name: str, cause: str) -> None:
        self._names[cause].append(name)

    def notes(self) -> list[str]:
        return [
            f"{self._lead} for {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {cause}"
            for cause, names in self._names.items()
        ]


def observed_runs(
    snapshot: Snapshot, parts: list[ScoredPart], omitted: Omissions
) -> tuple[list[ObservedRun], list[str]]:
    """The runs in time order, and the objects that keep their descriptions for next time."""
    pieces, objects = [], []
    part_of: dict[tuple[str, int], ScoredPart] = {}
    for scored in parts:
        objects.append(f"runs-{fingerprint(scored.found.file_id, scored.found.key)}")
        described = make_object(snapshot.layout, objects[-1], partial(_describe, snapshot, scored.found))
        for cause in described["lacks"]:
            omitted.add(scored.found.record.path, cause)
        for values in described["runs"]:
            pieces.append(Run.from_dict(values))
            part_of[scored.found.file_id, values["tel_id"]] = scored
    runs = [ObservedRun(run, [part_of[name, run.tel_id] for name in run.file_ids]) for run in join_parts(pieces)]
    return runs, objects


def _describe(snapshot: Snapshot, found: FilePart, folder: Path) -> Summary:
    times, pointings = defaultdict(list), defaultdict(list)
    for triggers in _triggers(snapshot, found):
        for obs_id in np.unique(triggers["obs_id"]).tolist():
            for tel_id in np.unique(triggers["tel_id"][triggers["obs_id"] == obs_id]).tolist():
                rows = np.flatnonzero((triggers["obs_id"] == obs_id) & (triggers["tel_id"] == tel_id))
                times[obs_id, tel_id].append(triggers["trigger_time"][rows])
                pointings[obs_id, tel_id].append(take_rows(triggers, rows[:: 1 + len(rows) // _POINTINGS_PER_GROUP]))
    info = found.file.info
    site, target = info["site"] and Site(**info["site"]), info["target"] and Target(**info["target"])
    runs, lacks = [], set()
    for key, sample in pointings.items():
        try:
            run = describe_run(
                key, found.file_id, np.concatenate(times.pop(key)), concatenate_rows(sample), site, target
            )
            runs.append(run.to_dict())
        except MissingInputError as missing:
            lacks.add(str(missing))
    return {"runs": runs, "lacks": sorted(lacks)}


def _triggers(snapshot: Snapshot, found: FilePart) -> Iterator[Columns]:
    """Every trigger of the part, whatever became of it, unless it is counted elsewhere."""
    shadowed = shadowed_uids(snapshot.layout, found.file_id, found.shadow) if found.shadow else np.empty(0, np.int64)
    roster = open_parquet(roster_file(snapshot.folder_of(found.file)))
    for group in range(roster.num_row_groups):
        triggers = from_arrow(roster.read_row_group(group))
        is_new = (triggers["outcome"] != Outcome.DUPLICATE) & ~np.isin(triggers["image_uid"], shadowed)
        yield take_rows(triggers, is_new & (triggers["part"] == found.part.number))
