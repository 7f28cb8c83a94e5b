"""Learning from many simulated stand-ins first, and then from the few images that matter."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iact_assets.learning.model import Model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import teach, untrained_model
from iact_assets.science.arrays import IntArray
from iact_assets.science.columns import VALIDATION
from iact_assets.science.images import ImageSet

_FIRST_EPOCHS, _LATER_EPOCHS = 8, 10
_LATER_RATE_FACTOR = 0.12


def pretrain(
    images: ImageSet,
    rows: IntArray,
    stand_ins: ImageSet,
    tasks: tuple[str, ...],
    settings: TrainingSettings,
    resume_dir: Path | None = None,
) -> Model:
    """Trained on the stand-ins alone, and not calibrated. The real rows only choose its inputs and their scales."""
    is_held_out = stand_ins.columns["split"] == VALIDATION
    train, validation = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
    brief = replace(settings, max_epochs=min(settings.max_epochs or _FIRST_EPOCHS, _FIRST_EPOCHS))
    model = untrained_model(images, rows, tasks, brief, len(train))
    teach(model, stand_ins, train, validation, tasks, resume_dir)
    return model


def after_pretraining(settings: TrainingSettings) -> TrainingSettings:
    """For `train_model` with a pretrained parent."""
    rate_factor = _LATER_RATE_FACTOR * settings.learning_rate_factor
    return replace(settings, max_epochs=settings.max_epochs or _LATER_EPOCHS, learning_rate_factor=rate_factor)
