"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]
"""A table: arrays of one length, by column name."""


def take_rows(columns: Columns, rows: IntArray | BoolArray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def concatenate_rows(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
