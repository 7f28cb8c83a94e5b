"""Opens an event file of any supported format."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from iact_assets.readers.errors import BadFileError
from iact_assets.readers.formats import reader_for
from iact_assets.readers.naming import PRIMARY_IDS, particle_from_name
from iact_assets.readers.pedestals import with_pedestals
from iact_assets.readers.plausible import with_plausible_values
from iact_assets.readers.thrown import RunsSeen, point_productions
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo


class EventFile:
    """An open file. `info` is complete once the last batch has been read."""

    def __init__(self, path: Path, particle: str | None) -> None:
        self.info = FileInfo(format="")
        self._stream = _read(path, self.info, particle)
        # Reading ahead refuses a bad file on opening, and fills in what its header says.
        self._first = next(self._stream, None)

    def batches(self) -> Iterator[EventBatch]:
        """One pass over the file, in batches of bounded size."""
        if self._first is not None:
            first, self._first = self._first, None
            yield first
            del first
        yield from self._stream

    def close(self) -> None:
        self._stream.close()


@contextmanager
def open_events(path: Path | str, particle: str | None = None) -> Iterator[EventFile]:
    """`particle` names the primary of a simulation that does not record it. Any bad file raises BadFileError."""
    if particle is not None and particle not in PRIMARY_IDS:
        raise ValueError(f"the particle is {particle!r}; it must be {' or '.join(PRIMARY_IDS)}")
    with closing(EventFile(Path(path), particle)) as source:
        yield source


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turns whatever reading raises into BadFileError: the format libraries fail in many ways on damaged input."""
    try:
        yield
    except BadFileError, ImportError, MemoryError:  # the last two are no fault of the file
        raise
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"cannot be read ({type(error).__name__}: {error})"
        if isinstance(error, StopIteration) or isinstance(error.__cause__, StopIteration):
            cause = "ends before all that its header announces; it is cut short or was written incompletely"
        raise BadFileError(path, " ".join(cause.split())[:500]) from error


def _read(path: Path, info: FileInfo, particle: str | None) -> Generator[EventBatch]:
    with refusing(path):
        runs = RunsSeen()
        for batch in with_pedestals(with_plausible_values(reader_for(path)(path, info, particle), info), info):
            if "true_shower_primary_id" in batch.columns:
                _check_particle(batch.columns["true_shower_primary_id"], particle)
                if info.productions:
                    runs.add(batch.event_columns())
            yield batch
        _name_primaries(info, runs.primaries, path, particle)
        point_productions(info, runs.pointings())


def _check_particle(recorded: IntArray, particle: str | None) -> None:
    if particle is not None and len(others := recorded[~np.isin(recorded, (UNKNOWN, PRIMARY_IDS[particle]))]):
        raise ValueError(f"the particle was given as {particle}, but the file records primary {others[0]}")


def _name_primaries(info: FileInfo, primaries: dict[int, int], path: Path, particle: str | None) -> None:
    """Run headers do not say what was thrown. For a run with no event, the rest of the file or its name must."""
    fallback = UNKNOWN
    if len(set(primaries.values())) == 1:
        fallback = next(iter(primaries.values()))
    elif info.productions and not primaries:
        with suppress(ValueError):
            fallback = PRIMARY_IDS.get(particle or particle_from_name(path) or "", UNKNOWN)
    info.productions[:] = [replace(run, primary_id=primaries.get(run.obs_id, fallback)) for run in info.productions]
