"""One consistent view of an analysis: its settings, and one revision of the ledger.

What it holds grows with the number of shelves, not of files. The methods that read shelves say so; a plan must not
call those on every shelf.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

import msgspec

from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.engine.registry import Registry
from iact_assets.pipeline.engine.shelf_index import INDEX_VERSION, CameraIndex, ShelfIndex, index_of
from iact_assets.pipeline.engine.shelves import READING_VERSION, ShelfContents, Usability, by_content
from iact_assets.pipeline.settings import load_settings
from iact_assets.store.layout import Layout
from iact_assets.store.ledger import LedgerState, read_ledger
from iact_assets.store.objects import derive, fingerprint
from iact_assets.store.records import FileRecord, Result, Scope, Shelf, StoredResult, Summary

if TYPE_CHECKING:
    from iact_assets.pipeline.engine.step import Step

READING = "event_files"
"""The name under which reading the files is forced."""
_SHELVES_KEPT = 8


@dataclass(frozen=True, eq=False)
class Snapshot(Context):
    """Never updated: take another to see later changes."""

    ledger: LedgerState
    _memory: dict[object, Any] = field(default_factory=dict, repr=False)
    _shelves: dict[int, ShelfContents] = field(default_factory=dict, repr=False)
    _latest: ClassVar[Snapshot | None] = None

    @classmethod
    def take(cls, layout: Layout) -> Snapshot:
        """The same one as last time if nothing has changed, with all that it has worked out."""
        settings, last = load_settings(layout.settings_file), cls._latest
        ledger = read_ledger(layout, last.ledger if last else None)
        if last is None or last.ledger is not ledger or last.settings != settings:
            last = cls._latest = cls(layout, settings, ledger)
        return last

    @classmethod
    def forget(cls) -> None:
        """After derived folders have been deleted."""
        cls._latest = None

    def __reduce__(self) -> str:
        raise TypeError("A task carries its own inputs, not the snapshot. Give it `snapshot.context`.")

    @property
    def context(self) -> Context:
        return Context(self.layout, self.settings)

    def remember[T](self, key: object, work_out: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = work_out()
        known: T = self._memory[key]
        return known

    def n_forced(self, step: str, cut: int | None) -> int:
        return next((forced.count for forced in self.ledger.forcings if (forced.step, forced.cut) == (step, cut)), 0)

    @cached_property
    def usability(self) -> Usability:
        return Usability(self.context)

    @cached_property
    def indexes(self) -> list[ShelfIndex]:
        """Of the shelves that hold files, in the order they were started."""
        n_forced = self.n_forced(READING, None)
        basis = fingerprint(INDEX_VERSION, READING_VERSION, n_forced, self.settings.cleaning)

        def index(shelf: Shelf) -> ShelfIndex:
            name = f"index-{fingerprint(basis, shelf.number, shelf.digest)}"
            return derive(self.layout, name, ShelfIndex, lambda _: index_of(self.shelf(shelf.number), name, n_forced))

        return [index(shelf) for shelf in sorted(self.ledger.shelves, key=lambda shelf: shelf.number) if shelf.n_files]

    def shares(self, camera: str) -> dict[int, CameraIndex]:
        """That telescope type's share of each shelf that has one, by the shelf's number."""
        return self._shares.get(camera, {})

    @cached_property
    def _shares(self) -> dict[str, dict[int, CameraIndex]]:
        found: dict[str, dict[int, CameraIndex]] = defaultdict(dict)
        for index in self.indexes:
            for camera, share in index.cameras.items():
                found[camera][index.number] = share
        return dict(found)

    @cached_property
    def met_cameras(self) -> list[str]:
        """The telescope types in the files in use."""
        return sorted(self._shares)

    @cached_property
    def cameras(self) -> list[str]:
        """Those of them that have images."""
        return [name for name in self.met_cameras if any(share.n_images for share in self.shares(name).values())]

    @cached_property
    def has_files(self) -> bool:
        return any(index.counts or index.untriggered for index in self.indexes)

    def labelled_keys(self, camera: str, cut: int = 0) -> list[str]:
        """The keys of `labelled_parts`, without reading a shelf."""
        parts = sorted(part for share in self.shares(camera).values() for part in share.labelled)
        return [part.key for part in parts if part.brightest_pe >= cut]

    def shelf(self, number: int) -> ShelfContents:
        """Reads it."""
        if number not in self._shelves:
            if len(self._shelves) >= _SHELVES_KEPT:
                del self._shelves[next(iter(self._shelves))]
            records = {record.file_id: record for record in self.ledger.files_on(number)}
            self._shelves[number] = ShelfContents(self.context, self.usability, number, records)
        return self._shelves[number]

    def problem_files(self) -> Iterator[tuple[FileRecord, str, str]]:
        """Each refused or failed file with its status and the cause. Reads the shelves that have any."""
        for index in self.indexes:
            for record in self.shelf(index.number).records.values() if index.n_problems else ():
                status, error = self.usability.status_of(record)
                if error:
                    yield record, status, error

    def parts_of(self, camera: str) -> Iterator[FilePart]:
        """Those with images. Reads one shelf after another."""
        return (found for number in self.shares(camera) for found in self.shelf(number).parts_of(camera))

    def labelled_parts(self, camera: str, cut: int = 0) -> list[FilePart]:
        """In an order that depends on their content only. Reads the shelves that have any."""
        shelves = (self.shelf(number) for number, share in self.shares(camera).items() if share.labelled)
        parts = (found for shelf in shelves for found in shelf.parts_of(camera))
        return sorted((found for found in parts if found.part.brightest_labelled_pe >= cut), key=by_content)

    def results[S: Summary](self, step: Step[S, Any], cut: int | None) -> dict[Scope, Result[S]]:
        """The latest results of a step. They may be out of date."""
        return self.remember(
            ("results", step.name, cut), lambda: {r.scope: r for r in self.history(step, cut) if not r.superseded}
        )

    def result[S: Summary](self, step: Step[S, Any], cut: int | None, camera: str, shelf: int = 0) -> Result[S] | None:
        return self.results(step, cut).get(Scope(camera, shelf))

    def history[S: Summary](self, step: Step[S, Any], cut: int | None) -> list[Result[S]]:
        """With the replaced results that the step keeps, oldest first."""
        stored = self._stored.get((step.name, cut), ())
        return self.remember(("history", step.name, cut), lambda: [typed(result, step.summary) for result in stored])

    def pieces[P: Summary](self, step: Step[Any, P], cut: int | None, owner: Scope) -> dict[Scope, Result[P]]:
        """Reads those of one shelf's result."""
        return {result.scope: typed(result, step.piece) for result in self.ledger.pieces(step.name, cut, owner)}

    @cached_property
    def _stored(self) -> dict[tuple[str, int | None], list[StoredResult]]:
        grouped = defaultdict(list)
        for result in self.ledger.results:
            grouped[result.step, result.cut].append(result)
        return dict(grouped)

    @cached_property
    def registry(self) -> Registry:
        return Registry.from_ledger(self.ledger)


def typed[S](result: StoredResult, kind: type[S]) -> Result[S]:
    return cast("Result[S]", replace(result, summary=msgspec.convert(result.summary, cast("Any", kind))))
