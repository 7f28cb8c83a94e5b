"""What a simulation threw: from its run headers, corrected by what the rest of the file shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from iact_assets.readers.simulations import EVENT_IDS_PER_SHOWER
from iact_assets.science.arrays import Columns
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.file_facts import FileInfo, Production

Direction = tuple[float, float]
"""Altitude and azimuth, in degrees."""

_LEAST_CHANCE = 1e-6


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
        if entries and (n_thrown := entries.pop(0)) > 0:
            correct_count(info, number, n_thrown)


def correct_count(info: FileInfo, number: int, n_thrown: int) -> None:
    if n_thrown != (production := info.productions[number]).n_thrown:
        info.productions[number] = replace(production, n_thrown=n_thrown)
        info.note("A run did not throw as many showers as its header asks for; what the file shows is counted.")


class LastShowers:
    """For runs with no histogram, as after `--max-events`: how far their events' shower numbers reach."""

    def __init__(self, reuse_by_run: dict[int, int]) -> None:
        self._reuse = dict(reuse_by_run)
        self._last: Counter[int] = Counter()
        self._n_seen: Counter[int] = Counter()

    def add(self, columns: Columns) -> None:
        if not self._reuse or "shower_id" not in columns:
            return
        is_shower = columns["shower_id"] != UNKNOWN
        for obs_id in self._reuse.keys() & np.unique(columns["obs_id"][is_shower]).tolist():
            own = is_shower & (columns["obs_id"] == obs_id)
            showers = columns["shower_id"][own]
            n_showers, uses = len(np.unique(showers)), columns["event_id"][own] - EVENT_IDS_PER_SHOWER * showers
            if uses.max() >= self._reuse[obs_id] or len(np.unique(columns["true_energy"][own])) > n_showers:
                del self._reuse[obs_id]  # its events are not numbered as sim_telarray numbers them
            self._last[obs_id] = max(self._last[obs_id], int(showers.max()))
            self._n_seen[obs_id] = max(self._n_seen[obs_id], n_showers)

    def correct(self, info: FileInfo) -> None:
        """Only where chance cannot explain why none of the later showers triggered."""
        n_headers = Counter(run.obs_id for run in info.productions)
        for number, run in enumerate(info.productions):
            n_reached = self._last[run.obs_id] * self._reuse.get(run.obs_id, 0)
            if n_headers[run.obs_id] == 1 and 0 < n_reached < run.n_thrown:
                chance = (n_reached / run.n_thrown) ** self._n_seen[run.obs_id]
                correct_count(info, number, n_reached if chance < _LEAST_CHANCE else run.n_thrown)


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
