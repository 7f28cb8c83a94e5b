"""What readers and the simulator hand on: batches of camera images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import EVENT_COLUMNS, UNKNOWN, Column

SHOWER_EVENT = 32
PEDESTAL_EVENT = 2
UNKNOWN_EVENT = 255
SHOWER_EVENT_TYPES = (32, 33)
PEDESTAL_EVENT_TYPES = (2, 3, 4, 5)
CALIBRATION_EVENT_TYPES = (0, 1, *PEDESTAL_EVENT_TYPES, 15, 16)


@dataclass(frozen=True)
class Pedestals:
    """The charge in each pixel when there is no shower, shape (n_pixels,), as measured for one run."""

    mean_pe: FloatArray
    std_pe: FloatArray
    quantile95_pe: float
    dead: BoolArray


@dataclass(frozen=True)
class EventBatch:
    """Images from one camera. `charge_pe` and `peak_time_ns` are float32, shape (n_images, n_pixels).

    `columns` holds any of EVENT_COLUMNS. A file with no images has `charge_pe` None and brings its
    own PARAMETER_COLUMNS. `already_cleaned` images keep every pixel that has charge.
    """

    camera: Camera
    columns: Columns
    charge_pe: FloatArray | None
    peak_time_ns: FloatArray | None = None
    already_cleaned: bool = False
    pedestals: Pedestals | None = None
    is_impossible: BoolArray | None = None
    """The images to drop for values that no telescope gives."""

    def __len__(self) -> int:
        return len(self.charge_pe if self.charge_pe is not None else next(iter(self.columns.values())))

    def take(self, rows: BoolArray | slice) -> "EventBatch":
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ("charge_pe", "peak_time_ns", "is_impossible")}
        taken = {name: values[rows] for name, values in arrays.items() if values is not None}
        return replace(self, columns=take_rows(self.columns, rows), **taken)

    def event_columns(self) -> Columns:
        """All of EVENT_COLUMNS in their declared types. Events with no type are showers."""
        return complete_columns({"event_type": np.full(len(self), SHOWER_EVENT), **self.columns}, EVENT_COLUMNS)


def complete_columns(given: Columns, declared: dict[str, Column]) -> Columns:
    """The declared columns in their declared types; those not given are NaN or UNKNOWN."""
    n_rows = len(next(iter(given.values())))
    return {
        name: np.asarray(given[name], column.dtype)
        if name in given
        else np.full(n_rows, np.nan if column.dtype.startswith("float") else UNKNOWN, column.dtype)
        for name, column in declared.items()
    }
