"""Recognises a file's format by its content. Each format's libraries load only when a file needs them."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from iact_assets.readers.thrown import correct_count
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import FileInfo

Reader = Callable[[Path, FileInfo, str | None], Iterator[EventBatch]]
"""Takes the path, a FileInfo to fill in, and the particle that the user gave. Raises ValueError with the cause."""

HDF5, FITS = b"\x89HDF\r\n\x1a\n", b"SIMPLE  ="
_ZIP, _GZIP, _ZSTD = b"PK", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_EVENTIO = (b"\x37\x8a\x1f\xd4", b"\xd4\x1f\x8a\x37")
_HEAD_BYTES = 4096


def read_head(path: Path) -> tuple[bytes, bool]:
    """The first bytes, unpacked if the file is compressed, and whether it is."""
    if not path.is_file():
        raise ValueError("is not a regular file" if path.exists() else "does not exist")
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        if not head:
            raise ValueError("is empty")
        if not head.startswith((_GZIP, _ZSTD)):
            return head, False
        import zstandard

        stream.seek(0)
        unpacked = gzip.GzipFile(fileobj=stream) if head.startswith(_GZIP) else zstandard.open(stream)
        head = b""
        with suppress(EOFError):
            head = unpacked.read(_HEAD_BYTES)
        if not head:
            raise ValueError("is compressed, but empty or cut short")
        return head, True


def reader_for(path: Path) -> Reader:
    head, is_compressed = read_head(path)
    if head.startswith(_EVENTIO):
        return _read_simtel
    if is_compressed and head.startswith((HDF5, _ZIP)):
        raise ValueError("is a compressed HDF5 or .npz file; unpack it first")
    if head.startswith(HDF5):
        from iact_assets.readers import hdf5_files

        return hdf5_files.read_events
    if head.startswith(_ZIP):
        from iact_assets.readers import plain_arrays

        return plain_arrays.read_events
    if entry_points(group="ctapipe_io"):
        from iact_assets.readers import ctapipe_sources

        if plug_in := ctapipe_sources.plug_in_for(path):
            return partial(ctapipe_sources.read_plug_in, plug_in)
    if b"\0" in head or head.startswith(FITS):
        raise ValueError(
            "is not ctapipe or lstchain DL1, sim_telarray, TAIGA text in UTF-8 or .npz, "
            "and no installed ctapipe plug-in reads it"
        )
    if is_compressed:
        raise ValueError("is compressed text; unpack it first")
    from iact_assets.readers import taiga_text

    return taiga_text.read_events


def _read_simtel(path: Path, info: FileInfo, particle: str | None) -> Iterator[EventBatch]:
    from iact_assets.readers.eventio_check import check_eventio

    blocks = check_eventio(path, info)
    from iact_assets.readers.ctapipe_sources import read_simtel

    try:
        yield from read_simtel(path, info, particle)
    except (AttributeError, LookupError, RuntimeError) as error:
        if lacks := blocks.lacks():
            raise ValueError(f"is a sim_telarray file that ctapipe cannot read: it lacks {lacks}") from error
        raise
    if info.productions:
        correct_count(info, 0, blocks.n_thrown)
