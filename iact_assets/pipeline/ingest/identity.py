"""A file is its content. These follow it when it is renamed, copied, linked or restored, and when it is withdrawn."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from iact_assets.pipeline.ingest.files import has_changed, new_record, with_main_location
from iact_assets.pipeline.ingest.finding import event_files_in, stamp_of
from iact_assets.readers.naming import PRIMARY_IDS, particle_from_name
from iact_assets.store.changes import Transaction, change_ledger
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.ledger import file_ids_at, files_of_size, known_paths, read_ledger
from iact_assets.store.objects import file_digest
from iact_assets.store.records import FileRecord, Location


class Withdrawal(NamedTuple):
    path: str
    stays_at: str | None
    """Another path of the same file, at which it is still in use."""


def recognise(layout: Layout, record: FileRecord) -> FileRecord | None:
    """If a file that was never read has a known content, it becomes a location of that file, which is returned."""
    path = layout.root / record.path
    if record.ingested or not (stamp := stamp_of(path)) or not files_of_size(layout, stamp[0]) or not path.is_file():
        return None
    try:
        digest = file_digest(path)
    except OSError:
        return None
    if stamp_of(path) != stamp or not files_of_size(layout, stamp[0], digest):
        return None
    with change_ledger(layout) as change:
        return join_twin(layout, change, replace(change.file(record.file_id) or record, stamp=stamp), digest)


def join_twin(layout: Layout, change: Transaction, record: FileRecord, digest: str) -> FileRecord | None:
    """The part of `recognise` that follows once the file's digest is known."""
    twins = change.files_holding((record.stamp or [0])[0], digest)
    twin = next((t for t in twins if t.file_id != record.file_id and _is_labelled_alike(layout, t, record)), None)
    if twin is None:
        return None
    has_left = {p.path for p in twin.locations if p.stamp and not stamp_of(layout.root / p.path)}
    # What was withdrawn stays so when it is moved. A fresh copy beside it, or naming it, brings it back.
    is_withdrawn = record.withdrawn or (twin.withdrawn and bool(has_left) and not record.is_named)
    place = Location(record.path, record.stamp, is_withdrawn)
    joined = replace(twin, others=[*(p for p in twin.others if p.path != place.path), place])
    if (twin.withdrawn and not is_withdrawn) or stamp_of(layout.root / twin.path) != twin.stamp:
        joined = replace(with_main_location(joined, place), refusal=None, failure=None, n_failures=0)
    others = [replace(p, stamp=[]) if p.path in has_left else p for p in joined.others]
    joined = replace(joined, others=others, particle=record.particle or twin.particle, role=record.role or twin.role)
    change.remove(record)
    change.put(joined)
    return change.file(joined.file_id)


def part_ways(layout: Layout, record: FileRecord) -> list[FileRecord]:
    """A location that has changed becomes a file of its own, unless it is the only one. Returns all of them."""
    if not record.others:
        return [record]
    with change_ledger(layout) as change:
        record = change.file(record.file_id) or record
        if intact := intact_location(layout, record):
            record = with_main_location(record, intact)
        changed = [place for place in record.others if has_changed(layout, place)]
        change.put(record := replace(record, others=[place for place in record.others if place not in changed]))
        records = [record]
        for place in changed:
            records.append(replace(new_record(change, place.path), particle=record.particle, role=record.role))
            change.put(records[-1])
    return records


def intact_location(layout: Layout, record: FileRecord) -> Location | None:
    """One that still holds what was read."""
    places = (place for place in record.locations if place.stamp and not place.withdrawn)
    return next((place for place in places if stamp_of(layout.root / place.path) == place.stamp), None)


def withdraw(layout: Layout, names: Iterable[str]) -> list[Withdrawal]:
    """Takes files out of the analysis, by file_id, path or folder. The files themselves are not touched."""
    chosen, known = defaultdict[str, list[Location]](list), known_paths(layout)
    ledger = read_ledger(layout)
    for name in names:
        record = ledger.file(name)
        found = [(name, place) for place in record.locations] if record else _locations_in(layout, known, name)
        if not found:
            raise StoreError(f"{name}: is not a file of this analysis. The `files` view lists them.")
        for file_id, place in found:
            chosen[file_id].append(place)
    withdrawals = []
    with change_ledger(layout) as change:
        for file_id, places in chosen.items():
            if record := change.file(file_id):
                change.put(record := _without(layout, record, {place.path: place for place in places}))
                withdrawals.append(Withdrawal(places[0].path, None if record.withdrawn else record.path))
    return withdrawals


def _locations_in(layout: Layout, known: dict[str, str | None], name: str) -> list[tuple[str, Location]]:
    """Also of known files that have been moved there since the last run."""
    path = Path(name)
    stored = layout.stored_path(path)
    start = "" if stored == "." else f"{stored.rstrip('/')}/"
    inside = [p for p in known if p == stored or (p.startswith(start) and (start or not p.startswith("/")))]
    found = [(file_id, Location(p, None)) for p, file_id in file_ids_at(layout, inside).items()]
    for file in event_files_in(path, layout) if path.is_dir() else [path]:
        if (
            (at := layout.stored_path(file)) not in known
            and (stamp := stamp_of(file))
            and files_of_size(layout, stamp[0])
        ):
            with suppress(OSError):
                found += [
                    (twin, Location(at, stamp)) for twin in files_of_size(layout, stamp[0], file_digest(file))[:1]
                ]
    return found


def _without(layout: Layout, record: FileRecord, given: dict[str, Location]) -> FileRecord:
    places = given | {place.path: place for place in record.locations}
    exists = {path: bool(stamp_of(layout.root / path)) for path in places}
    for path in given:
        places[path] = replace(places[path], withdrawn=True, stamp=places[path].stamp if exists[path] else [])
    remaining = [place for place in places.values() if not place.withdrawn and exists[place.path]]
    if remaining:
        main = next((place for place in remaining if place.path == record.path), remaining[0])
    elif record.path not in given and not any(exists[path] for path in given):
        main = places[record.path]  # only former paths were named
    else:
        main = replace(next((places[path] for path in given if exists[path]), places[record.path]), withdrawn=True)
    others = [replace(p, withdrawn=p.withdrawn or main.withdrawn) for p in places.values() if p.path != main.path]
    return replace(record, path=main.path, stamp=main.stamp, withdrawn=main.withdrawn, others=others)


def _is_labelled_alike(layout: Layout, twin: FileRecord, record: FileRecord) -> bool:
    """A name can give a file its particle, and then the same bytes are other images."""
    try:
        named, before = (particle_from_name(layout.root / found.path) for found in (record, twin))
    except ValueError:
        return True
    primaries = {span[1] for span in twin.ingested.spans} if twin.ingested else set()
    return named is None or named == before or primaries == {PRIMARY_IDS[named]}
