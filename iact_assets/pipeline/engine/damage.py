"""Finding stored files that have been lost or cut short, and marking their results to be made again."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.store.catalog import current_catalog, read_manifest
from iact_assets.store.changes import Transaction, change_ledger
from iact_assets.store.objects import Inventory, damage_in, delete, derived_folder, set_aside
from iact_assets.store.records import FileRecord, StoredResult


@dataclass(frozen=True)
class Damage:
    folder: Path
    cause: str
    record: FileRecord | StoredResult | None = None
    """None for a derived folder."""

    def __str__(self) -> str:
        return f"{self.folder}: {self.cause}"


def find_damage(snapshot: Snapshot, is_thorough: bool = False) -> list[Damage]:
    """In all that the views read, and in one of the packed shelves, drawn by chance.

    `is_thorough` looks at every shelf, and opens each Parquet file too.
    """
    numbers = [shelf.number for shelf in snapshot.ledger.shelves if shelf.n_files]
    if not is_thorough:
        newest = {number % 2: number for number in sorted(numbers)}.values()
        numbers = sorted({0, *newest, *random.sample(numbers, min(len(numbers), 1))})
    search = _Search(snapshot, is_thorough)
    found = list(search.in_results(result for result in snapshot.ledger.results))
    for result in snapshot.ledger.results:
        if result.scope.shelf in numbers and result.scope.shelf:
            found += search.in_results(snapshot.ledger.pieces(result.step, result.cut, result.scope))
    for record in (record for number in numbers for record in snapshot.ledger.files_on(number)):
        if (file := record.ingested) and not file.is_damaged:
            found += search.in_folder(snapshot.folder_of(file), file.files, record)
    if catalog := current_catalog(snapshot.layout):
        for name in read_manifest(catalog).derived:
            found += search.in_folder(derived_folder(snapshot.layout, name), None, None)
    return found


def mark_damaged(snapshot: Snapshot, found: list[Damage]) -> None:
    """Takes them out of the views and makes them out of date. What is left of each is set aside, not deleted."""
    layout = snapshot.layout
    with layout.working(), layout.lock("catalog"):
        with change_ledger(layout) as change:
            for damage in found:
                if isinstance(damage.record, FileRecord):
                    _mark_file(change, damage.record)
                elif damage.record:
                    _mark_result(change, damage.record, damage.folder)
        for damage in found:
            if damage.record is None:
                delete(layout, damage.folder)
            elif isinstance(damage.record, FileRecord) or not _is_beyond_remaking(damage.record):
                set_aside(layout, damage.folder)
        Snapshot.forget()


def heal(snapshot: Snapshot, is_thorough: bool = False) -> list[Damage]:
    """Finds damage and marks it. Any damage is reason to look at everything."""
    if (found := find_damage(snapshot, is_thorough)) and not is_thorough:
        found = find_damage(snapshot, is_thorough=True)
    if found:
        mark_damaged(snapshot, found)
    return found


def lost_for_good(snapshot: Snapshot) -> list[str]:
    """What was found damaged and could not be made again."""
    lost = [
        f"{snapshot.folder_of(result)}: is damaged, and cannot be made again. Restore it from a backup"
        for result in snapshot.ledger.results
        if result.superseded and not result.is_whole and damage_in(snapshot.folder_of(result))
    ]
    for record, _, error in snapshot.problem_files():
        if record.ingested and record.ingested.is_damaged:
            lost.append(f"{snapshot.path_of(record)}: its results were damaged, and it cannot be read again: {error}")
    return lost


@dataclass(frozen=True)
class _Search:
    snapshot: Snapshot
    is_thorough: bool

    def in_results(self, results: Iterable[StoredResult]) -> Iterator[Damage]:
        objects = self.snapshot.layout.objects
        for result in results:
            if result.files:
                yield from self.in_folder(objects / result.object, result.files, result)
                for name in result.uses:
                    yield from self.in_folder(objects / name, None, result)

    def in_folder(
        self, folder: Path, files: Inventory | None, of: FileRecord | StoredResult | None
    ) -> Iterator[Damage]:
        if cause := damage_in(folder, files) or (self.is_thorough and _unreadable_table(folder)):
            yield Damage(folder, cause, of)


def _unreadable_table(folder: Path) -> str | None:
    from iact_assets.store.tables import open_parquet

    for path in folder.glob("[!.]*.parquet"):
        try:
            open_parquet(path)
        except ValueError, OSError:
            return f"{path.name} is unreadable"
    return None


def _is_beyond_remaking(result: StoredResult) -> bool:
    return result.superseded or bool(result.summary.get("decision"))


def _mark_file(change: Transaction, record: FileRecord) -> None:
    if (latest := change.file(record.file_id)) and latest.ingested and latest.ingested == record.ingested:
        change.put(replace(latest, ingested=replace(latest.ingested, is_damaged=True), refusal=None))


def _mark_result(change: Transaction, result: StoredResult, folder: Path) -> None:
    """A decision stands although its pictures are lost."""
    if latest := change.result(result.key):
        files = {} if folder.name == result.object else latest.files
        change.put(replace(latest, files=files, uses=[], is_whole=bool(result.summary.get("decision"))))
    for owner in change.results_of(result.step, result.cut, result.owner) if result.owner else ():
        change.put(replace(owner, is_whole=False))
