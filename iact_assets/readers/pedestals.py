"""Measures each telescope's noise from the pedestal events among an observed run's showers."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from iact_assets.science.arrays import FloatArray
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.events import PEDESTAL_EVENT_TYPES, SHOWER_EVENT, EventBatch, Pedestals
from iact_assets.science.file_facts import FileInfo

MIN_PEDESTAL_EVENTS = 20
_EVENTS_PER_MEASUREMENT = 300
_READ_AHEAD_BYTES = 192 * 2**20


@dataclass
class _Telescope:
    obs_id: int
    waiting: list[FloatArray] = field(default_factory=list)
    pedestals: Pedestals | None = None

    def measure(self, least_events: int) -> None:
        if sum(map(len, self.waiting)) >= least_events:
            self.pedestals, self.waiting = pedestals_from(np.concatenate(self.waiting)) or self.pedestals, []


def pedestals_from(charge_pe: FloatArray) -> Pedestals | None:
    """A pixel that never varies, or is mostly not finite, is dead. None if half of the camera is."""
    is_finite = np.isfinite(charge_pe)
    if not is_finite.all():
        charge_pe = np.where(
            is_finite, charge_pe, np.where(is_finite, charge_pe, 0).sum(axis=0) / is_finite.sum(axis=0).clip(1)
        )
    dead = (np.ptp(charge_pe, axis=0) == 0) | (is_finite.mean(axis=0) < 0.5)
    if dead.mean() >= 0.5:
        return None
    quantile_pe = np.median(np.quantile(charge_pe.T[~dead], 0.95, axis=1))
    return Pedestals(charge_pe.mean(axis=0), charge_pe.std(axis=0), float(quantile_pe), dead)


def with_pedestals(batches: Iterable[EventBatch], info: FileInfo) -> Iterator[EventBatch]:
    """Observed batches are split by run and telescope, and get the latest measurement.

    A run's first batches wait for its first measurement, within a bounded read-ahead.
    """
    telescopes: dict[int, _Telescope] = {}
    held: deque[tuple[EventBatch, _Telescope]] = deque()
    held_bytes = 0
    for whole in batches:
        is_simulated = np.isfinite(whole.columns.get("true_energy", np.nan)).any()
        if whole.charge_pe is None or "event_type" not in whole.columns or is_simulated:
            yield whole
            continue
        for (obs_id, tel_id), batch in _by_run_and_telescope(whole):
            assert batch.charge_pe is not None
            if tel_id not in telescopes or telescopes[tel_id].obs_id != obs_id:
                telescopes[tel_id] = _Telescope(obs_id)
            telescope = telescopes[tel_id]
            is_pedestal = np.isin(batch.columns["event_type"], PEDESTAL_EVENT_TYPES)
            if batch.is_impossible is not None:
                is_pedestal &= ~batch.is_impossible
            if is_pedestal.any():
                telescope.waiting.append(batch.charge_pe[is_pedestal])
                telescope.measure(_EVENTS_PER_MEASUREMENT)
            held.append((batch, telescope))
            held_bytes += 2 * batch.charge_pe.nbytes
            while held and (held[0][1].pedestals or held_bytes > _READ_AHEAD_BYTES):
                released = _release(*held.popleft(), info)
                held_bytes -= 2 * np.asarray(released.charge_pe).nbytes
                yield released
    while held:
        yield _release(*held.popleft(), info)


def _release(batch: EventBatch, telescope: _Telescope, info: FileInfo) -> EventBatch:
    if telescope.pedestals is None:
        telescope.measure(MIN_PEDESTAL_EVENTS)
    measured, monitored = telescope.pedestals, batch.pedestals
    if measured and monitored:
        # lstchain's pixel thresholds come from its monitoring tables, and its cleaning levels from the events.
        measured = replace(monitored, quantile95_pe=measured.quantile95_pe, dead=monitored.dead | measured.dead)
    if not (measured or monitored) and (batch.columns["event_type"] == SHOWER_EVENT).any():
        info.note(
            "Too few pedestal events to measure the noise: no dead pixels are known, and cleaning does not adapt."
        )
    return replace(batch, pedestals=measured or monitored)


def _by_run_and_telescope(batch: EventBatch) -> Iterator[tuple[tuple[int, int], EventBatch]]:
    obs_ids, tel_ids = (batch.columns.get(name, np.full(len(batch), UNKNOWN)) for name in ("obs_id", "tel_id"))
    pairs = np.unique(obs_ids + 1j * tel_ids)
    for pair in pairs:
        part = batch if len(pairs) == 1 else batch.take((obs_ids == pair.real) & (tel_ids == pair.imag))
        yield (int(pair.real), int(pair.imag)), part
