"""The labelled images of each telescope type, ready to train on."""

from pathlib import Path

import numpy as np

from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.pipeline.engine.shelf_index import conditions_of
from iact_assets.pipeline.engine.step import Edition
from iact_assets.pipeline.ingest.images import image_sets, stored_halo_suffices
from iact_assets.pipeline.models.summaries import Provenance, Tensors
from iact_assets.pipeline.models.training_data import TrainingData
from iact_assets.reports.event_figures import grid_figure
from iact_assets.reports.figures import png_bytes
from iact_assets.science.columns import GAMMA, PROTON, SPLITS
from iact_assets.science.grids import NoLatticeError, square_grid, symmetries
from iact_assets.science.labels import is_observed, missing_labels, trainable_tasks
from iact_assets.store.objects import fingerprint, make_object
from iact_assets.store.records import Summary
from iact_assets.store.tensors import write_tensors

_IMAGES_CHECKED = 500


def make_tensors(context: Context, labelled: list[FilePart], cut: int, edition: Edition, folder: Path) -> Tensors:

    parts = [found for found in labelled if found.part.brightest_labelled_pe >= cut]
    shared, camera = _shared_tensors(context, labelled, edition), labelled[0].part.camera
    data = TrainingData.open(context, shared, camera, cut)
    columns, images = data.images.columns, data.images.images
    train, validation, test = (data.with_pixels(rows) for rows in data.splits)
    lacks = list(missing_labels(columns, data.train, data.validation).values())
    network_tasks = trainable_tasks(columns, train, validation)
    if not any(found.part.has_images for found in parts):
        lacks.append("a network needs images, and the files hold only parameters")

    rows = np.concatenate(data.splits)
    primary = columns["true_shower_primary_id"][rows]
    shown: dict[str, object] = {f"{name} images": len(part) for name, part in zip(SPLITS, data.splits, strict=True)}
    shown |= {"gammas": int(np.sum(primary == GAMMA)), "hadrons": int(np.sum(primary >= PROTON))}
    showers = [np.unique(columns["shower_uid"][part]) for part in data.splits]
    n_leaked = sum(map(len, showers)) - len(np.unique(np.concatenate(showers)))
    n_repeated = len(rows) - len(np.unique(columns["image_uid"][rows]))
    checks = {
        "no_shower_in_two_splits": f"{n_leaked} showers are in two splits" if n_leaked else None,
        "unique_training_images": f"{n_repeated} images occur twice" if n_repeated else None,
    }
    if len(sample := np.concatenate([train, validation, test])[:_IMAGES_CHECKED]):
        lens = data.images.camera
        charge_pe, intensity = images.take(sample).dense_charge(lens.n_pixels), columns["hillas_intensity"][sample]
        try:
            grids = [square_grid(lens, "oblique"), square_grid(lens, "shifted")]
        except NoLatticeError as no_lattice:
            network_tasks, lacks = (), [*lacks, str(no_lattice)]
        else:
            is_conserved = all(np.allclose(grid.to_grid(charge_pe).sum((1, 2)), intensity, 1e-4) for grid in grids)
            checks["charge_conserved_on_grid"] = None if is_conserved else "the grid sums differ from hillas_intensity"
            shown |= {"grids": " and ".join("{} x {}".format(*grid.shape) for grid in grids)}
            shown |= {"symmetries": len(symmetries(lens))}
            example = charge_pe[np.argsort(intensity)[len(sample) // 2]]
            (folder / "square_grid.png").write_bytes(png_bytes(grid_figure(lens, example)))
    return Tensors(
        shown=shown,
        checks=checks,
        notes=lacks,
        uses=[shared],
        network_tasks=list(network_tasks),
        baseline_tasks=list(trainable_tasks(columns, data.train, data.validation)),
        provenance=_provenance(parts),
    )


def _shared_tensors(context: Context, parts: list[FilePart], edition: Edition) -> str:
    """Cuts overlap, so they all select rows from one copy of the labelled images."""

    halo_rings = context.settings.training.halo_rings
    pixels = "stored" if stored_halo_suffices(halo_rings) else halo_rings

    def write(folder: Path) -> Summary:
        pieces = (piece for found in parts for piece in image_sets(context, found, halo_rings))
        write_tensors(folder, (piece.take(np.flatnonzero(~is_observed(piece.columns))) for piece in pieces))
        return Summary()

    name = f"tensors-{fingerprint([found.key for found in parts], pixels, *edition)}"
    make_object(context.layout, name, Summary, write)
    return name


def _provenance(parts: list[FilePart]) -> Provenance:
    return Provenance(
        fingerprint([found.key for found in parts]),
        [found.part.content for found in parts],
        next((found.part.cleaning for found in parts if found.part.cleaning), None),
        conditions_of(parts),
        any(found.file.info.from_our_simulator for found in parts),
    )
