"""Opens an event file of any supported format."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from iact_assets.readers.errors import BadFileError
from iact_assets.readers.naming import PRIMARY_IDS
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.events import EventBatch, FileInfo

Reader = Callable[[Path, FileInfo, str | None], Iterator[EventBatch]]
"""Takes the path, a FileInfo to fill in, and the particle that the user gave. Raises ValueError with the cause."""

_HEAD_BYTES = 4096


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
    except BadFileError:
        raise
    except Exception as error:
        cause = str(error) if type(error) is ValueError else f"cannot be read ({type(error).__name__}: {error})"
        raise BadFileError(path, " ".join(cause.split())[:500]) from error


def _read(path: Path, info: FileInfo, particle: str | None) -> Generator[EventBatch, None, None]:
    with refusing(path):
        for batch in _reader_for(path)(path, info, particle):
            _check_particle(batch, particle)
            yield batch


def _reader_for(path: Path) -> Reader:
    if not path.is_file():
        raise ValueError("is not a regular file" if path.exists() else "does not exist")
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise ValueError("is empty")
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        module = "hdf5_files"
    elif head.startswith(b"PK"):
        module = "plain_arrays"
    elif b"\0" not in head and not head.startswith((b"SIMPLE  =", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")):
        module = "taiga_text"
    else:
        module = "ctapipe_sources"
    # Each format's libraries load only when a file needs them; ctapipe alone takes seconds.
    return import_module(f"iact_assets.readers.{module}").read_events


def _check_particle(batch: EventBatch, particle: str | None) -> None:
    recorded = batch.columns.get("true_shower_primary_id")
    if particle is not None and recorded is not None:
        others = recorded[~np.isin(recorded, (UNKNOWN, PRIMARY_IDS[particle]))]
        if len(others):
            raise ValueError(f"the particle was given as {particle}, but the file records primary {others[0]}")
