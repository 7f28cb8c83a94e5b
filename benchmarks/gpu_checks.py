"""Whether a GPU learns and predicts what a CPU does."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.network_samples import split_rows
from iact_assets.learning.grid.taiga_network import TaigaNetwork
from iact_assets.learning.loop import feeding
from iact_assets.learning.loop.devices import runs_triton
from iact_assets.learning.model import Model, load_model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.science.columns import GAMMA
from iact_assets.science.images import ImageSet
from iact_assets.science.metrics import roc_auc

Check = tuple[str, float, float]
"""What was compared, how far apart it is, and how far it may be."""


def checks(images: ImageSet, settings: TrainingSettings) -> Iterator[Check]:
    if settings.device == "cuda" and runs_triton(torch.device("cuda", 0)):
        yield from _of_kernels(images)
    yield from _of_models(images, settings)
    yield from _of_regularisation(images, settings)


def _of_kernels(images: ImageSet) -> Iterator[Check]:
    from iact_assets.learning.grid.triton_stages import triton_stages

    torch.manual_seed(0)
    network = TaigaNetwork(images.camera, "gammaness", TrainingSettings(network="taiga")).eval()
    grids = network.inputs(network.encode(images, np.arange(128)), None).cuda()
    plain = network.convolutions.cuda()
    layers = [layer for layer in plain if isinstance(layer, nn.Conv2d)]
    pull = torch.rand_like(plain(grids))

    def with_gradients(features: Tensor) -> list[Tensor]:
        return [features.detach(), *torch.autograd.grad((features * pull).sum(), list(plain.parameters()))]

    expected = with_gradients(plain(grids))
    for name, limit in (("float32", 5e-3), ("bfloat16", 5e-2)):
        with torch.autocast("cuda", torch.bfloat16, enabled=name == "bfloat16"):
            features = triton_stages(grids, layers, 0.0)
        pairs = zip(with_gradients(features), expected, strict=True)
        apart = max(float((ours - theirs).norm() / theirs.norm()) for ours, theirs in pairs)
        yield f"fused stages and their gradients in {name}", apart, limit

    with torch.no_grad():
        layers[0].bias.fill_(100)  # so that only dropout gives a zero
        triton_stages(grids, layers[:1], 0.1)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            features = triton_stages(grids, layers[:1], 0.1)
    graph.replay()
    was_kept = features != 0
    graph.replay()
    yield (
        "share that dropout keeps in both of two replays",
        abs((was_kept & (features != 0)).float().mean().item() - 0.81),
        0.003,
    )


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
