"""Pixel pedestals from lstchain's monitoring tables, in the high gain."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

import h5py
import numpy as np

from iact_assets.readers.hdf5_tables import Table, find_table
from iact_assets.readers.pedestals import MIN_PEDESTAL_EVENTS
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.events import EventBatch, Pedestals
from iact_assets.science.file_facts import FileInfo

_CAT_A, _CAT_B = "dl1/event/telescope/monitoring", "dl1/monitoring/telescope/catB"
_NORMAL_QUANTILE_95 = 1.645


class Monitoring:
    """Cat-B calibration, where it was applied, replaces Cat-A. It has a row for each stretch of the run."""

    def __init__(self, file: h5py.File, info: FileInfo) -> None:
        self._info = info
        self._cat_a, self._cat_b = _tables(file, _CAT_A), _tables(file, _CAT_B)
        self._cat_b_row = cache(self._read_cat_b)

    def stretches(self, parameters: Table, rows: np.ndarray) -> Iterator[tuple[slice, Pedestals | None]]:
        """Splits consecutive rows of the parameter table into those that share their pedestals."""
        if self._cat_b is None:
            yield slice(None), self._cat_a_pedestals
            return
        numbers = self._cat_b_numbers(self._cat_b, parameters, rows)
        edges = [0, *(1 + np.flatnonzero(np.diff(numbers))).tolist(), len(rows)]
        for start, stop in pairwise(edges):
            yield slice(start, stop), self._cat_b_row(int(numbers[start]))

    def _cat_b_numbers(self, tables: tuple[Table, Table], parameters: Table, rows: np.ndarray) -> IntArray:
        """By time, as lstchain chooses them; the numbers that it then stores start anew in each merged subrun."""
        n_rows = min(table.n_rows for table in tables)
        if "time_min" in tables[1] and "trigger_time" in parameters:
            order = np.argsort(starts := self._cat_b_starts[:n_rows], kind="stable")
            return order[np.maximum(np.searchsorted(starts[order], rows["trigger_time"]) - 1, 0)]
        if "calibration_id" in parameters:
            return np.clip(rows["calibration_id"], 0, n_rows - 1)
        return np.full(len(rows), n_rows - 1)

    @cached_property
    def _cat_b_starts(self) -> FloatArray:
        assert self._cat_b is not None
        calibration = self._cat_b[1]
        return np.array([calibration.read(row, row + 1)["time_min"][0] for row in range(calibration.n_rows)])

    def _read_cat_b(self, row: int) -> Pedestals | None:
        assert self._cat_b is not None
        mean_pe, std_pe, unusable = _row(self._cat_b, row, is_in_counts=False)
        if (is_measured := _is_measured(mean_pe, std_pe, unusable)).mean() < 0.5:
            self._info.note("A row of the Cat-B tables is not usable; its events take pedestals from pedestal events.")
            return None
        # As in lstchain, a pixel that was not measured keeps the plain picture threshold.
        quantile_pe = float(np.median((mean_pe + _NORMAL_QUANTILE_95 * std_pe)[is_measured]))
        mean_pe, std_pe = (np.where(is_measured, values, 0) for values in (mean_pe, std_pe))
        return Pedestals(mean_pe, std_pe, quantile_pe, unusable.all(axis=0))

    @cached_property
    def _cat_a_pedestals(self) -> Pedestals | None:
        """Row 0 is the calibration run; later rows are from this run's sky."""
        if self._cat_a is None:
            return None
        pedestal = self._cat_a[0]
        for row in reversed(range(min(table.n_rows for table in self._cat_a))):
            mean_pe, std_pe, unusable = _row(self._cat_a, row, is_in_counts=True)
            is_measured = _is_measured(mean_pe, std_pe, unusable)
            n_events = pedestal.read(row, row + 1)[pedestal.require("n_events")][0]
            if n_events < MIN_PEDESTAL_EVENTS or is_measured.mean() < 0.5:
                continue
            if row == 0:
                self._info.note(
                    "The monitoring tables have no usable pedestals of this run; the calibration run's are used."
                )
            level_pe = np.where(is_measured, mean_pe + _NORMAL_QUANTILE_95 * std_pe, np.nan)
            # As in lstchain, a pixel that was not measured counts as the noisiest.
            source = np.where(is_measured, np.arange(len(level_pe)), np.nanargmax(level_pe))
            return Pedestals(mean_pe[source], std_pe[source], float(np.nanmedian(level_pe)), unusable.all(axis=0))
        self._info.note(
            "The monitoring tables have no usable row; pedestals come from pedestal events, if there are any."
        )
        return None


def with_monitored(batch: EventBatch, pedestals: Pedestals | None) -> EventBatch:
    """The tables do not say which camera they describe."""
    fits = pedestals is not None and len(pedestals.dead) == batch.camera.n_pixels
    return replace(batch, pedestals=pedestals) if fits else batch


def _tables(file: h5py.File, group: str) -> tuple[Table, Table] | None:
    pedestal, calibration = (find_table(file, f"{group}/{kind}") for kind in ("pedestal", "calibration"))
    return (pedestal, calibration) if pedestal and calibration and pedestal.n_rows and calibration.n_rows else None


def _row(tables: tuple[Table, Table], row: int, is_in_counts: bool) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Mean and width in p.e., shape (n_pixels,), and the unusable pixels of both gains."""
    pedestal, calibration = tables
    noise, gains = (table.read(row, row + 1)[0] for table in tables)
    scale = gains[calibration.require("dc_to_pe")][0] if is_in_counts else 1
    mean_pe, std_pe = (noise[pedestal.require(column)][0] * scale for column in ("charge_mean", "charge_std"))
    return mean_pe, std_pe, gains[calibration.require("unusable_pixels")].astype(np.bool_)


def _is_measured(mean_pe: FloatArray, std_pe: FloatArray, unusable: BoolArray) -> BoolArray:
    return ~unusable[0] & np.isfinite(mean_pe) & np.isfinite(std_pe) & (std_pe > 0)
