"""One simulated run, as the batches that a reader would give."""

import hashlib
import itertools
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numba
import numpy as np

from iact_assets.science.arrays import Columns, concatenate_rows, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.events import SHOWER_EVENT, EventBatch
from iact_assets.science.file_facts import ArrayTelescope, FileInfo
from iact_assets.simulation.dead_time import DeadTime
from iact_assets.simulation.instrument import build_electronics, build_optics
from iact_assets.simulation.observation import Observation, ObservationPlan
from iact_assets.simulation.production import ProductionPlan
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import telescope_for
from iact_assets.simulation.throwing import Detector

_PIXELS_PER_BATCH = 4_000_000
_SETUP, _CHUNKS = range(2)


class SimulatedRun:
    """`info.productions` and `observation` are filled once the last batch has been read.

    Every chunk has its own random stream, so the events do not depend on the number of threads.
    """

    def __init__(self, camera: Camera, settings: SimulationSettings) -> None:
        self.camera, self.settings = camera, settings
        self.telescope = telescope_for(camera, settings.mirror_area_m2)
        # Runs that differ in any setting share no random numbers, even with one seed.
        described = f"({camera.n_pixels!r}, {camera.equivalent_focal_length_m!r}, {settings.identity()})"
        self._entropy = int.from_bytes(hashlib.sha256(described.encode()).digest()[:16])
        self.obs_id = settings.obs_id or 1 + self._entropy % (2**31 - 1)

        rng = self._rng(_SETUP)
        optics = build_optics(camera, self.telescope, settings)
        electronics = build_electronics(camera, self.telescope, settings, rng)
        stations = sorted(settings.array)
        self.tel_ids = np.array([station.tel_id for station in stations])
        detector = Detector(optics, electronics, np.array(stations, np.float64)[:, 1:], settings.telescopes_needed)
        is_observed = settings.particle == "observed"
        self.plan = (ObservationPlan if is_observed else ProductionPlan)(
            camera, self.telescope, detector, settings, rng
        )
        target = self.plan.source if isinstance(self.plan, ObservationPlan) else None
        self.info = FileInfo("simulation", site=self.telescope.site, target=target, from_our_simulator=True)
        self.info.telescopes = [
            ArrayTelescope(tel_id, camera.name, stations[0].tel_id, *at) for tel_id, *at in stations
        ]
        self.observation: Observation | None = None

    def batches(self) -> Iterator[EventBatch]:
        """A row for each image, by event and then by telescope. An observed run's have no labels."""
        return (batch for batch, _ in self.batches_with_truth())

    def batches_with_truth(self) -> Iterator[tuple[EventBatch, Columns]]:
        """Each batch, and its `true_*` columns. Pedestal events have an UNKNOWN primary."""
        pending: list[Columns] = []
        for events in self._numbered_chunks():
            pending.append(events)
            if sum(chunk["has_image"].sum() for chunk in pending) * self.camera.n_pixels >= _PIXELS_PER_BATCH:
                yield self._batch(pending)
                pending = []
        if pending:
            yield self._batch(pending)

    def _batch(self, chunks: list[Columns]) -> tuple[EventBatch, Columns]:
        events = concatenate_rows(chunks)
        images, (event, telescope) = events.pop("images"), np.nonzero(events.pop("has_image"))
        charge_pe = np.concatenate([stack[:, 0] for stack in images])
        peak_time_ns = np.concatenate([stack[:, 1] for stack in images]) if self.telescope.records_time else None
        columns = take_rows(events, event)
        columns |= {"obs_id": np.full(len(charge_pe), self.obs_id), "tel_id": self.tel_ids[telescope]}
        truth = {name: values for name, values in columns.items() if name.startswith("true_")}
        if self.settings.particle == "observed":
            columns = {name: values for name, values in columns.items() if name not in truth}
        return EventBatch(self.camera, columns, charge_pe, peak_time_ns), truth

    def _numbered_chunks(self) -> Iterator[Columns]:
        """Ends at the last shower asked for, and then records what it took to get there."""
        primaries: Counter[int] = Counter()
        dead_time = DeadTime(self.settings.dead_time_us * 1e-6)
        n_wanted = self.settings.n_events if self.plan.n_chunks is None else np.inf
        for events in self._chunks():
            if self.settings.dead_time_us:
                events = take_rows(events, dead_time.recorded(events["trigger_time"]))
            n_showers = np.cumsum(events["event_type"] == SHOWER_EVENT)
            events = take_rows(events, slice(np.searchsorted(n_showers, n_wanted) + 1))
            if not len(events["images"]):
                continue
            events.setdefault("event_id", primaries.total() + 1 + np.arange(len(events["images"])))
            primaries.update(events["true_shower_primary_id"].tolist())
            n_wanted -= int((events["true_shower_primary_id"] != UNKNOWN).sum())
            last = events
            yield events
            if not n_wanted:
                break
        if isinstance(self.plan, ProductionPlan):
            self.info.productions = [self.plan.production(self.obs_id, int(last["shower_id"][-1]))]
            return
        last_s = float(last["trigger_time"][-1] - self.plan.start_unix_s) if primaries else 0.0
        duration_s = self.settings.duration_s or last_s
        dead_s = dead_time.total_s(primaries.total(), after_last_s=duration_s - last_s)
        self.observation = self.plan.observation(duration_s, dead_s, primaries)

    def _chunks(self) -> Iterator[Columns]:
        n_threads = numba.get_num_threads()
        running: deque[Future[Columns]] = deque()
        with ThreadPoolExecutor(n_threads) as pool:
            try:
                for number in itertools.islice(itertools.count(), self.plan.n_chunks):
                    running.append(pool.submit(self.plan.chunk, number, self._rng(_CHUNKS, number)))
                    if len(running) >= 2 * n_threads - 1:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self._entropy, spawn_key=stream)))


def simulate(camera: Camera, settings: SimulationSettings) -> SimulatedRun:
    return SimulatedRun(camera, settings)
