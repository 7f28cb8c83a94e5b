"""A head start on our simulator, for an analysis with few labelled images. All cuts share one."""

from pathlib import Path

import numpy as np

from iact_assets.learning.model import Model, load_model
from iact_assets.learning.pretraining import pretrain
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.models.summaries import Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.science.arrays import take_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import TRAIN, VALIDATION
from iact_assets.science.labels import trainable_tasks
from iact_assets.simulation.stand_ins import MOST_IMAGES_THAT_GAIN, stand_in_images, stand_in_runs
from iact_assets.store.objects import fingerprint, make_object
from iact_assets.store.records import Result


def head_start(
    context: Context, tensors: Result[Tensors], data: TrainingData, recipe: object, resume: Path
) -> tuple[Model | None, list[str]]:
    """The pretrained model for that result of square_tensors, if it is to have one, and its object."""
    settings, provenance, images = context.settings.training, tensors.summary.provenance, data.images
    if not settings.pretrain or settings.network != "default" or provenance.from_our_simulator:
        return None, []
    tasks = tuple(tensors.summary.network_tasks)
    rows = data.with_pixels(np.flatnonzero(images.columns["split"] == TRAIN))
    sample = take_rows(images.columns, rows[:MOST_IMAGES_THAT_GAIN])  # a larger set may not fit in memory
    if not (runs := stand_in_runs(images.camera, sample, "gammaness" in tasks)):
        return None, []
    given = provenance.cleaning
    cleaning = Cleaning(**given) if given else context.settings.cleaning_for(tensors.scope.camera)
    name = f"pretrained-{fingerprint(tensors.summary.uses, tasks, cleaning, recipe)}"

    def make(folder: Path) -> dict[str, bool]:
        stand_ins = stand_in_images(images.camera, runs, cleaning, settings.halo_rings)
        # A cleaning made for far brighter images can leave too few.
        splits = (np.flatnonzero(stand_ins.columns["split"] == split) for split in (TRAIN, VALIDATION))
        if is_usable := set(tasks) <= set(trainable_tasks(stand_ins.columns, *splits)):
            pretrain(images, rows, stand_ins, tasks, settings, resume / "pretraining").save(folder)
        return {"is_usable": is_usable}

    is_usable = make_object(context.layout, name, dict[str, bool], make)["is_usable"]
    return load_model(context.layout.objects / name) if is_usable else None, [name]
