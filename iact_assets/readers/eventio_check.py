"""Checks that a sim_telarray file is whole. ctapipe only warns of a cut, after calibrating all that precedes it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from eventio import EventIOFile

from iact_assets.science.file_facts import FileInfo

_HISTOGRAMS, _RUN_HEADER, _MC_RUN_HEADER, _MC_EVENT = 100, 2000, 2001, 2021
_THROWN_HISTOGRAM = 6
_MAX_BLOCK_BYTES = 2**30
_FOR_EACH_TELESCOPE = {
    2002: "camera settings",
    2003: "camera organisation",
    2004: "pixel settings",
    2022: "pedestals",
    2023: "calibration",
}


@dataclass(frozen=True)
class Blocks:
    """What a whole file holds."""

    kinds: Counter[int]
    n_thrown: int
    """From the closing histograms; 0 if a run has none."""

    def lacks(self) -> str | None:
        """What ctapipe needs and the file does not have, in words."""
        most = max(1, *(self.kinds[kind] for kind in _FOR_EACH_TELESCOPE))
        missing = [
            f"the {name} of a telescope" for kind, name in _FOR_EACH_TELESCOPE.items() if self.kinds[kind] < most
        ]
        for kind, name in ((_MC_RUN_HEADER, "the simulation's run header"), (_MC_EVENT, "the simulated events")):
            if not self.kinds[kind]:
                missing.append(name)
        return ", ".join(missing) or None


def check_eventio(path: Path, info: FileInfo) -> Blocks:
    """Walks the top-level blocks, and parses only the histograms."""
    kinds: Counter[int] = Counter()
    thrown: list[int] = []
    try:
        with EventIOFile(str(path), zcat=False) as file:
            for block in file:
                size = block.header.content_size
                if size > _MAX_BLOCK_BYTES:
                    raise ValueError(f"a block declares {size:,} bytes; the limit is 1 GiB")
                kinds[block.header.type] += 1
                if block.header.type == _HISTOGRAMS:
                    thrown += [int(found["entries"]) for found in block.parse() if found["id"] == _THROWN_HISTOGRAM]
                if size and (block.seek(size - 1) is None or not block.read(1)):
                    raise EOFError("its last block is incomplete")
    except Exception as error:
        raise ValueError(f"is a sim_telarray file that is cut short or damaged ({error})") from error
    if not kinds[_RUN_HEADER]:
        raise ValueError("is an eventio file with no sim_telarray run header; CORSIKA output needs sim_telarray first")
    if kinds[_RUN_HEADER] > 1:
        info.note(f"The file joins {kinds[_RUN_HEADER]} runs; ctapipe numbers them all as the first.")
    is_counted = len(thrown) == kinds[_RUN_HEADER]
    if kinds[_MC_RUN_HEADER] and not is_counted:
        info.note("The closing histograms are missing, so the file may have thrown other showers than its header says.")
    return Blocks(kinds, sum(thrown) if is_counted else 0)
