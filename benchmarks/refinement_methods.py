"""The ways of refining that the benchmark compares. Hidden truth is read only to score them, and by the control."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.refinement_samples import CUT_PE, N_PIECES, Night, Samples
from iact_assets.learning.model import Model, load_model
from iact_assets.learning.refinement.conditions import Conditions
from iact_assets.learning.refinement.gate import judge
from iact_assets.learning.refinement.material import (
    N_PASSES,
    Matcher,
    Material,
    Simulated,
    replay_sample,
    representatives,
)
from iact_assets.learning.refinement.recipes import pseudo_labels, refine
from iact_assets.learning.refinement.self_training import PseudoLabels, fine_tune
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.arrays import FloatArray
from iact_assets.science.columns import TRAIN, VALIDATION
from iact_assets.science.images import ImageSet
from iact_assets.science.metrics import quality_at, threshold_keeping

GAMMA_EFFICIENCY = 0.7
SCORED_ABOVE_PE = (CUT_PE, 300)
NO_LABELS = PseudoLabels(np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.float32))
_EVENTS_FOR_OPTICS = 24_000
_CONTROL = RefinementSettings(epochs=N_PASSES, learning_rate_factor=1.0)
"""As many passes as the default recipe makes, at the rate that suits new showers best."""
Row = dict[str, Any]


def train_supervised(samples: Samples) -> None:
    images = samples.labelled("nominal")
    rows = (np.flatnonzero(images.columns["split"] == split) for split in (TRAIN, VALIDATION))
    train_model(images, *rows, TrainingSettings(progress_bar=False)).save(samples.folder / "supervised")


@dataclass
class Trial:
    """One sky and one share of gammas. Each method returns rows of results."""

    samples: Samples
    sky: str
    fraction: str = "any"
    settings: RefinementSettings = RefinementSettings()  # noqa: RUF009

    @cached_property
    def supervised(self) -> Model:
        return load_model(self.samples.folder / "supervised")

    def unrefined(self) -> list[Row]:
        """Without refinement, the threshold stays where it was right for the nominal sky."""
        gammaness, is_gamma, intensity, _ = Trial(self.samples, "nominal")._scored(self.supervised)
        stale = [threshold_keeping(gammaness[is_gamma & (intensity >= pe)], GAMMA_EFFICIENCY) for pe in SCORED_ABOVE_PE]
        return [self._row("no refinement", self.supervised, stale), self._row("threshold retuned", self.supervised)]

    def control(self) -> list[Row]:
        """Fine-tuned on new labelled showers, simulated with the true conditions."""
        images = self.samples.labelled("fresh" if self.sky == "nominal" else self.sky)
        rows = (np.flatnonzero(images.columns["split"] == split) for split in (TRAIN, VALIDATION))
        return [self._row("control", fine_tune(self.supervised, images, *rows, _CONTROL))]

    def noise_only(self) -> list[Row]:
        """Only the measured noise is added, and no observed image is taught."""
        noise = replace(self.samples.night(self.sky, "1/100", 0).conditions, dead_share=0.0)
        material = Material.join(self._matcher(0).matched([noise], self.samples.uncleaned(), N_PASSES), [], [])
        return [self._row("noise matching", refine(self.supervised, material, NO_LABELS, self.settings))]

    def paper(self) -> list[Row]:
        self.settings = replace(self.settings, recipe="paper")
        return [self._round("paper's recipe", self.supervised, 0, [])[0]]

    def nights(self) -> Iterator[Row]:
        champion, earlier = self.supervised, list[Conditions]()
        for number in range(self.samples.n_nights):
            row, challenger, conditions = self._round("default recipe", champion, number, earlier)
            if row["is_promoted"]:
                champion, earlier = challenger, representatives([*earlier, *conditions])
            yield row

    def _round(
        self, method: str, champion: Model, number: int, earlier: list[Conditions]
    ) -> tuple[Row, Model, list[Conditions]]:
        night = self.samples.night(self.sky, self.fraction, number)
        material, conditions = self._material(night, number, earlier)
        labels = pseudo_labels(champion, material, self.settings)
        challenger = refine(champion, material, labels, self.settings)
        verdict = judge(champion, challenger, material)
        is_truly_gamma = night.is_gamma[labels.rows - sum(material.counts[:2])]
        details = {
            "night": number,
            "is_promoted": verdict.is_promoted,
            "reason": verdict.reason,
            "checks": verdict.checks,
            "throughput": conditions[0].throughput,
            "blur_deg": conditions[0].blur_deg,
            "n_gamma_labels": int(labels.is_gamma.sum()),
            "n_right_gamma_labels": int(np.sum(labels.is_gamma & is_truly_gamma)),
        }
        return (
            self._row(method, challenger if verdict.is_promoted or number == 0 else None) | details,
            challenger,
            conditions,
        )

    def _material(self, night: Night, number: int, earlier: list[Conditions]) -> tuple[Material, list[Conditions]]:
        matcher, labelled = self._matcher(number), self.samples.labelled("nominal")
        conditions = matcher.with_optics([night.conditions], night.images.columns, self._simulations_for_optics())
        replay = [replay_sample(labelled, np.arange(len(labelled)), 1.0, matcher.seed)]
        replay += matcher.replayed(earlier, self.samples.uncleaned(N_PIECES // 4))
        matched = matcher.matched(conditions, self.samples.uncleaned(), N_PASSES)
        return Material.join(matched, replay, [night.images]), conditions

    def _simulations_for_optics(self) -> Iterator[Simulated]:
        return self.samples.uncleaned(max(1, min(N_PIECES, _EVENTS_FOR_OPTICS * N_PIECES // self.samples.n_labelled)))

    def _matcher(self, number: int) -> Matcher:
        return Matcher(self.supervised.camera, self.samples.cleaning, self.supervised.halo_rings, CUT_PE, 2 * number)

    @cached_property
    def _test(self) -> tuple[ImageSet, np.ndarray, np.ndarray]:
        runs = self.samples.test_runs(self.sky)
        run_numbers = np.repeat(np.arange(len(runs)), [len(run.images) for run in runs])
        return (
            ImageSet.concatenate([run.images for run in runs]),
            np.concatenate([r.is_gamma for r in runs]),
            run_numbers,
        )

    def _scored(self, model: Model) -> tuple[np.ndarray, ...]:
        images, is_gamma, run_numbers = self._test
        return model.predict(images)["gammaness"], is_gamma, images.columns["hillas_intensity"], run_numbers

    def _row(self, method: str, model: Model | None, thresholds: list[float] | None = None) -> Row:
        """For each of SCORED_ABOVE_PE: Q on all test runs, then Q without each run in turn."""
        quality: list[list[float]] = []
        row = {"sky": self.sky, "fraction": self.fraction, "method": method, "q": quality}
        if model is None:
            return row
        gammaness, is_gamma, intensity, run_numbers = self._scored(model)
        for place, above_pe in enumerate(SCORED_ABOVE_PE):
            subsets = [(intensity >= above_pe) & (run_numbers != left_out) for left_out in range(-1, N_PIECES)]
            quality.append([_q(is_gamma[rows], gammaness[rows], thresholds and thresholds[place]) for rows in subsets])
        return row


def _q(is_gamma: np.ndarray, gammaness: FloatArray, threshold: Any) -> float:
    threshold = threshold or threshold_keeping(gammaness[is_gamma], GAMMA_EFFICIENCY)
    return float(quality_at(is_gamma, gammaness, np.array(threshold)))
