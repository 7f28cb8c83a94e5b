"""Making a shelf's result again when a simulation file that it lacked has come back."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import Work
from iact_assets.pipeline.ingest.identity import intact_location
from iact_assets.pipeline.sources.summaries import Matched
from iact_assets.store.records import Result

_MOST_WATCHED = 3


def next_attempt(snapshot: Snapshot, last: Result[Any] | None) -> int:
    """An input of the shelf's task and of its pieces."""

    def is_back(file_id: str) -> bool:
        record = snapshot.remember(("record", file_id), lambda: snapshot.ledger.file(file_id))
        return bool(record and intact_location(snapshot.layout, record))

    return int(last.summary.attempt + any(map(is_back, last.summary.gone))) if last else 0


def as_attempt[S: Matched](work: Work[S], attempt: int, pieces: list[Result[Any]]) -> Work[S]:
    gone = sorted({file_id for piece in pieces for file_id in piece.summary.gone})
    return partial(_noted, work, attempt, gone[:_MOST_WATCHED])


def _noted[S: Matched](work: Work[S], attempt: int, gone: list[str], folder: Path) -> S:
    return replace(work(folder), attempt=attempt, gone=gone)
