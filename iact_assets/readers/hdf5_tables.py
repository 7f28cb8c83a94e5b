"""Tables in HDF5 files, with ctapipe's column attributes. Read with h5py, since PyTables unpickles attributes."""

import math
from functools import cached_property
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers Blosc and the other filters)
import numpy as np
import yaml

from iact_assets.readers.limits import check_image_count, check_whole_array
from iact_assets.science.arrays import FloatArray, IntArray

_UNITS = {
    "m": {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0},
    "m2": {"m2": 1.0, "m**2": 1.0, "cm2": 1e-4, "cm**2": 1e-4, "mm2": 1e-6, "mm**2": 1e-6},
    "deg": {"deg": 1.0, "rad": math.degrees(1)},
    "TeV": {"TeV": 1.0, "GeV": 1e-3, "PeV": 1e3},
}
_MAX_ROW_BYTES = 4 * 2**20
_MAX_DESCRIPTION_LINES = 500


def find_node(group: h5py.Group, path: str) -> Any:
    """The group or dataset there, or None. Links are refused, since they can lead to other files."""
    node = group
    for name in path.split("/"):
        link = node.get(name, getlink=True) if isinstance(node, h5py.Group) else None
        if link is None:
            return None
        if not isinstance(link, h5py.HardLink):
            raise ValueError(f"/{path} goes through a link; only data stored in the file itself is read")
        node = node[name]
    if isinstance(node, h5py.Dataset) and (node.is_virtual or node.external):
        raise ValueError(f"{node.name} is stored in other files; only data stored in the file itself is read")
    return node


def find_table(group: h5py.Group, *paths: str) -> Table | None:
    """The table at the first of these paths that exists."""
    nodes = (find_node(group, path) for path in paths)
    return next((Table(node) for node in nodes if isinstance(node, h5py.Dataset)), None)


def tables_in(group: h5py.Group, path: str) -> dict[str, Table]:
    """By name; empty if there is no such group."""
    parent = find_node(group, path)
    names = [name for name in parent if not name.endswith("_meta__")] if isinstance(parent, h5py.Group) else []
    return {name: table for name in names if (table := find_table(parent, name)) is not None}


def attribute(node: h5py.HLObject, name: str) -> Any:
    """As a plain string or number; None if it is absent or empty."""
    value = node.attrs.get(name)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size == 1):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return None if isinstance(value, h5py.Empty | np.ndarray) or value == "" else value


class Table:
    """A one-dimensional dataset of records, checked against the size limits."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self.dataset, self.name, self.dtype = dataset, dataset.name, dataset.dtype
        self._attributes: dict[tuple[str, str], Any] = {}
        if dataset.ndim != 1 or not self.dtype.names:
            raise ValueError(f"{self.name} is not a table")
        self.n_rows = len(dataset)
        check_image_count(self.n_rows, self.name)
        if self.dtype.itemsize > _MAX_ROW_BYTES:
            raise ValueError(f"{self.name} declares rows of {self.dtype.itemsize:,} bytes; the limit is 4 MiB")
        if dataset.chunks:
            check_whole_array(dataset.chunks[0] * self.dtype.itemsize, f"one chunk of {self.name}")
            is_stored = dataset.id.get_num_chunks() * dataset.chunks[0] >= self.n_rows
        else:
            is_stored = dataset.id.get_storage_size() >= self.n_rows * self.dtype.itemsize
        if not is_stored:
            raise ValueError(f"{self.name} declares {self.n_rows:,} rows, but they were not all written")

    def __contains__(self, column: str) -> bool:
        return column in self.dtype.names

    def first_of(self, *columns: str) -> str | None:
        """For columns that were renamed between versions."""
        return next((column for column in columns if column in self), None)

    def require(self, *columns: str) -> str:
        """As `first_of`, for a column that we cannot do without."""
        if (column := self.first_of(*columns)) is None:
            raise ValueError(f"{self.name} has no column {' or '.join(f'`{name}`' for name in columns)}")
        return column

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        n_rows = min(self.n_rows, self.n_rows if stop is None else stop) - start
        check_whole_array(n_rows * self.dtype.itemsize, self.name)
        if self.dtype.hasobject:
            return self.dataset[start : start + n_rows]
        rows = np.empty(n_rows, self.dtype)
        if n_rows:
            space = self.dataset.id.get_space()
            space.select_hyperslab((start,), (n_rows,))
            # In the file's own type: h5py has no conversion for PyTables' booleans.
            self.dataset.id.read(h5py.h5s.create_simple((n_rows,)), space, rows, mtype=self.dataset.id.get_type())
        return rows

    @cached_property
    def chunk_places(self) -> IntArray:
        """For each chunk its offset in the file, its size there, and the mask of the filters that it skipped."""
        chunk_rows = self.dataset.chunks[0]
        places = np.zeros((math.ceil(self.n_rows / chunk_rows), 3), np.int64)

        def note(chunk: Any) -> None:
            if chunk.chunk_offset[0] < self.n_rows:
                places[chunk.chunk_offset[0] // chunk_rows] = chunk.byte_offset, chunk.size, chunk.filter_mask

        self.dataset.id.chunk_iter(note)
        return places

    def meta(self, key: str) -> Any:
        value = attribute(self.dataset, key)
        return dict(self._description.get("meta") or {}).get(key) if value is None else value

    def column_attribute(self, column: str, key: str) -> Any:
        """Data models 1 to 3 name these after the column, later ones after its place."""
        if (column, key) not in self._attributes:
            names = (f"CTAFIELD_{self.dtype.names.index(column)}_{key}", f"{column}_{key}", f"CTAFIELD_{column}_{key}")
            values = [attribute(self.dataset, name) for name in names]
            values += [
                entry.get(key.lower()) for entry in self._description.get("datatype", []) if entry["name"] == column
            ]
            self._attributes[column, key] = next((value for value in values if value is not None), None)
        return self._attributes[column, key]

    def quantity(self, rows: np.ndarray, column: str, unit: str, assumed: str | None = None) -> FloatArray:
        """The column in `unit`. If the file records none, it is in `assumed`, or else in `unit` already."""
        stored = self.column_attribute(self.require(column), "UNIT") or assumed or unit
        if stored not in _UNITS[unit]:
            raise ValueError(f"`{column}` of {self.name} is in {stored}; expected {' or '.join(_UNITS[unit])}")
        return rows[column].astype(np.float64) * _UNITS[unit][stored]

    @cached_property
    def _description(self) -> dict[str, Any]:
        """Older files have astropy's YAML description beside the table. It is parsed as plain text values."""
        node = find_node(self.dataset.file, f"{self.name[1:]}.__table_column_meta__")
        if not isinstance(node, h5py.Dataset) or node.size > _MAX_DESCRIPTION_LINES or node.nbytes > 2**20:
            return {}
        description = yaml.load(b"\n".join(node[:]), yaml.BaseLoader)
        if isinstance(description.get("meta"), list):
            description["meta"] = {key: value for entry in description["meta"] for key, value in entry.items()}
        return description
