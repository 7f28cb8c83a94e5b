"""Reading files on Dask workers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from iact_assets.pipeline.engine.executors import connected, on_workers
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.attempts import Attempt
from iact_assets.pipeline.ingest.failures import counted
from iact_assets.store.cameras import NewTypeError
from iact_assets.store.records import FileRecord


def attempt_on_cluster(snapshot: Snapshot, records: list[FileRecord]) -> Iterator[FileRecord]:
    """The outcomes, as they finish.

    The first camera of a type fixes its name and pixel order. So that timing cannot decide which that is, only the
    first file of a round may add types, and the others wait for a later round if they would have to.
    """
    if not (attempts := [Attempt.of(snapshot, counted(snapshot, record)) for record in records]):
        return
    with connected(snapshot) as client:
        while attempts:
            jobs = [partial(_outcome, attempt, place == 0) for place, attempt in enumerate(attempts)]
            put_off = []
            for place, outcome in on_workers(client, snapshot.context, jobs, partial(_killed, attempts)):
                if outcome is None:
                    put_off.append(place)
                else:
                    yield outcome
            attempts = [attempts[place] for place in sorted(put_off)]


def _outcome(attempt: Attempt, may_add_types: bool) -> FileRecord | None:
    try:
        return attempt.outcome(may_add_types)
    except NewTypeError:
        return None


def _killed(attempts: list[Attempt], place: int) -> FileRecord | None:
    return replace(attempts[place].record, failure="every worker that tried to read it died")
