"""Events for the speed benchmarks: a simulated observed run, repeated under new numbers to reach any size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from iact_assets.science.arrays import Columns, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch
from iact_assets.simulation.dl1_writer import truth_path, write_run
from iact_assets.simulation.run import SimulatedRun
from iact_assets.simulation.settings import SimulationSettings

SAMPLE = SimulationSettings("observed", n_events=2000, seed=7)


@cache
def _sample(camera: Camera) -> tuple[SimulatedRun, EventBatch, Columns]:
    run = SimulatedRun(camera, SAMPLE)
    ((batch, truth),) = run.batches_with_truth()
    return run, batch, truth


def sample_batch(camera: Camera) -> EventBatch:
    """2,000 triggered showers, nearly all protons, and the pedestal events among them."""
    return _sample(camera)[1]


class _RepeatedRun(SimulatedRun):
    def __init__(self, camera: Camera, n_images: int) -> None:
        super().__init__(camera, SAMPLE)
        self._n_images = n_images

    def batches_with_truth(self) -> Iterator[tuple[EventBatch, Columns]]:
        run, batch, truth = _sample(self.camera)
        period_s = run.observation.live_time_s + 1e-3
        for repeat, start in enumerate(range(0, self._n_images, len(batch))):
            numbers = {
                "event_id": batch.columns["event_id"] + start,
                "trigger_time": batch.columns["trigger_time"] + repeat * period_s,
            }
            rows = slice(self._n_images - start)
            yield replace(batch, columns=batch.columns | numbers).take(rows), take_rows(truth, rows)
            self.observation = replace(run.observation, live_time_s=(repeat + 1) * period_s)


def write_dl1(folder: Path, camera: Camera, n_images: int) -> Path:
    """Compressed as ctapipe does, chunk by chunk, so the repeats save the reader nothing."""
    path = folder / f"{camera.name}_{n_images}.dl1.h5"
    if not path.exists():
        write_run(path, _RepeatedRun(camera, n_images))
        truth_path(path).unlink()
    return path
