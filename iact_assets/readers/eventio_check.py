"""Checks that a sim_telarray file is whole. ctapipe only warns of a cut, after calibrating all that precedes it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from eventio import EventIOFile
from eventio.base import EventIOObject

from iact_assets.science.file_facts import FileInfo

_HISTOGRAMS, _RUN_HEADER, _MC_RUN_HEADER, _MC_SHOWER, _MC_EVENT = 100, 2000, 2001, 2020, 2021
_THROWN_HISTOGRAM = 6
_MAX_BLOCK_BYTES = 2**30
_FOR_EACH_TELESCOPE = {
    2002: "camera settings",
    2003: "camera organisation",
    2004: "pixel settings",
    2005: "list of disabled pixels",
    2006: "software settings",
    2007: "pointing corrections",
    2008: "tracking settings",
    2022: "pedestals",
    2023: "calibration",
}


@dataclass
class _Run:
    n_showers_asked: int = 0
    reuse: int = 1
    last_shower: int = 0
    n_in_histogram: int = 0

    @property
    def n_thrown(self) -> int:
        return self.n_in_histogram or min(self.last_shower, self.n_showers_asked) * self.reuse

    def read(self, block: EventIOObject) -> None:
        if block.header.type == _MC_RUN_HEADER:
            header = block.parse()
            self.n_showers_asked, self.reuse = int(header["n_showers"]), max(1, int(header["n_use"]))
        elif block.header.type == _MC_SHOWER:
            self.last_shower = max(self.last_shower, block.header.id)
        elif block.header.type == _HISTOGRAMS:
            self.n_in_histogram += sum(
                int(each["entries"]) for each in block.parse() if each["id"] == _THROWN_HISTOGRAM
            )


@dataclass(frozen=True)
class Blocks:
    """What a whole file holds."""

    kinds: Counter[int]
    n_thrown: int
    """In all its runs: from each one's closing histogram, or else from the last shower that it reached."""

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
    """Walks the top-level blocks, and parses only those that count showers."""
    kinds: Counter[int] = Counter()
    runs = [_Run()]
    try:
        with EventIOFile(str(path), zcat=False) as file:
            for block in file:
                size = block.header.content_size
                if size > _MAX_BLOCK_BYTES:
                    raise ValueError(f"a block declares {size:,} bytes; the limit is 1 GiB")
                kinds[block.header.type] += 1
                if block.header.type == _RUN_HEADER:
                    runs.append(_Run())
                runs[-1].read(block)
                if block.tell() < size and (block.seek(size - 1) is None or not block.read(1)):
                    raise EOFError("its last block is incomplete")
    except Exception as error:
        raise ValueError(f"is a sim_telarray file that is cut short or damaged ({error})") from error
    if not kinds[_RUN_HEADER]:
        raise ValueError("is an eventio file with no sim_telarray run header; CORSIKA output needs sim_telarray first")
    if kinds[_RUN_HEADER] > 1:
        info.note(f"The file joins {kinds[_RUN_HEADER]} runs; ctapipe numbers them all as the first.")
    if any(run.n_showers_asked and not run.n_in_histogram for run in runs):
        info.note("The closing histograms are missing; thrown showers are counted up to the last that the file holds.")
    return Blocks(kinds, sum(run.n_thrown for run in runs))
