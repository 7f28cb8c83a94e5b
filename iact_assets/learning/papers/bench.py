"""What an experiment works with: its images, a way to train on them, and its findings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xxhash

from iact_assets.learning.calibration import Calibration
from iact_assets.learning.model import Model
from iact_assets.learning.papers.findings import Findings, HeldOut
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import GAMMA, SPLITS
from iact_assets.science.images import ImageSet

NO_LIMIT = 10_000
"""Epochs; a stopping rule ends the training long before."""
BATCH_SIZE = 32


class TooFewImagesError(Exception):
    """The message says what the experiment needs and what it has."""


@dataclass(frozen=True)
class Bench:
    """The images are all labelled gammas or hadrons. `training` gives the seed and the device."""

    images: ImageSet
    training: TrainingSettings
    resume_dir: Path | None = None
    say: Callable[[str], None] = lambda message: None
    findings: Findings = field(default_factory=Findings)

    def rows(self, split: int, lowest_pe: float = 0) -> tuple[IntArray, IntArray]:
        """Gammas, and hadrons, each in a random order, so that their first rows are a fair sample."""
        columns = self.images.columns
        rows = np.flatnonzero((columns["split"] == split) & (columns["hillas_intensity"] >= lowest_pe))
        rows = rows[np.argsort(columns["image_uid"][rows])]
        is_gamma = columns["true_shower_primary_id"][rows] == GAMMA
        return rows[is_gamma], rows[~is_gamma]

    def mixture(
        self, split: int, lowest_pe: float = 0, hadrons_per_gamma: int = 1, most: int | None = None
    ) -> IntArray:
        """As many rows as give that ratio, up to `most`."""
        gammas, hadrons = self.rows(split, lowest_pe)
        n_gammas = min(len(gammas), len(hadrons) // hadrons_per_gamma)
        n_gammas = n_gammas if most is None else min(n_gammas, most // (1 + hadrons_per_gamma))
        return np.concatenate([gammas[:n_gammas], hadrons[: n_gammas * hadrons_per_gamma]])

    def classes(self, split: int, rows: IntArray) -> HeldOut:
        columns = self.images.columns
        return HeldOut(SPLITS[split], columns["true_shower_primary_id"][rows] == GAMMA, columns["shower_uid"][rows])

    def train(
        self, experiment: str, name: str, task: str, train: IntArray, validation: IntArray, settings: TrainingSettings
    ) -> Model:
        self.say(f"{experiment}: training '{name}' on {len(train):,} images")
        resume = self.resume_dir and self.resume_dir / xxhash.xxh3_64_hexdigest(f"{experiment}/{name}".encode())
        settings = replace(settings, batch_size=settings.batch_size or BATCH_SIZE)
        model = train_model(self.images, train, validation, settings, tasks=(task,), resume_dir=resume)
        self.findings.state_training(experiment, name, model.history, len(train))
        return uncalibrated(model)


def uncalibrated(model: Model) -> Model:
    """The papers read their networks' outputs as they come."""
    model.calibration = Calibration()
    return model
