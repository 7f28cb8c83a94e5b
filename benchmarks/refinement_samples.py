"""Simulated samples for the refinement benchmark, in files that its processes share."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iact_assets.learning.refinement.conditions import Conditions, measure_conditions
from iact_assets.learning.refinement.material import Simulated
from iact_assets.learning.settings import TrainingSettings
from iact_assets.readers.pedestals import with_pedestals
from iact_assets.science.arrays import BoolArray
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.columns import GAMMA
from iact_assets.science.events import EventBatch, Pedestals
from iact_assets.science.images import ImageSet
from iact_assets.science.known_cameras import known_cameras
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.run import SimulatedRun, simulate
from iact_assets.simulation.settings import SimulationSettings

CUT_PE = 50
N_PIECES = 8
"""Labelled and test samples come as this many runs, each with its own dead pixels. Errors are from their scatter."""
FRACTIONS = {"1/2": 0.5, "1/100": 0.01, "1/1000": 0.001}
SKIES: dict[str, dict[str, float]] = {
    "nominal": {},
    "mismatch": {"sky_noise_factor": 2.0, "throughput": 0.85, "blur_deg": 0.03, "dead_pixel_share": 0.02},
}
_HIDDEN = "hidden_is_gamma"


class Night(NamedTuple):
    """All but `is_gamma` is what a real run would tell."""

    images: ImageSet
    conditions: Conditions
    is_gamma: BoolArray


@dataclass(frozen=True)
class Samples:
    """Sizes count triggered events: labelled ones of each particle, those of the test runs, and a night's hadrons."""

    folder: Path
    camera: str
    n_labelled: int
    n_test: int
    n_night: int
    n_nights: int

    @property
    def cleaning(self) -> Cleaning:
        return default_cleaning(known_cameras()[self.camera].name)

    def jobs(self) -> list[tuple[str, str, int]]:
        """Arguments for `make`; those that the supervised model needs come first."""
        counts = {"proton": N_PIECES, "gamma": N_PIECES, "test": N_PIECES, "night": self.n_nights}
        jobs = [(kind, sky, n) for sky in (*SKIES, "fresh") for kind, count in counts.items() for n in range(count)]
        return [job for job in jobs if job[1] in SKIES or job[0] in ("gamma", "proton")]

    def make(self, kind: str, sky: str, number: int) -> None:
        """The sky "fresh" is the nominal one with other showers, for the control."""
        if (path := self.folder / f"{kind}-{sky}-{number}").exists():
            return
        options: dict[str, Any] = SKIES.get(sky, {}) | {
            "seed": number + 1000 * (sky == "fresh") + 2000 * (kind == "test")
        }
        if kind in ("gamma", "proton"):
            run = self._run(particle=kind, n_events=self.n_labelled // N_PIECES, **options)
            batches = list(map(_with_dead_pixels_known, run.batches()))
            self._save(
                path.with_suffix(".raw"), (batches, run.info.productions[0].spectral_index) if sky == "nominal" else ()
            )
            self._save(path, self._cleaned(batches))
        else:
            n_events = self.n_test // N_PIECES if kind == "test" else 2 * self.n_night
            run = self._run(particle="observed", n_events=n_events, gamma_fraction=0.5, **options)
            batches = list(with_pedestals(_with_hidden_class(run), run.info))
            fractions = {"1/2": 0.5} if kind == "test" else FRACTIONS
            self._save(path, {name: self._night(batches, fraction) for name, fraction in fractions.items()})

    def labelled(self, sky: str) -> ImageSet:
        pieces = [self._load(f"{kind}-{sky}-{n}") for kind in ("gamma", "proton") for n in range(N_PIECES)]
        return ImageSet.concatenate(pieces)

    def uncleaned(self, n_pieces: int = N_PIECES) -> Iterator[Simulated]:
        for name in (f"{kind}-nominal-{n}.raw" for kind in ("gamma", "proton") for n in range(n_pieces)):
            batches, spectral_index = self._load(name)
            yield from (Simulated(batch, spectral_index) for batch in batches)

    def night(self, sky: str, fraction: str, number: int) -> Night:
        return self._load(f"night-{sky}-{number}")[fraction]

    def test_runs(self, sky: str) -> list[Night]:
        return [self._load(f"test-{sky}-{number}")["1/2"] for number in range(N_PIECES)]

    def _run(self, **options: Any) -> SimulatedRun:
        return simulate(known_cameras()[self.camera], SimulationSettings(**options))

    def _cleaned(self, batches: list[EventBatch]) -> ImageSet:
        images = image_set_from(batches, self.cleaning, TrainingSettings().halo_rings)
        return images.take(np.flatnonzero(images.columns["hillas_intensity"] >= CUT_PE))

    def _night(self, batches: list[EventBatch], fraction: float) -> Night:
        """A run with as many gammas as hadrons, with its gammas thinned out to that fraction of the triggers."""
        rng, chance = np.random.default_rng(0), fraction / (1 - fraction)
        batches = [batch.take(~batch.columns[_HIDDEN] | (rng.random(len(batch)) < chance)) for batch in batches]
        images, conditions = self._cleaned(batches), measure_conditions(batches[0])
        assert conditions is not None
        gamma_ids = np.concatenate([batch.columns["event_id"][batch.columns[_HIDDEN]] for batch in batches])
        return Night(images, conditions, np.isin(images.columns["event_id"], gamma_ids))

    def _save(self, path: Path, content: object) -> None:
        path.write_bytes(pickle.dumps(content))

    def _load(self, name: str) -> Any:
        return pickle.loads((self.folder / name).read_bytes())


def _with_hidden_class(run: SimulatedRun) -> Iterator[EventBatch]:
    """Cleaning passes on only the columns that it knows, so this one never reaches a model."""
    for batch, truth in run.batches_with_truth():
        yield replace(batch, columns=batch.columns | {_HIDDEN: truth["true_shower_primary_id"] == GAMMA})


def _with_dead_pixels_known(batch: EventBatch) -> EventBatch:
    """So that they are filled in, as in an observed run."""
    assert batch.charge_pe is not None
    dead, unused = ~batch.charge_pe.any(axis=0), np.zeros(batch.camera.n_pixels)
    return replace(batch, pedestals=Pedestals(unused, unused, 0.0, dead)) if dead.any() else batch
