"""From labelled images to a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import xxhash

from iact_assets.learning.loop.devices import choose_device
from iact_assets.learning.loop.epochs import EpochCallback, fit
from iact_assets.learning.loop.feeding import Lesson
from iact_assets.learning.loop.network import Network
from iact_assets.learning.loop.targets import teaching_rows
from iact_assets.learning.model import TASKS_OF_NETWORK, Model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.shower.layers import size_for
from iact_assets.science.arrays import IntArray
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import TASKS, label_masks, missing_labels
from iact_assets.science.sources import single_source, true_sources_deg

_SAMPLE_FOR_SCALES = 20_000
_SETTINGS_FIXED_BY_PARENT = ("network", "width_factor", "cleaned", "energy_target", "source_dependent_energy")


def train_model(
    images: ImageSet,
    train_rows: IntArray,
    validation_rows: IntArray,
    settings: TrainingSettings,
    *,
    parent: Model | None = None,
    resume_dir: Path | None = None,
    tasks: tuple[str, ...] | None = None,
    after_epoch: EpochCallback | None = None,
) -> Model:
    """Learns those of `tasks` (by default all) that the network has and the rows carry enough labels for.

    With a `parent`, training starts from a copy of it, which keeps its architecture and still answers all its
    tasks. With a `resume_dir`, each epoch is saved there and the same call goes on from the last one; the caller
    removes the folder afterwards.
    Rows with no pixels are left out. On one CPU with one thread count, the same call gives the same bits.
    """
    train_rows, validation_rows = (_with_pixels(images, rows) for rows in (train_rows, validation_rows))
    if parent is not None:
        parent.check_camera(images.camera)
        settings = replace(settings, **{name: getattr(parent.settings, name) for name in _SETTINGS_FIXED_BY_PARENT})
    taught = _tasks_to_teach(images, train_rows, validation_rows, settings, parent, tasks)
    if parent is None:
        model = untrained_model(images, train_rows, taught, settings)
    else:
        model = parent.copy(settings=settings, history=[])
        for network in model.networks:
            if own := tuple(task for task in network.tasks if task in taught):
                network.ignore_uneven_detail(*_sample_of(images, train_rows, own))
    teach(model, images, train_rows, validation_rows, taught, resume_dir, after_epoch)
    model.calibrate(images, validation_rows)
    return model


def teach(
    model: Model,
    images: ImageSet,
    train_rows: IntArray,
    validation_rows: IntArray,
    tasks: tuple[str, ...],
    resume_dir: Path | None = None,
    after_epoch: EpochCallback | None = None,
) -> None:
    """Trains in place, by the model's own settings."""
    device = choose_device(model.settings.device)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        for number, network in enumerate(model.networks):
            if not (own := tuple(task for task in network.tasks if task in tasks)):
                continue
            training = Lesson(images, *teaching_rows(images.columns, train_rows, own))
            validation = Lesson(images, *teaching_rows(images.columns, validation_rows, own))
            resume = None
            if resume_dir is not None:
                fingerprint = _fingerprint(network, training, validation, model.settings)
                resume = (resume_dir / f"network{number}.safetensors", fingerprint)
            model.history += fit(network, training, validation, model.settings, resume, after_epoch)


def untrained_model(
    images: ImageSet, rows: IntArray, tasks: tuple[str, ...], settings: TrainingSettings, n_images: int | None = None
) -> Model:
    """With its inputs and scales chosen for those rows, and its size for `n_images`, by default as many."""
    size = source_deg = None
    if settings.network == "default":
        size = size_for(n_images or len(rows), settings.width_factor)
        if "energy" in tasks and "direction" in tasks and settings.source_dependent_energy:
            gammas = rows[label_masks(images.columns)["energy"][rows]]
            source_deg = single_source(true_sources_deg(images.columns, gammas))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = Model(images.camera, tasks, settings, size, source_deg)
        for network in model.networks:
            sample = _sample_of(images, rows, network.tasks)
            network.ignore_uneven_detail(*sample)
            network.adapt(*sample)
    return model


def _with_pixels(images: ImageSet, rows: IntArray) -> IntArray:
    rows = np.asarray(rows, np.int64)
    return rows[images.images.offsets[rows + 1] > images.images.offsets[rows]]


def _tasks_to_teach(
    images: ImageSet,
    train_rows: IntArray,
    validation_rows: IntArray,
    settings: TrainingSettings,
    parent: Model | None,
    tasks: tuple[str, ...] | None,
) -> tuple[str, ...]:
    if unknown := set(tasks or ()) - set(TASKS):
        raise ValueError(f"there is no task {', '.join(sorted(unknown))}; choose from {', '.join(TASKS)}")
    possible = parent.tasks if parent else TASKS_OF_NETWORK[settings.network]
    wanted = [task for task in possible if tasks is None or task in tasks]
    lacks = missing_labels(images.columns, train_rows, validation_rows)
    if not (taught := tuple(task for task in wanted if task not in lacks)):
        causes = "; ".join(lacks[task] for task in wanted) or f"it can only learn {', '.join(possible)}"
        raise ValueError(f"the {settings.network} network has nothing to learn: {causes}")
    return taught


def _sample_of(images: ImageSet, rows: IntArray, tasks: tuple[str, ...]) -> Lesson:
    lesson = Lesson(images, *teaching_rows(images.columns, rows, tasks))
    return lesson.part(np.random.default_rng(0).permutation(len(lesson.rows))[:_SAMPLE_FOR_SCALES])


def _fingerprint(start: Network, training: Lesson, validation: Lesson, settings: TrainingSettings) -> str:
    """Of all that decides a training's course. Keys and sizes stand in for the pixels.

    It leaves out the machine, so that one can finish what another began.
    """
    digest = xxhash.xxh3_128(repr(replace(settings, progress_bar=False, device="auto")).encode())
    for parameter in start.parameters():
        digest.update(parameter.detach().numpy().tobytes())
    for images, rows, targets in (training, validation):
        digest.update(targets.tobytes())
        for name in ("image_uid", "hillas_intensity"):
            digest.update(images.columns[name][rows].tobytes())
    return digest.hexdigest()
