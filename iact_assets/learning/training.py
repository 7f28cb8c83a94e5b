"""From labelled images to a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import xxhash

from iact_assets.learning.devices import choose_device
from iact_assets.learning.feeding import Lesson
from iact_assets.learning.loop import EpochCallback, fit
from iact_assets.learning.model import TASKS_OF_NETWORK, Model
from iact_assets.learning.settings import TrainingSettings
from iact_assets.learning.shower_layers import size_for
from iact_assets.learning.targets import single_source, teaching_rows, true_sources_deg
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import TASKS, label_masks, missing_labels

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
    weights: FloatArray | None = None,
    tasks: tuple[str, ...] | None = None,
    after_epoch: EpochCallback | None = None,
) -> Model:
    """Learns those of `tasks` (by default all) that the network has and the rows carry enough labels for.

    With a `parent`, training starts from a copy of it, which keeps its architecture and still answers all its
    tasks. `weights` has one entry for each image of the set and counts in training only. With a `resume_dir`, each
    epoch is saved there and the same call goes on from the last one; the caller removes the folder afterwards.
    Rows with no pixels are left out. On one CPU with one thread count, the same call gives the same bits.
    """
    train_rows, validation_rows = (_with_pixels(images, rows) for rows in (train_rows, validation_rows))
    if parent is not None:
        parent.check_camera(images.camera)
        settings = replace(settings, **{name: getattr(parent.settings, name) for name in _SETTINGS_FIXED_BY_PARENT})
    taught = _tasks_to_teach(images, train_rows, validation_rows, settings, parent, tasks)
    device = choose_device(settings.device)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(settings.seed)
        model = _starting_model(images, train_rows, taught, settings, parent)
        for number, network in enumerate(model.networks):
            if not (own := tuple(task for task in network.tasks if task in taught)):
                continue
            training = Lesson(images, *teaching_rows(images.columns, train_rows, own, weights))
            validation = Lesson(images, *teaching_rows(images.columns, validation_rows, own))
            if len(training.rows) == 0:
                raise ValueError("every labelled training image has weight 0")
            sample = training.part(np.random.default_rng(0).permutation(len(training.rows))[:_SAMPLE_FOR_SCALES])
            network.ignore_uneven_detail(*sample)
            if parent is None:
                network.adapt(*sample)
            resume = None
            if resume_dir is not None:
                fingerprint = _fingerprint(parent, training, validation, settings)
                resume = (resume_dir / f"network{number}.safetensors", fingerprint)
            model.history += fit(network, training, validation, settings, resume, after_epoch)
    rows, targets = teaching_rows(images.columns, validation_rows, model.tasks)
    model.calibration = model.calibration.refitted(model.raw_answers(images, rows), targets)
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


def _starting_model(
    images: ImageSet, rows: IntArray, tasks: tuple[str, ...], settings: TrainingSettings, parent: Model | None
) -> Model:
    if parent is not None:
        model = Model(parent.camera, parent.tasks, settings, parent.size, parent.source_deg, parent.calibration)
        model.load_weights(parent.weights())
        return model
    if settings.network != "default":
        return Model(images.camera, tasks, settings)
    source_deg, masks = None, label_masks(images.columns)
    if "energy" in tasks and "direction" in tasks and settings.source_dependent_energy:
        source_deg = single_source(true_sources_deg(images.columns, rows[masks["energy"][rows]]))
    return Model(images.camera, tasks, settings, size_for(len(rows), settings.width_factor), source_deg)


def _fingerprint(parent: Model | None, training: Lesson, validation: Lesson, settings: TrainingSettings) -> str:
    """Of all that decides a training's course. Keys and sizes stand in for the pixels.

    It leaves out the machine, so that one can finish what another began.
    """
    digest = xxhash.xxh3_128(repr(replace(settings, progress_bar=False, device="auto")).encode())
    for tensor in parent.weights().values() if parent else ():
        digest.update(tensor.numpy().tobytes())
    for images, rows, targets in (training, validation):
        digest.update(targets.tobytes())
        for name in ("image_uid", "hillas_intensity"):
            digest.update(images.columns[name][rows].tobytes())
    return digest.hexdigest()
