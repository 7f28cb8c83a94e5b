"""Whether a GPU learns and predicts what a CPU does."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from torch import nn

from benchmarks.network_samples import split_rows
from iact_assets.learning.loop import feeding
from iact_assets.learning.model import Model, load_model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.columns import GAMMA
from iact_assets.science.images import ImageSet
from iact_assets.science.metrics import roc_auc

Check = tuple[str, float, float]
"""What was compared, how far apart it is, and how far it may be."""


def checks(images: ImageSet, settings: TrainingSettings) -> Iterator[Check]:
    yield from _of_models(images, settings)
    yield from _of_regularisation(images, settings)


def _of_models(images: ImageSet, settings: TrainingSettings) -> Iterator[Check]:
    train, validation, test = (rows[:: max(1, len(rows) // 20_000)] for rows in split_rows(images))
    settings = replace(settings, max_epochs=3)

    def auc(model: Model) -> float:
        return roc_auc(
            images.columns["true_shower_primary_id"][test] == GAMMA, model.predict(images, test)["gammaness"]
        )

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for network in ("default", "taiga", "cta"):
            model = train_model(images, train, validation, replace(settings, network=network, width_factor=0.25))
            model.save(folder / network)
            here, there = (
                model.predict(images, test[:2000]),
                load_model(folder / network).predict(images, test[:2000], device="cpu"),
            )
            # A quantile, since an image whose two ends are equally likely can have its direction flipped.
            apart = max(
                np.quantile(np.abs(here[name] - there[name]) / (1 + np.abs(there[name])), 0.995) for name in here
            )
            yield f"{network} checkpoint's scores on the CPU", apart, 2e-3
        resident = auc(train_model(images, train, validation, settings))
        with patch.object(feeding, "SHARE_OF_CARD", 5e-4):
            yield "AUC from pinned shards", abs(auc(train_model(images, train, validation, settings)) - resident), 0.01
        train_model(images, train, validation, settings, resume_dir=folder, after_epoch=lambda _: True)
        resumed = train_model(images, train, validation, settings, resume_dir=folder)
        yield "AUC after resuming", abs(auc(resumed) - resident), 0.01
        in_float32 = train_model(images, train, validation, replace(settings, precision="float32"))
        yield "AUC in float32", abs(auc(in_float32) - resident), 0.01


def _of_regularisation(images: ImageSet, settings: TrainingSettings) -> Iterator[Check]:
    """A small sample has the most dropout and weight decay. The first shows in the loss, the second in the weights."""
    train, validation, _ = (rows[:: max(1, len(rows) // 3000)] for rows in split_rows(images))
    here, there = (
        train_model(images, train, validation, replace(settings, max_epochs=6, device=device))
        for device in (settings.device, "cpu")
    )
    apart = abs(here.history[-1]["train_loss"] - there.history[-1]["train_loss"])
    yield "training loss on a small sample, against the CPU", apart, 0.1
    norms = [nn.utils.get_total_norm(model.networks[0].parameters()).item() for model in (here, there)]
    yield "norm of the weights, as a share of the CPU's", abs(norms[0] / norms[1] - 1), 0.01
