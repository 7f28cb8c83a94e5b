"""The few files that Dagster is told about. No question here has an answer that grows with the analysis."""

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.files import has_given_up
from iact_assets.pipeline.ingest.finding import stamp_of

SHOWN_OF_A_DELIVERY = 50
MOST_PROBLEM_FILES = 10


def is_usable(snapshot: Snapshot, file_id: str) -> bool:
    """Whether it has results, or waits to be read again."""
    record = snapshot.ledger.file(file_id)
    return record is not None and record.ingested is not None and not record.withdrawn


def latest_files(snapshot: Snapshot) -> list[str]:
    shelves = map(snapshot.shelf, [index.number for index in snapshot.indexes if index.counts][-2:])
    return [file_id for shelf in shelves for file_id in shelf.files][-SHOWN_OF_A_DELIVERY:]


def problem_files(snapshot: Snapshot) -> dict[str, str]:
    """The latest files that are refused or given up on, each with its path and the cause."""
    problems = {}
    for record, _, error in snapshot.problem_files():
        is_final = record.refusal or has_given_up(snapshot, record)
        if is_final and stamp_of(snapshot.path_of(record)):
            problems[record.file_id] = f"{snapshot.path_of(record)}: {error}"
    return dict(list(problems.items())[-MOST_PROBLEM_FILES:])
