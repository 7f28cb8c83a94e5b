"""Telling files that are complete from files, and deliveries, that are still on their way."""

from time import sleep, time

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import files
from iact_assets.pipeline.ingest.finding import stamp_of, unregistered_inbox_files
from iact_assets.readers.naming import is_event_file
from iact_assets.store.records import FileRecord

LONGEST_WATCH_S = 2.0
LONGEST_PAUSE_IN_DELIVERY_S = 1800


def still_growing(snapshot: Snapshot, records: list[FileRecord]) -> set[str]:
    """The file_ids of those that change under a short watch. Files that have been at rest cost no wait."""
    stamps = {record.file_id: stamp_of(snapshot.path_of(record)) for record in records}
    watch_s = min(LONGEST_WATCH_S, snapshot.settings.automation.settle_seconds)
    rests_s = [abs(time() - stamp[2] / 1e9) for stamp in stamps.values() if stamp]
    sleep(max(0, watch_s - min(rests_s, default=watch_s)))
    return {record.file_id for record in records if stamp_of(snapshot.path_of(record)) != stamps[record.file_id]}


def simulations_are_arriving(snapshot: Snapshot) -> bool:
    """Whether labelled files are about to be read again, or have just come in with more files on their way.

    The wait has an end, so that neither a file that never stops growing nor a night of observed runs holds up training.
    """
    waiting = [record for record in files.pending_files(snapshot) if not files.has_given_up(snapshot, record)]
    if any(r.ingested and r.ingested.is_labelled and files.is_ready(snapshot, r) for r in waiting):
        return True
    shelves = [index.number for index in snapshot.indexes if any(share.labelled for share in index.cameras.values())]
    labelled = (file for number in shelves[-1:] for file in snapshot.shelf(number).files.values() if file.is_labelled)
    latest_s = max((snapshot.folder_of(file).stat().st_mtime for file in labelled), default=0)
    if time() - latest_s > LONGEST_PAUSE_IN_DELIVERY_S:
        return False
    # rsync and browsers copy under a name that is no event file's.
    unfinished = (path for path in snapshot.layout.inbox.rglob("*") if not is_event_file(path))
    return bool(waiting or unregistered_inbox_files(snapshot)) or any(
        files.is_settling(snapshot, path) for path in unfinished
    )
