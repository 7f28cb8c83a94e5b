"""Noticing images that come twice, in memory that grows by 8 bytes an image."""

from dataclasses import replace

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, IntArray
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import ProcessedBatch


class RepeatFilter:
    """Lets each image_uid through once."""

    def __init__(self) -> None:
        self._sorted_runs: list[IntArray] = []

    def copy(self) -> "RepeatFilter":
        twin = RepeatFilter()
        twin._sorted_runs = list(self._sorted_runs)
        return twin

    def apply(self, processed: ProcessedBatch) -> ProcessedBatch:
        is_new = self._remember(processed.events["image_uid"])
        if is_new.all():
            return processed
        kept = processed.kept.take(np.flatnonzero(is_new[processed.outcome == Outcome.KEPT]))
        outcome = np.where(is_new, processed.outcome, Outcome.DUPLICATE).astype(np.uint8)
        return replace(processed, kept=kept, outcome=outcome)

    def _remember(self, uids: IntArray) -> BoolArray:
        fresh, first_rows = np.unique(uids, return_index=True)
        for run in self._sorted_runs:
            is_absent = run[np.minimum(np.searchsorted(run, fresh), len(run) - 1)] != fresh
            fresh, first_rows = fresh[is_absent], first_rows[is_absent]
        # Merging runs of like length keeps their number, and each key's cost, logarithmic.
        while self._sorted_runs and len(self._sorted_runs[-1]) <= 2 * len(fresh):
            fresh = np.sort(np.concatenate([self._sorted_runs.pop(), fresh]), kind="stable")
        if len(fresh):
            self._sorted_runs.append(fresh)
        is_new = np.zeros(len(uids), np.bool_)
        is_new[first_rows] = True
        return is_new


class Spans:
    """The range of event numbers for each run and primary. Files whose ranges are apart share no image."""

    def __init__(self) -> None:
        self._ranges: dict[tuple[int, int], tuple[int, int]] = {}

    def add(self, events: Columns) -> None:
        for obs_id in np.unique(events["obs_id"]):
            in_run = events["obs_id"] == obs_id
            for primary in np.unique(events["true_shower_primary_id"][in_run]):
                numbers = events["event_id"][in_run & (events["true_shower_primary_id"] == primary)]
                key = (int(obs_id), int(primary))
                ends = (int(numbers.min()), int(numbers.max()), *self._ranges.get(key, ()))
                self._ranges[key] = (min(ends), max(ends))

    def as_lists(self) -> list[list[int]]:
        return [[*key, *ends] for key, ends in sorted(self._ranges.items())]
