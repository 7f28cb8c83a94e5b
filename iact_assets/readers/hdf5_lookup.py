"""Finds the rows of given events in a table too long to hold in memory."""

import numpy as np
from numpy.typing import NDArray

from iact_assets.readers.hdf5_tables import Table
from iact_assets.science.arrays import BoolArray, Columns, IntArray

_BLOCK_BYTES = 16 * 2**20
_Keys = NDArray[np.complex128]


class EventLookup:
    """Holds one block of the table at a time. Events asked for in the table's order cost one pass over it."""

    def __init__(self, table: Table) -> None:
        table.require("obs_id")
        table.require("event_id")
        self.table = table
        self._block_rows = _BLOCK_BYTES // table.dtype.itemsize
        self._n_blocks = -(-table.n_rows // self._block_rows)
        self._key_ranges: dict[int, _Keys] = {}
        self._block = -1
        self._last_row = -1

    def rewind(self) -> None:
        """Call before asking for events from the table's start again."""
        self._last_row = -1

    def find(self, ids: Columns) -> tuple[np.ndarray, BoolArray]:
        """One row for each event, and whether it was found. Rows not found are zero."""
        keys = _keys(ids)
        rows, found = np.zeros(len(keys), self.table.dtype), np.zeros(len(keys), np.bool_)
        for block in np.roll(np.arange(self._n_blocks), -(max(self._last_row, 0) // self._block_rows)):
            wanted = np.flatnonzero(~found)
            if not len(wanted):
                break
            if block in self._key_ranges:
                low, high = self._key_ranges[block]
                if not ((keys[wanted] >= low) & (keys[wanted] <= high)).any():
                    continue
            places, is_here = self._places(block, keys[wanted])
            rows[wanted[is_here]], found[wanted[is_here]] = self._rows[places], True
        return rows, found

    def _places(self, block: int, keys: _Keys) -> tuple[IntArray, BoolArray]:
        first_row = block * self._block_rows
        if block != self._block:
            self._block, self._rows = block, self.table.read(first_row, first_row + self._block_rows)
            block_keys = _keys(self._rows)
            self._order = np.argsort(block_keys, kind="stable")
            self._sorted_keys = block_keys[self._order]
            self._key_ranges[block] = self._sorted_keys[[0, -1]]
        left, right = (np.searchsorted(self._sorted_keys, keys, side) for side in ("left", "right"))
        is_here = right > left
        left, right = left[is_here], right[is_here]
        places = self._order[left]
        # Merged productions can repeat numbers. Tables keep their order, so take the next such row.
        for event in np.flatnonzero(right - left > 1):
            previous = places[event - 1] if event else self._last_row - first_row
            candidates = self._order[left[event] : right[event]]
            places[event] = candidates[np.searchsorted(candidates, previous, "right") % len(candidates)]
        if len(places):
            self._last_row = first_row + int(places[-1])
        return places, is_here


def _keys(ids: Columns | np.ndarray) -> _Keys:
    """Complex numbers sort by their real part and then by their imaginary part: by run, then by event."""
    return ids["obs_id"].astype(np.float64) + 1j * ids["event_id"].astype(np.float64)
