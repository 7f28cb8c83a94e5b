"""Checks that a sim_telarray file is whole. ctapipe only warns of a cut, after calibrating all that precedes it."""

from collections import Counter
from pathlib import Path

from eventio import EventIOFile

from iact_assets.science.file_facts import FileInfo

_HISTOGRAMS, _RUN_HEADER, _MC_RUN_HEADER = 100, 2000, 2001
_MAX_BLOCK_BYTES = 2**30


def check_eventio(path: Path, info: FileInfo) -> None:
    """Walks the top-level blocks without parsing them."""
    kinds: Counter[int] = Counter()
    try:
        with EventIOFile(str(path), zcat=False) as file:
            for block in file:
                size = block.header.content_size
                if size > _MAX_BLOCK_BYTES:
                    raise ValueError(f"a block declares {size:,} bytes; the limit is 1 GiB")
                kinds[block.header.type] += 1
                if size and (block.seek(size - 1) is None or not block.read(1)):
                    raise EOFError("its last block is incomplete")
    except Exception as error:
        raise ValueError(f"is a sim_telarray file that is cut short or damaged ({error})") from error
    if not kinds[_RUN_HEADER]:
        raise ValueError("is an eventio file with no sim_telarray run header; CORSIKA output needs sim_telarray first")
    if kinds[_RUN_HEADER] > 1:
        info.note(
            f"The file joins {kinds[_RUN_HEADER]} runs; ctapipe numbers all, and counts thrown showers, as the first."
        )
    if kinds[_MC_RUN_HEADER] and not kinds[_HISTOGRAMS]:
        info.note("The closing histograms are missing, so the run may have thrown fewer showers than its header says.")
