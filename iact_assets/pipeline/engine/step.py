"""A step says what work it would do; comparing that with the ledger tells what is out of date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.snapshot import READING, Snapshot
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Result, Scope, Summary

type Work[S] = Callable[[Path], S]
"""Fills an empty folder, in which `<view>.parquet` joins that SQL view and `*.png` shows in the UI.

It can be pickled, and holds all that it needs but the store's objects, so that any worker can do it.
"""
type Edition = tuple[int, ...]


@dataclass(frozen=True)
class Task[S]:
    """`inputs` must cover everything that its result depends on. `prepare` is called only if it is out of date."""

    scope: Scope
    inputs: object
    prepare: Callable[[], Work[S]]
    part: str | None = None
    """The key of the one file part that it describes, if any."""


@dataclass(frozen=True)
class ShelfTask[S, P]:
    """Work on a shelf, in a piece for each file or run. The pieces are listed only if the whole is out of date."""

    scope: Scope
    inputs: object
    pieces: Callable[[], list[Task[P]]]
    gather: Callable[[list[Result[P]]], Work[S]]


@dataclass(frozen=True)
class Kept:
    """A result that stays as it is, for now or for good."""

    scope: Scope
    fingerprint: str


type Plan[S, P = Summary] = list[Task[S] | ShelfTask[S, P] | Kept]


def kept(result: Result[Any] | None) -> list[Kept]:
    return [Kept(result.scope, result.fingerprint)] if result and result.is_whole else []


@dataclass(frozen=True)
class FileAsset:
    """One of the assets that a single pass over each input file makes."""

    name: str


EVENT_FILES, CLEANED_EVENTS = FileAsset(READING), FileAsset("cleaned_events")
HILLAS_FEATURES, RUN_QUALITY = FileAsset("hillas_features"), FileAsset("run_quality")
FILE_ASSETS = (EVENT_FILES, CLEANED_EVENTS, HILLAS_FEATURES, RUN_QUALITY)


@dataclass(frozen=True, eq=False)
class Step[S: Summary, P: Summary = Summary]:
    """Becomes a Dagster asset. `plan` reads the snapshot only, since sensors and `iact status` call it."""

    name: str
    group: str
    description: str
    summary: type[S]
    reads: Sequence[Step[Any, Any] | FileAsset]
    """Its lineage: the assets whose results its plan or its tasks use."""
    plan: Callable[[Snapshot, int], Plan[S, P]]
    """Takes the cut; a step that is not per cut gets the lowest."""
    needs: str
    """Completes "Nothing to do: it needs ..."."""
    version: int = 1
    """Raise it when the same inputs would give another result. Stored results are then made again."""
    piece: type[P] = field(default=Summary)  # type: ignore[assignment]
    checks: tuple[tuple[str, str], ...] = ()
    """Names and descriptions. While one fails, the steps that read this one do no work for that camera."""
    views: tuple[str, ...] = ()
    is_per_cut: bool = True
    is_nightly: bool = False
    keeps_history: bool = False
    """Replaced results stay in the store and in the views."""
    is_journalled: bool = False
    """Its latest result may have been pinned, so a rebuilt ledger must get it back."""
    is_decision: bool = False
    """It names a champion."""
    is_reused: bool = True
    """False if its outcome depends on when it is made, so that an earlier result never serves again."""
    trains: bool = False
    """It needs the GPU, or all cores, to itself."""
    overview: Callable[[list[Result[S]]], dict[str, object]] | None = None
    """For the UI, in place of each result's own `shown` and pictures. Bytes are a PNG."""
    notes: Callable[[list[Result[S]]], list[str]] = lambda results: [n for r in results for n in r.summary.notes]
    """For `iact status` and the report, from one camera's results."""

    def cut_key(self, cut: int) -> int | None:
        return cut if self.is_per_cut else None

    def edition(self, snapshot: Snapshot, cut: int) -> Edition:
        """Its version and how often it was forced. Empty at first, as in the fingerprints of store format 1."""
        edition = self.version, snapshot.n_forced(self.name, self.cut_key(cut))
        return () if edition == (1, 0) else edition

    def tasks(self, snapshot: Snapshot, cut: int) -> dict[str, Task[S] | ShelfTask[S, P] | Kept]:
        """By fingerprint."""
        edition = self.edition(snapshot, cut)
        plan = self.plan(snapshot, cut if self.is_per_cut else snapshot.settings.cuts[0])
        return {fingerprint_of(task, edition): task for task in plan}

    def outstanding(self, snapshot: Snapshot, cut: int) -> str | None:
        """A fingerprint of the work to do, or None if the step is up to date."""

        def compare() -> str | None:
            wanted, done = self.tasks(snapshot, cut), snapshot.results(self, self.cut_key(cut))
            is_done = len(wanted) == len(done) and all(is_up_to_date(done, *planned) for planned in wanted.items())
            return None if is_done else fingerprint(self.name, sorted(wanted))

        return snapshot.remember(("outstanding", self, cut), compare)


def fingerprint_of(task: Task[Any] | ShelfTask[Any, Any] | Kept, edition: Edition) -> str:
    return task.fingerprint if isinstance(task, Kept) else fingerprint(str(task.scope), task.inputs, *edition)


def is_up_to_date(done: dict[Scope, Result[Any]], wanted: str, task: Task[Any] | ShelfTask[Any, Any] | Kept) -> bool:
    return (result := done.get(task.scope)) is not None and result.is_whole and result.fingerprint == wanted
