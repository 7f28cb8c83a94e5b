"""What a simulation threw: from its run headers, corrected by what the rest of the file shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from iact_assets.science.arrays import Columns
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.file_facts import FileInfo, Production

Direction = tuple[float, float]
"""Altitude and azimuth, in degrees."""


def production_from(obs_id: int, value_in: Callable[[str, str], float]) -> Production:
    """`value_in(field, unit)` reads ctapipe's simulation configuration.

    The primary is filled in from the events. Until the telescopes' pointing is known, the showers' direction stands in.
    """
    production = Production(
        obs_id=int(obs_id),
        primary_id=UNKNOWN,
        n_thrown=int(value_in("n_showers", "")) * max(1, int(value_in("shower_reuse", ""))),
        energy_min_tev=value_in("energy_range_min", "TeV"),
        energy_max_tev=value_in("energy_range_max", "TeV"),
        spectral_index=value_in("spectral_index", ""),
        max_impact_m=value_in("max_scatter_range", "m"),
        viewcone_min_deg=value_in("min_viewcone_radius", "deg"),
        viewcone_max_deg=value_in("max_viewcone_radius", "deg"),
    )
    with suppress(ValueError):  # the oldest headers give no direction
        alt, az = ((value_in(f"min_{angle}", "deg") + value_in(f"max_{angle}", "deg")) / 2 for angle in ("alt", "az"))
        return production.pointing_at(alt, az)
    return production


def count_from_histograms(info: FileInfo, histograms: Iterable[tuple[int, int]]) -> None:
    """A header says what was asked for, and a run can stop early. `histograms` holds each one's obs_id and entries."""
    waiting: dict[int, list[int]] = defaultdict(list)
    for obs_id, n_entries in histograms:
        waiting[obs_id].append(n_entries)
    for number, production in enumerate(info.productions):
        entries = waiting[production.obs_id]
        if entries and (n_thrown := entries.pop(0)) > 0 and n_thrown != production.n_thrown:
            info.productions[number] = replace(production, n_thrown=n_thrown)
            info.note("A run header and its histogram of thrown showers disagree; the histogram is used.")


def point_productions(info: FileInfo, by_run: dict[int, Direction]) -> None:
    """A run that `by_run` lacks follows a run that was aimed like it, if there is one."""
    by_aim = {run.pointing_deg: by_run[run.obs_id] for run in info.productions if run.obs_id in by_run}
    if len(info.productions) == len(by_run) == 1:  # the oldest headers have no run number
        by_aim = {info.productions[0].pointing_deg: next(iter(by_run.values()))}
    for number, run in enumerate(info.productions):
        if direction := by_run.get(run.obs_id) or by_aim.get(run.pointing_deg):
            info.productions[number] = run.pointing_at(*direction)


class RunsSeen:
    """Each simulated run's primary and pointing, gathered from its events. Run headers give neither."""

    def __init__(self) -> None:
        self.primaries: dict[int, int] = {}
        self._axes: dict[int, dict[int, Direction]] = defaultdict(dict)

    def add(self, columns: Columns) -> None:
        rows = np.flatnonzero(columns["true_shower_primary_id"] != UNKNOWN)
        _, first = np.unique(columns["obs_id"][rows] + 1j * columns["tel_id"][rows], return_index=True)
        for row in rows[first].tolist():
            obs_id = int(columns["obs_id"][row])
            self.primaries[obs_id] = int(columns["true_shower_primary_id"][row])
            axis = (float(columns["pointing_alt"][row]), float(columns["pointing_az"][row]))
            if np.isfinite(axis).all():
                self._axes[obs_id].setdefault(int(columns["tel_id"][row]), axis)

    def pointings(self) -> dict[int, Direction]:
        """Of the runs whose telescopes are parallel. A divergent array keeps the direction of its showers."""
        return {
            obs_id: next(iter(axes.values()))
            for obs_id, axes in self._axes.items()
            if len(np.unique(np.round(list(axes.values()), 2) % 360, axis=0)) == 1
        }
