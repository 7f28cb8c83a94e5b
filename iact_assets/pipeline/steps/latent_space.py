"""latent_space: what a network has learnt to see, and whether observed images look like simulated ones to it."""

from functools import partial
from pathlib import Path

from iact_assets.pipeline.engine.snapshot import FilePart, Snapshot
from iact_assets.pipeline.engine.step import Step, Task
from iact_assets.store.objects import Summary
from iact_assets.store.records import ModelRecord, Result

IMAGES_PER_SAMPLE = 1500
_MAX_RUNS = 10


def plan(snapshot: Snapshot, cut: int, asked: str | None = None) -> list[Task]:
    """A champion's scope is its camera. Any other model's is its id, and it stays once it has been asked for."""
    registry, all_tensors = snapshot.registry, snapshot.results("square_tensors", cut)
    models = {champion.camera: champion for champion in registry.champions(cut)}
    for scope in (*snapshot.results(STEP.name, cut), asked):
        if scope in registry.models and registry.models[scope] not in models.values():
            models[scope] = registry.models[scope]
    tasks = []
    for scope, model in models.items():
        tensors = all_tensors.get(model.camera)
        if tensors and tensors.summary["provenance"]["cleaning"] in (None, model.cleaning):
            runs = _first_runs(snapshot, model)
            inputs = (model.model_id, tensors.fingerprint, [found.key for found in runs])
            tasks.append(Task(scope, inputs, partial(_make, snapshot, model, tensors, runs)))
    return tasks


def _first_runs(snapshot: Snapshot, model: ModelRecord) -> list[FilePart]:
    """The earliest registered, so that later runs change nothing once these fill the sample."""
    order = {file_id: place for place, file_id in enumerate(snapshot.ledger.files)}
    observed = snapshot.observed_parts(model.camera, model.intensity_cut)
    runs, n_images = list[FilePart](), 0
    for found in sorted(observed, key=lambda found: order[found.file_id]):
        if n_images >= IMAGES_PER_SAMPLE or len(runs) == _MAX_RUNS:
            break
        if found.part.has_images and model.suits(found.part):
            runs.append(found)
            n_images += min(found.n_images, _n_above(found, model.intensity_cut))
    return runs


def _n_above(found: FilePart, cut: int) -> int:
    """A lower bound, from the spectrum's 5 bins per decade above 10 p.e."""
    return sum(count for place, count in enumerate(found.part.statistics["intensity"]) if 10 ** (1 + place / 5) >= cut)


def _make(snapshot: Snapshot, record: ModelRecord, tensors: Result, runs: list[FilePart], folder: Path) -> Summary:
    from iact_assets.learning.model import load_model
    from iact_assets.pipeline.models.latent_samples import observed_sample, simulated_sample
    from iact_assets.pipeline.models.latent_study import study_latent_space

    model = load_model(snapshot.folder_of(record))
    simulated = simulated_sample(snapshot, tensors, model.halo_rings, IMAGES_PER_SAMPLE)
    observed = observed_sample(snapshot, runs, model.halo_rings, record.intensity_cut, IMAGES_PER_SAMPLE)
    keys = {"model_id": record.model_id, "camera": record.camera, "intensity_cut": record.intensity_cut}
    shown = study_latent_space(model, simulated, observed, keys, folder)
    return {"model_id": record.model_id, "shown": {"model": record.model_id, **shown}}


STEP = Step(
    "latent_space",
    "training",
    "Principal components of the champion's latent vectors: by class with its errors marked, against the image "
    "parameters, and simulated against observed images.",
    after=("champion",),
    plan=plan,
    needs="a champion",
    views=("latent_correlations", "latent_space", "latent_separability"),
)
