"""square_tensors: the labelled images of each telescope type, ready to train on."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.quality import conditions_of
from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.science.columns import GAMMA, PROTON, SPLITS
from iact_assets.store.objects import Summary, fingerprint, make_object

_IMAGES_CHECKED = 500


def plan(snapshot: Snapshot, cut: int) -> list[Task]:
    halo_rings = snapshot.settings.training.halo_rings
    tasks = []
    for camera in snapshot.cameras:
        if keys := [found.key for found in snapshot.labelled_parts(camera, cut)]:
            tasks.append(Task(camera, (keys, halo_rings), partial(_make, snapshot, camera, cut)))
    return tasks


def _make(snapshot: Snapshot, camera: str, cut: int, folder: Path) -> Summary:
    import numpy as np

    from iact_assets.pipeline.models.training_data import TrainingData
    from iact_assets.reports.event_figures import grid_figure
    from iact_assets.reports.figures import png_bytes
    from iact_assets.science.grids import square_grid, symmetries
    from iact_assets.science.labels import missing_labels, trainable_tasks

    parts = snapshot.labelled_parts(camera, cut)
    shared = _shared_tensors(snapshot, camera)
    data = TrainingData.open(snapshot, shared, camera, cut)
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
        except ValueError as no_lattice:
            network_tasks, lacks = (), [*lacks, str(no_lattice)]
        else:
            is_conserved = all(np.allclose(grid.to_grid(charge_pe).sum((1, 2)), intensity, 1e-4) for grid in grids)
            checks["charge_conserved_on_grid"] = None if is_conserved else "the grid sums differ from hillas_intensity"
            shown |= {"grids": " and ".join("{} x {}".format(*grid.shape) for grid in grids)}
            shown |= {"symmetries": len(symmetries(lens))}
            example = charge_pe[np.argsort(intensity)[len(sample) // 2]]
            (folder / "square_grid.png").write_bytes(png_bytes(grid_figure(lens, example)))
    return {
        "shown": shown,
        "checks": checks,
        "notes": lacks,
        "uses": [shared],
        "network_tasks": network_tasks,
        "baseline_tasks": trainable_tasks(columns, data.train, data.validation),
        "provenance": _provenance(parts),
    }


def _shared_tensors(snapshot: Snapshot, camera: str) -> str:
    """Cuts overlap, so they all select rows from one copy of the labelled images."""
    import numpy as np

    from iact_assets.pipeline.ingest.images import image_sets, stored_halo_suffices
    from iact_assets.science.labels import is_observed
    from iact_assets.store.tensors import write_tensors

    parts, halo_rings = snapshot.labelled_parts(camera), snapshot.settings.training.halo_rings
    pixels = "stored" if stored_halo_suffices(halo_rings) else halo_rings

    def write(folder: Path) -> Summary:
        pieces = (piece for found in parts for piece in image_sets(snapshot, found, halo_rings))
        write_tensors(folder, (piece.take(np.flatnonzero(~is_observed(piece.columns))) for piece in pieces))
        return {}

    name = f"tensors-{fingerprint([found.key for found in parts], pixels)}"
    make_object(snapshot.layout, name, write)
    return name


def _provenance(parts: list[FilePart]) -> Summary:
    """The fields of a ModelRecord that describe its labelled data."""
    keys = [found.key for found in parts]
    return {
        "data_fingerprint": fingerprint(keys),
        "training_parts": keys,
        "cleaning": next((found.part.cleaning for found in parts if found.part.cleaning), None),
        "conditions": conditions_of(parts),
        "from_our_simulator": any(found.file.info["from_our_simulator"] for found in parts),
    }


STEP = Step(
    "square_tensors",
    "training",
    "Labelled images above the cut, split by shower. They are memory-mapped, and laid on the square grid as they "
    "are batched; all cuts share one copy.",
    after=("cleaned_events", "hillas_features"),
    plan=plan,
    needs="simulated events above the cut",
    checks=(
        ("no_shower_in_two_splits", "All telescopes and reuses of a shower are on one side."),
        ("unique_training_images", "No image_uid occurs twice."),
        ("charge_conserved_on_grid", "On both grid layouts an image sums to its hillas_intensity."),
    ),
)
