"""The training loop, for every network and device."""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from tqdm import tqdm

from iact_assets.learning.loop.devices import choose_device, trains_in_bfloat16
from iact_assets.learning.loop.feeding import CardFeed, DirectFeed, Lesson, Selection
from iact_assets.learning.loop.inference import GPU_BATCH_FACTOR
from iact_assets.learning.loop.network import Network, Recipe
from iact_assets.learning.loop.progress import Progress, load_progress, save_progress, weights_of
from iact_assets.learning.loop.steps import CapturedSteps, Learner
from iact_assets.learning.settings import TrainingSettings

EpochCallback = Callable[[dict], bool | None]
"""Called after each epoch with the new row of the history. True ends the training of that network."""


def fit(
    network: Network,
    training: Lesson,
    validation: Lesson,
    settings: TrainingSettings,
    resume: tuple[Path, str] | None = None,
    after_epoch: EpochCallback | None = None,
) -> list[dict]:
    """Trains the network in place, leaves it on the CPU, and returns the history.

    `resume` is a file and the fingerprint of this training. Every epoch draws its random numbers from the seed
    and its own number, so that an interrupted training ends as an undisturbed one does.
    """
    device = choose_device(settings.device)
    rank, n_ranks = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    recipe = _with_settings(network.recipe(len(training.rows), device), settings)
    training = training.part(slice(rank, len(training.rows) // n_ranks * n_ranks, n_ranks))
    batch_size = min(math.ceil(recipe.batch_size / n_ranks), len(training.rows))
    n_steps = math.ceil(len(training.rows) / batch_size)
    bfloat16 = trains_in_bfloat16(settings.precision, recipe, device)
    network.compiles = settings.compile_on_gpu and device.type == "cuda"
    learner = Learner(network.to(device), recipe, n_steps * recipe.max_epochs, device, bfloat16)
    feed, step = _feed_and_step(learner, training, batch_size)
    validation_feed = _validation_feed(learner, validation)
    progress = load_progress(*resume, learner) if resume else Progress()

    bar = tqdm(
        desc=f"{settings.network} network ({', '.join(network.tasks)})",
        total=recipe.max_epochs * n_steps,
        initial=len(progress.history) * n_steps,
        unit="step",
        file=sys.stderr,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        disable=not settings.progress_bar or rank > 0,
    )
    with bar:
        while (done := len(progress.history)) < min(recipe.max_epochs, progress.best_epoch + recipe.patience):
            rng = np.random.default_rng([settings.seed, done, rank])
            torch.manual_seed(int(rng.integers(2**62)))
            network.train()
            learner.loss_sum.zero_()
            for number, batch in enumerate(feed.batches(rng)):
                if recipe.schedule:
                    learner.set_rate(recipe.schedule(done + number / n_steps, recipe.max_epochs))
                step(batch)
                bar.update()
            learner.kept.end_epoch(training.images, training.rows)
            row = _end_epoch(learner, n_steps, validation_feed, progress, settings.keep_best_epoch)
            bar.set_postfix_str(f"epoch {row['epoch']}, validation loss {row['validation_loss']:.4f}", refresh=False)
            if resume and rank == 0:
                save_progress(*resume, progress, learner)
            if after_epoch and after_epoch(row):
                break
    network.cpu().eval().zero_grad()
    network.load_state_dict(progress.best_weights)
    return progress.history


def _with_settings(recipe: Recipe, settings: TrainingSettings) -> Recipe:
    return replace(
        recipe,
        learning_rate=recipe.learning_rate * settings.learning_rate_factor,
        batch_size=settings.batch_size or recipe.batch_size,
        max_epochs=settings.max_epochs or recipe.max_epochs,
        patience=settings.patience or recipe.patience,
    )


def _feed_and_step(learner: Learner, lesson: Lesson, batch_size: int) -> tuple[DirectFeed | CardFeed, Callable]:
    if learner.device.type == "cpu":
        return DirectFeed(learner.network, lesson, batch_size), learner.step
    feed = CardFeed(learner.network, lesson, batch_size, learner.device)
    if distributed.is_initialized():
        return feed, lambda selection: learner.step(selection.gathered())
    return feed, CapturedSteps(learner)


def _validation_feed(learner: Learner, lesson: Lesson) -> DirectFeed | CardFeed:
    if learner.device.type == "cpu":
        return DirectFeed(learner.kept, lesson, learner.kept.prediction_batch_size)
    return CardFeed(learner.kept, lesson, GPU_BATCH_FACTOR * learner.kept.prediction_batch_size, learner.device)


def _end_epoch(
    learner: Learner, n_steps: int, validation: DirectFeed | CardFeed, progress: Progress, keep_best: bool
) -> dict:
    if distributed.is_initialized():
        # Batch norms have seen different images on each rank.
        for buffer in learner.kept.buffers():
            if buffer.is_floating_point() and buffer.is_contiguous():
                distributed.broadcast(buffer, 0)
    losses = torch.stack([learner.loss_sum / n_steps, _validation_loss(learner, validation)])
    if distributed.is_initialized():
        # All ranks must come to the same decision about stopping.
        distributed.all_reduce(losses)
        losses /= distributed.get_world_size()
    epoch, (train_loss, validation_loss) = len(progress.history) + 1, losses.tolist()
    if not math.isfinite(train_loss + validation_loss):
        raise FloatingPointError(f"the loss is not finite in epoch {epoch}; lower learning_rate_factor")
    best_loss = progress.history[progress.best_epoch - 1]["validation_loss"] if progress.history else math.inf
    if validation_loss < best_loss or not keep_best:
        progress.best_epoch, progress.best_weights = epoch, weights_of(learner.kept)
    row = {"epoch": epoch, "train_loss": train_loss, "validation_loss": validation_loss}
    progress.history.append(row | {"tasks": ", ".join(learner.network.tasks)})
    return progress.history[-1]


@torch.no_grad()
def _validation_loss(learner: Learner, feed: DirectFeed | CardFeed) -> torch.Tensor:
    network, total = learner.kept.eval(), torch.zeros((), device=learner.device)
    for given in feed.batches(None):
        batch = given.gathered() if isinstance(given, Selection) else given
        with torch.autocast(learner.device.type, torch.bfloat16, enabled=learner.bfloat16):
            outputs, _ = network(batch, None)
        total += network.loss(batch, outputs) * batch.n_images
    return total / len(feed.lesson.rows)
