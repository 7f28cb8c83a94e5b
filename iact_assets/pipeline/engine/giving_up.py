"""Work whose process was killed leaves no error behind. These record one, once nobody will try it again."""

from contextlib import suppress
from dataclasses import replace

from filelock import Timeout

from iact_assets.pipeline.engine.graph import JOB_STEPS, SUMMARISE, outstanding_work
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.failures import count_killed_attempt
from iact_assets.pipeline.ingest.files import has_given_up
from iact_assets.pipeline.ingest.reading import INGEST_LOCK
from iact_assets.store.changes import change_ledger
from iact_assets.store.records import Failure, FileRecord

_KILLED = "every attempt ended without a result; perhaps it ran out of memory"


def record_dead_attempts(snapshot: Snapshot, pending: list[FileRecord]) -> None:
    with suppress(Timeout), snapshot.layout.lock(INGEST_LOCK).acquire(0):
        count_killed_attempt(snapshot)
    for record in pending:
        if record.failure is None and has_given_up(snapshot, record):
            with change_ledger(snapshot.layout) as change:
                if change.file(record.file_id) == record:
                    change.put(replace(record, failure=_KILLED))


def record_dead_run(snapshot: Snapshot, job: str, cut: int, cause: str | None) -> None:
    """Blames the first step that is out of date, unless one has an error of its own."""
    steps, key = list(outstanding_work(snapshot, JOB_STEPS[job], cut)), None if job == SUMMARISE else cut
    if not any(failure.step in steps and failure.cut == key for failure in snapshot.ledger.failures):
        with change_ledger(snapshot.layout) as change:
            change.put(Failure(steps[0], key, cause or _KILLED))
