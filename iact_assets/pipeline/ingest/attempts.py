"""One attempt at reading one file. It writes objects but not the ledger, so any worker can make it."""

import errno
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.shelves import recipe_of
from iact_assets.pipeline.engine.snapshot import READING, Snapshot
from iact_assets.pipeline.ingest.finding import stamp_of
from iact_assets.readers.errors import BadFileError
from iact_assets.store.cameras import NewTypeError, find_or_add_type, known_type
from iact_assets.store.objects import file_digest, fingerprint, inventory_of, make_object
from iact_assets.store.records import FileRecord, Ingested, Part

_FAULTS_THAT_MAY_PASS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENOMEM),
    *(errno.EACCES, errno.EPERM, errno.EAGAIN, errno.ETIMEDOUT, errno.ENOTCONN),
)
_RETRY_AFTER_S = 900
_WORTH_A_THREAD_BYTES = 1 << 22
_LEARNT_FROM = (
    *("image_uid", "split", "hillas_intensity", "hillas_length", "hillas_psi", "timing_slope"),
    *("true_shower_primary_id", "true_energy", "true_fov_lon", "true_fov_lat"),
)


def as_still_growing(record: FileRecord) -> FileRecord:
    return replace(record, n_failures=0, failure="it is still being written; it is read once it stops changing")


@dataclass(frozen=True)
class Attempt:
    context: Context
    record: FileRecord
    """As `counted`."""
    recipe: str
    is_in_use: bool

    @classmethod
    def of(cls, snapshot: Snapshot, record: FileRecord) -> Attempt:
        recipe = recipe_of(record, snapshot.n_forced(READING, None))
        return cls(snapshot.context, record, recipe, snapshot.usability.is_in_use(record))

    def outcome(self, may_add_types: bool = True) -> FileRecord:
        """The record after trying to read its file. What was read earlier is kept unless this succeeds.

        Raises only NewTypeError.
        """
        record, path = self.record, self.context.path_of(self.record)
        stamp = stamp_of(path)
        settled = replace(record, stamp=stamp, refusal=None, n_failures=0, failure=None, failed_stamp=None)
        try:
            return replace(settled, ingested=self._ingested(path, stamp, may_add_types))
        except NewTypeError:
            raise
        except BadFileError as error:
            if stamp_of(path) != stamp:
                return as_still_growing(record)
            if getattr(error.__cause__, "errno", None) in _FAULTS_THAT_MAY_PASS:
                return replace(record, failure=error.cause, retry_at=time.time() + _RETRY_AFTER_S)
            return replace(settled, refusal=error.cause)
        except Exception as error:
            retry_at = time.time() + _RETRY_AFTER_S if isinstance(error, OSError) else None
            return replace(record, failure=f"{type(error).__name__}: {error}", retry_at=retry_at)

    def _ingested(self, path: Path, stamp: list[int], may_add_types: bool) -> Ingested:
        from iact_assets.pipeline.ingest.file_processing import process_file
        from iact_assets.readers.opening import open_events

        record, layout, settings, earlier = (
            self.record,
            self.context.layout,
            self.context.settings,
            self.record.ingested,
        )
        # Opening comes first: it refuses a foreign file at once, where hashing would read all of it.
        with open_events(path, record.particle) as source, ThreadPoolExecutor(1) as background:
            digest: Callable[[], str] = cache(partial(file_digest, path))
            if stamp and stamp[0] > _WORTH_A_THREAD_BYTES:
                digest = background.submit(file_digest, path).result
            if self.is_in_use and earlier and earlier.recipe == self.recipe and earlier.digest == digest():
                return earlier
            name = f"events-{fingerprint(record.file_id, stamp, self.recipe, settings.cleaning)}"
            type_of = partial(find_or_add_type if may_add_types else known_type, layout)

            def make(folder: Path) -> Ingested:
                file = process_file(type_of, settings, source, record.file_id, self.recipe, digest, folder, record.role)
                if stamp_of(path) != stamp:
                    raise BadFileError(path, "changed")
                return replace(file, size=stamp[0], parts=[self._as_before(file, part, folder) for part in file.parts])

            file = make_object(layout, name, Ingested, make)
        return replace(file, object=name, files=inventory_of(layout.objects / name))

    def _as_before(self, file: Ingested, part: Part, folder: Path) -> Part:
        """A part whose images and labels come out the same again keeps its fingerprint, so nothing is retrained."""
        import numpy as np

        from iact_assets.science.arrays import concatenate_rows
        from iact_assets.store.event_parts import read_part_columns

        earlier = self.record.ingested
        if earlier is None or (earlier.digest, earlier.spans) != (file.digest, file.spans):
            return part
        shape = part.number, part.camera, part.cleaning, part.n_kept
        old = next((p for p in earlier.parts if (p.number, p.camera, p.cleaning, p.n_kept) == shape), None)
        if old and part.n_kept and not earlier.is_damaged:
            folders = self.context.folder_of(earlier), folder
            for name in _LEARNT_FROM:
                before, after = (
                    concatenate_rows(list(read_part_columns(at, part.number, [name])))[name] for at in folders
                )
                if not np.allclose(before, after, rtol=1e-5, atol=1e-5, equal_nan=True):
                    return part
        return replace(part, content=old.content) if old else part
