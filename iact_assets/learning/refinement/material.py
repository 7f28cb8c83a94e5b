"""The images of one round: simulations matched to the runs, simulations as they were, and the runs themselves."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numba
import numpy as np

from iact_assets.learning.refinement.conditions import Conditions, measure_conditions
from iact_assets.learning.refinement.matching import blur_for, matched_batch
from iact_assets.learning.refinement.optics_fit import TRIALS, Optics, fit_optics
from iact_assets.science.arrays import Columns, IntArray, concatenate_rows
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import PROTON, TRAIN, VALIDATION
from iact_assets.science.events import EventBatch
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import process_batch, with_keys

Origin = Literal["matched", "replay", "observed"]
ORIGINS: tuple[Origin, ...] = ("matched", "replay", "observed")
INTENSITY_EDGES_PE = np.array([100, 200, 400, 800, 3200])
MAX_CONDITIONS = 4
REPLAYED_SHARE = 1 / 3
"""Of the training images; the replay keeps the model good on earlier runs and on the simulations behind the IRFs."""
N_PASSES = 3
"""Over each training shower. Where there is room, each pass has noise of its own, which cannot be learnt by heart."""
_COSMIC_RAY_INDEX = -2.65
_IMAGES_PER_CHUNK = 500


class Simulated(NamedTuple):
    """Uncleaned labelled images, and the index of the spectrum that they were thrown with."""

    batch: EventBatch
    spectral_index: float


class _Chunk(NamedTuple):
    batch: EventBatch
    spectral_index: float
    own: Conditions
    number: int


@dataclass(frozen=True)
class Material:
    """`images` holds `counts` rows of each of ORIGINS, in that order."""

    images: ImageSet
    counts: tuple[int, ...]

    @classmethod
    def join(cls, matched: list[ImageSet], replay: list[ImageSet], observed: list[ImageSet]) -> "Material":
        counts = tuple(sum(map(len, parts)) for parts in (matched, replay, observed))
        return cls(ImageSet.concatenate([*matched, *replay, *observed]), counts)

    def rows(self, origin: Origin, *splits: int) -> IntArray:
        start, stop = np.cumsum([0, *self.counts])[ORIGINS.index(origin) :][:2]
        return start + np.flatnonzero(np.isin(self.images.columns["split"][start:stop], splits))

    def labelled_rows(self, split: int) -> IntArray:
        return np.concatenate([self.rows("matched", split), self.rows("replay", split)])

    def n_draws(self) -> int:
        """About how often each matched training image is there."""
        uids = self.images.columns["image_uid"][self.rows("matched", TRAIN)]
        return math.ceil(len(uids) / len(np.unique(uids)) - 0.05) if len(uids) else 1

    def likest_rows(self, split: int) -> IntArray:
        """The labelled images that are most like the runs."""
        return self.rows("matched" if self.counts[0] else "replay", split)


@dataclass(frozen=True)
class Matcher:
    """Cleans simulations again under other conditions."""

    camera: Camera
    cleaning: Cleaning
    halo_rings: int
    cut: int
    seed: int

    def with_optics(
        self, runs: Sequence[Conditions], observed: Columns, simulations: Iterable[Simulated]
    ) -> list[Conditions]:
        """Adds one throughput, blur and time loss, fitted to the image parameters of all the runs together."""

        def tried(chunk: _Chunk) -> list[Columns]:
            has_hadrons = (chunk.batch.event_columns()["true_shower_primary_id"] >= PROTON).any()
            found = []
            for optics in TRIALS if has_hadrons else TRIALS[:1]:
                wanted = _seen_through(runs[chunk.number % len(runs)], optics, self.camera)
                columns = self._cleaned(chunk, wanted, halo_rings=0).columns
                weight = columns["true_energy"] ** (_COSMIC_RAY_INDEX - chunk.spectral_index)
                found.append(columns | {"weight": np.nan_to_num(weight, nan=1.0)})
            return found

        by_chunk = list(_for_each_chunk(tried, simulations))
        trials = [[found[place] for found in by_chunk if place < len(found)] for place in range(len(TRIALS))]
        optics = fit_optics(observed, list(map(concatenate_rows, trials))) if all(trials) else Optics()
        return [_seen_through(run, optics, self.camera) for run in runs]

    def matched(self, runs: Sequence[Conditions], simulations: Iterable[Simulated], n_draws: int = 1) -> list[ImageSet]:
        """Images above the cut, under each run's conditions in turn: validation once, training `n_draws` times."""

        def match(chunk: _Chunk) -> list[ImageSet]:
            found = []
            for draw in range(n_draws):
                run, last_split = runs[(chunk.number + draw) % len(runs)], TRAIN if draw else VALIDATION
                chunk = chunk._replace(batch=chunk.batch.take(chunk.batch.columns["split"] <= last_split))
                if len(chunk.batch):
                    kept = self._cleaned(chunk, run, self.halo_rings, draw)
                    # The throughput is only an estimate, so it is not allowed to move the energy scale.
                    kept.columns["true_energy"] = kept.columns["true_energy"] * run.throughput
                    found.append(kept.take(np.flatnonzero(kept.columns["hillas_intensity"] >= self.cut)))
            return found

        return [images for found in _for_each_chunk(match, simulations) for images in found]

    def replayed(self, earlier: Sequence[Conditions], simulations: Iterable[Simulated]) -> list[ImageSet]:
        """Images under the conditions of earlier rounds, if there were any."""
        return replace(self, seed=self.seed + 1).matched(earlier, simulations) if earlier else []

    def _cleaned(self, chunk: _Chunk, wanted: Conditions, halo_rings: int, draw: int = 0) -> ImageSet:
        rng = np.random.default_rng([self.seed, chunk.number, draw])
        return process_batch(matched_batch(chunk.batch, chunk.own, wanted, rng), self.cleaning, halo_rings).kept


def replay_sample(images: ImageSet, rows: IntArray, share: float, seed: int) -> ImageSet:
    """That share of the validation rows, and REPLAYED_SHARE of that share of the training rows."""
    split = images.columns["split"][rows]
    chance = share * np.select([split == TRAIN, split == VALIDATION], [REPLAYED_SHARE, 1.0], 0.0)
    return images.take(rows[np.random.default_rng(seed).random(len(rows)) < chance])


def representatives(runs: Sequence[Conditions]) -> list[Conditions]:
    """At most MAX_CONDITIONS, evenly spread from the quietest to the noisiest."""
    ordered = sorted(runs, key=lambda run: run.dark_std_pe)
    n_kept = min(len(ordered), MAX_CONDITIONS)
    return [ordered[int((place + 0.5) * len(ordered) / n_kept)] for place in range(n_kept)]


def _seen_through(run: Conditions, optics: Optics, camera: Camera) -> Conditions:
    blur_deg = blur_for(camera, optics.moved_share)
    return replace(run, throughput=optics.throughput, blur_deg=blur_deg, time_loss=optics.time_loss)


def _for_each_chunk[T](work: Callable[[_Chunk], T], simulations: Iterable[Simulated]) -> Iterator[T]:
    """Small pieces, so that both classes meet every run's conditions and many patterns of dead pixels."""
    numbers = itertools.count()
    with ThreadPoolExecutor(numba.get_num_threads()) as threads:
        for batch, index in simulations:
            if (own := measure_conditions(batch)) is not None:
                starts = range(0, len(batch), _IMAGES_PER_CHUNK)
                pieces = (with_keys(batch.take(slice(start, start + _IMAGES_PER_CHUNK))) for start in starts)
                yield from threads.map(work, [_Chunk(piece, index, own, next(numbers)) for piece in pieces])
