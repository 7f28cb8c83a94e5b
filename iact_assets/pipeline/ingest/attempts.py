"""One attempt at reading one file. It writes objects but not the ledger, so any worker can make it."""

import errno
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import Snapshot, recipe_of
from iact_assets.pipeline.ingest.files import stamp_of
from iact_assets.pipeline.settings import Settings
from iact_assets.readers.errors import BadFileError
from iact_assets.store.cameras import NewTypeError, find_or_add_type, known_type
from iact_assets.store.layout import Layout
from iact_assets.store.objects import Summary, file_digest, fingerprint, make_object
from iact_assets.store.records import FileRecord, Ingested

_FAULTS_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENOMEM)


def counted(snapshot: Snapshot, record: FileRecord) -> FileRecord:
    """The record as it should stand if the next attempt fails. Success clears the count."""
    stamp = stamp_of(snapshot.path_of(record))
    n_failures = record.n_failures + 1 if stamp == record.failed_stamp else 1
    return replace(record, n_failures=n_failures, failed_stamp=stamp, failure=None)


def as_still_growing(record: FileRecord) -> FileRecord:
    return replace(record, n_failures=0, failure="it is still being written; it is read once it stops changing")


def attempt_file(
    layout: Layout, settings: Settings, record: FileRecord, is_in_use: bool, may_add_types: bool = True
) -> FileRecord:
    """The `counted` record after trying to read its file. Raises only NewTypeError."""
    path = layout.root / record.path
    stamp = stamp_of(path)
    settled = replace(record, stamp=stamp, refusal=None, n_failures=0, failure=None, failed_stamp=None)
    try:
        return replace(settled, ingested=_ingested(layout, settings, record, stamp, is_in_use, may_add_types))
    except NewTypeError:
        raise
    except BadFileError as error:
        if stamp_of(path) != stamp:
            return as_still_growing(record)
        if getattr(error.__cause__, "errno", None) in _FAULTS_OF_THE_MACHINE:
            return replace(record, failure=error.cause)
        # What came of a file that is gone is kept: it is good again if the settings change back.
        return replace(settled, ingested=None if stamp else record.ingested, refusal=error.cause)
    except Exception as error:
        return replace(record, failure=f"{type(error).__name__}: {error}")


def _ingested(
    layout: Layout, settings: Settings, record: FileRecord, stamp: list[int], is_in_use: bool, may_add_types: bool
) -> Ingested:
    from iact_assets.pipeline.ingest.file_processing import process_file
    from iact_assets.readers.opening import open_events

    path = layout.root / record.path
    # Opening comes first: it refuses a foreign file at once, where hashing would read all of it.
    with open_events(path, record.particle) as source, ThreadPoolExecutor(1) as background:
        digest = background.submit(file_digest, path)
        if is_in_use and record.ingested and record.ingested.digest == digest.result():
            return record.ingested
        name = f"events-{fingerprint(record.file_id, stamp, recipe_of(record), settings.cleaning)}"
        type_of = partial(find_or_add_type if may_add_types else known_type, layout)

        def make(folder: Path) -> Summary:
            summary = process_file(type_of, settings, source, record, digest.result, folder)
            if stamp_of(path) != stamp:
                raise BadFileError(path, "changed")
            return summary

        return Ingested.from_dict(make_object(layout, name, make) | {"object": name})
