"""Unpacks Blosc chunks outside the HDF5 library, which does it on one thread and several times slower."""

import os
import struct
from collections.abc import Iterator

import h5py
import hdf5plugin
import numpy as np
from numba import njit
from numcodecs import blosc

from iact_assets.readers.hdf5_tables import Table
from iact_assets.science.arrays import IntArray

_CHECKSUM = h5py.h5z.FILTER_FLETCHER32
# ctapipe sums what it has compressed, and lstchain compresses what it has summed.
_KNOWN_PIPELINES = ([hdf5plugin.BLOSC_ID], [hdf5plugin.BLOSC_ID, _CHECKSUM], [_CHECKSUM, hdf5plugin.BLOSC_ID])
_CHECKSUM_BYTES = 4
_MOST_GROWTH_BYTES = 64
_FLETCHER_MODULUS = 65535


def pieces(table: Table, start: int, stop: int) -> Iterator[np.ndarray]:
    """Rows `start` to `stop` in consecutive pieces, each valid until the next. Call it on any thread but the main one.

    There, numcodecs would start threads of its own.
    """
    settings = table.dataset.id.get_create_plist()
    filters = [settings.get_filter(place)[0] for place in range(settings.get_nfilters())]
    if filters not in _KNOWN_PIPELINES or table.dtype.hasobject:
        yield table.read(start, stop)
        return
    chunk_rows = table.dataset.chunks[0]
    n_bytes = chunk_rows * table.dtype.itemsize
    unpacked = np.empty(n_bytes + _CHECKSUM_BYTES * (filters[0] == _CHECKSUM), np.uint8)
    packed = np.empty(len(unpacked) + _MOST_GROWTH_BYTES, np.uint8)
    descriptor = table.dataset.file.id.get_vfd_handle()
    for first in range(start - start % chunk_rows, stop, chunk_rows):
        offset, size, skipped_filters = table.chunk_places[first // chunk_rows].tolist()
        # h5py would hold the GIL while it waits for the disk.
        data: np.ndarray | None = packed[: os.preadv(descriptor, [packed[:size].data], offset)]
        for place in reversed(range(len(filters))):
            if data is not None and not skipped_filters >> place & 1:
                data = _verified(data) if filters[place] == _CHECKSUM else _decompressed(data, unpacked)
        if data is None or len(data) != n_bytes:
            raise ValueError(f"{table.name} is damaged from row {first:,}: a checksum or size does not match")
        yield data.view(table.dtype)[max(start - first, 0) : stop - first]


def _decompressed(data: np.ndarray, out: np.ndarray) -> np.ndarray | None:
    if len(data) < 16 or struct.unpack_from("<I4xI", data.data, 4) != (len(out), len(data)):
        return None
    blosc.decompress(data, out)
    return out


def _verified(data: np.ndarray) -> np.ndarray | None:
    """The data without its checksum, if that is right."""
    body = data[:-_CHECKSUM_BYTES]
    if not len(body):
        return None
    plain, weighted = _fletcher_sums(body[: len(body) & ~1].view("<u2"))
    if len(body) % 2:
        plain += int(body[-1])
        weighted += plain
    stored = struct.unpack("<HH", data[-_CHECKSUM_BYTES:].data)
    # HDF5 sums big-endian words. Swapping a word's bytes multiplies it by 256, in this modulus.
    is_right = all(
        (256 * ours - theirs) % _FLETCHER_MODULUS == 0 for ours, theirs in zip((plain, weighted), stored, strict=True)
    )
    return body if is_right else None


@njit(cache=True, nogil=True)
def _fletcher_sums(words: IntArray) -> tuple[int, int]:
    """The sum of the words and the sum of their running sums, in a form that the compiler vectorises."""
    plain = weighted = 0
    for start in range(0, len(words), 4096):
        block = words[start : start + 4096]
        total = moment = 0
        for place in range(len(block)):
            total += block[place]
            moment += place * block[place]
        weighted = (weighted + len(block) * (plain + total) - moment) % _FLETCHER_MODULUS
        plain = (plain + total) % _FLETCHER_MODULUS
    return plain, weighted
