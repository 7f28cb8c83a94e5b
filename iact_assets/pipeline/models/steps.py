"""The steps from labelled images to champions and their predictions. Each imports its work only when it has some."""

from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from iact_assets.learning.settings import TrainingSettings
from iact_assets.pipeline.engine.context import FilePart
from iact_assets.pipeline.engine.shelf_index import CameraIndex, summed_bins
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.engine.step import (
    CLEANED_EVENTS,
    HILLAS_FEATURES,
    Plan,
    ShelfTask,
    Step,
    Task,
    Work,
    fingerprint_of,
)
from iact_assets.pipeline.models.summaries import AboutModel, PartPredictions, ShelfPredictions, Tensors
from iact_assets.store.records import ModelRecord, Result, Scope, Summary

if TYPE_CHECKING:
    from iact_assets.pipeline.models.varied_skies import VariedSkies

IMAGES_IN_LATENT_SAMPLE = 1500
_RUNS_IN_LATENT_SAMPLE = 10
_INCIDENTAL = ("device", "compile_on_gpu", "progress_bar")
_FOR_BASELINES_TOO = ("source_dependent_energy", "varied_skies")
_NEEDED_BY_NETWORK = {"taiga": {"gammaness", "energy"}, "cta": {"gammaness"}}


def _plan_tensors(snapshot: Snapshot, cut: int) -> Plan[Tensors]:
    def prepare(camera: str) -> Work[Tensors]:
        from iact_assets.pipeline.models.tensors import make_tensors

        return partial(
            make_tensors, snapshot.context, snapshot.labelled_parts(camera), cut, TENSORS.edition(snapshot, cut)
        )

    return [
        Task(Scope(camera), (keys, snapshot.settings.training.halo_rings), partial(prepare, camera))
        for camera in snapshot.cameras
        if (keys := snapshot.labelled_keys(camera, cut))
    ]


TENSORS = Step(
    "square_tensors",
    "training",
    "Labelled images above the cut, split by shower. They are memory-mapped, and laid on the square grid as they "
    "are batched; all cuts share one copy.",
    Tensors,
    reads=(CLEANED_EVENTS, HILLAS_FEATURES),
    plan=_plan_tensors,
    needs="simulated events above the cut",
    checks=(
        ("no_shower_in_two_splits", "All telescopes and reuses of a shower are on one side."),
        ("unique_training_images", "No image_uid occurs twice."),
        ("charge_conserved_on_grid", "On both grid layouts an image sums to its hillas_intensity."),
    ),
)


def recipe(settings: TrainingSettings, **other_defaults: object) -> dict[str, Any]:
    """The settings whose change calls for a new model.

    Defaults are left out, so that a release that adds a setting does not retrain everything.
    """
    usual = asdict(TrainingSettings()) | other_defaults
    return {name: value for name, value in asdict(settings).items() if value != usual[name] and name not in _INCIDENTAL}


def _skies(snapshot: Snapshot, tensors: Result[Tensors]) -> VariedSkies:
    from iact_assets.pipeline.models.varied_skies import VariedSkies

    return VariedSkies(snapshot.context, tensors, snapshot.labelled_parts(tensors.scope.camera, tensors.cut or 0))


def _plan_checkpoint(snapshot: Snapshot, cut: int) -> Plan[Summary]:
    settings = snapshot.settings.training

    def prepare(tensors: Result[Tensors]) -> Work[Summary]:
        from iact_assets.pipeline.models.checkpoint import Training

        return Training(
            snapshot.context, tensors, recipe(settings), CHECKPOINT.edition(snapshot, cut), _skies(snapshot, tensors)
        )

    def task(scope: Scope, tensors: Result[Tensors]) -> Task[Summary]:
        """Store format 1 had another default. A network that was trained then with the present choice still serves."""
        name, last = "source_dependent_energy", snapshot.results(CHECKPOINT, cut).get(scope)
        former = Task(scope, (tensors.fingerprint, recipe(settings, **{name: True})), partial(prepare, tensors))
        is_alike = last and last.is_whole and last.summary.models[0].settings.get(name) == getattr(settings, name)
        if last and is_alike and last.fingerprint == fingerprint_of(former, CHECKPOINT.edition(snapshot, cut)):
            return former
        return replace(former, inputs=(tensors.fingerprint, recipe(settings)))

    return [
        task(scope, tensors)
        for scope, tensors in snapshot.results(TENSORS, cut).items()
        if (available := set(tensors.summary.network_tasks)) & _NEEDED_BY_NETWORK.get(settings.network, available)
    ]


CHECKPOINT = Step(
    "cnn_checkpoint",
    "training",
    "A network trained on the labelled images above the cut: safetensors plus JSON, with all that prediction needs.",
    Summary,
    reads=(TENSORS,),
    plan=_plan_checkpoint,
    needs="more labelled images; square_tensors says how many",
    keeps_history=True,
    trains=True,
)


def _plan_baseline(snapshot: Snapshot, cut: int) -> Plan[Summary]:
    settings = snapshot.settings.training
    shared = {name: value for name, value in recipe(settings).items() if name in _FOR_BASELINES_TOO}
    choices = settings.seed, *shared.items()

    def prepare(tensors: Result[Tensors]) -> Work[Summary]:
        from iact_assets.pipeline.models.baseline import make_baselines

        return partial(
            make_baselines,
            snapshot.context,
            tensors,
            choices,
            BASELINE.edition(snapshot, cut),
            _skies(snapshot, tensors),
        )

    return [
        Task(scope, (tensors.summary.provenance.data_fingerprint, *choices), partial(prepare, tensors))
        for scope, tensors in snapshot.results(TENSORS, cut).items()
        if tensors.summary.baseline_tasks
    ]


BASELINE = Step(
    "hillas_baseline",
    "training",
    "A random forest and boosted trees on the image parameters, with the network's splits, and their evaluation.",
    Summary,
    reads=(TENSORS,),
    plan=_plan_baseline,
    needs="more labelled images; square_tensors says how many",
    views=("evaluation",),
    keeps_history=True,
)


def plan_evaluation(trained_by: Step[Any], snapshot: Snapshot, cut: int) -> Plan[AboutModel]:
    """Each model is evaluated once, on the labelled set of its time."""

    def prepare(model_id: str, tensors: Result[Tensors]) -> Work[AboutModel]:
        from iact_assets.pipeline.models.evaluation import evaluate_model

        baseline = snapshot.results(BASELINE, cut).get(tensors.scope)
        return partial(evaluate_model, snapshot.context, snapshot.registry.model(model_id), tensors, baseline)

    return [
        Task(scope, model.model_id, partial(prepare, model.model_id, tensors))
        for scope, trained in snapshot.results(trained_by, cut).items()
        if (tensors := snapshot.results(TENSORS, cut).get(scope))
        for model in trained.summary.models
    ]


EVALUATION = Step(
    "evaluation",
    "training",
    "ROC, Q, energy and angular error of the newest network on test events, beside the Hillas baselines.",
    AboutModel,
    reads=(TENSORS, CHECKPOINT, BASELINE),
    plan=partial(plan_evaluation, CHECKPOINT),
    needs="a trained network",
    views=("evaluation",),
    keeps_history=True,
)


def untainted(snapshot: Snapshot, model: ModelRecord) -> ModelRecord:
    """The model itself, or else its nearest ancestor that learnt from no withdrawn run."""
    withdrawn = {file_id for index in snapshot.indexes for file_id in index.withdrawn}
    lineage = snapshot.registry.lineage(model)
    tainted = [place for place, found in enumerate(lineage) if not withdrawn.isdisjoint(found.refined_on)]
    return lineage[tainted[-1] + 1 if tainted else 0]


def _plan_champion(snapshot: Snapshot, cut: int) -> Plan[Summary]:
    registry, tasks = snapshot.registry, list[Any]()

    def prepare(challenger: ModelRecord, tensors: Result[Tensors]) -> Work[Summary]:
        from iact_assets.pipeline.models.gate import Contest, Standing

        standing = Standing.of(snapshot, challenger)
        clean = standing.champion and untainted(snapshot, standing.champion)
        ancestor = standing.champion and registry.supervised_ancestor(standing.champion)
        shelves = (snapshot.shelf(n) for n, share in snapshot.shares(challenger.camera).items() if share.simulated)
        present = {name for shelf in shelves for found in shelf.parts for name in (found.key, found.part.content)}
        return Contest(snapshot.context, standing, challenger, clean, ancestor, present, tensors)

    for scope, evaluated in snapshot.results(EVALUATION, cut).items():
        if tensors := snapshot.results(TENSORS, cut).get(scope):
            challenger, held = registry.model(evaluated.summary.model_id), registry.champion(scope.camera, cut)
            tainted_id = held.model_id if held and untainted(snapshot, held) != held else None
            inputs = (challenger.model_id, registry.title(scope.camera, cut).is_pinned, tainted_id)
            tasks.append(Task(scope, inputs, partial(prepare, challenger, tensors)))
    return tasks


CHAMPION = Step(
    "champion",
    "training",
    "The model that makes the predictions. A new network takes over unless it is worse on validation events.",
    Summary,
    reads=(TENSORS, EVALUATION),
    plan=_plan_champion,
    needs="an evaluated network",
    views=("promotions",),
    is_decision=True,
    is_reused=False,
)


def scope_of(found: FilePart) -> Scope:
    """Of the part's piece of its shelf's predictions."""
    return Scope(found.part.camera, name=f"{found.file_id}/{found.part.number}")


def has_images_to_score(share: CameraIndex, cut: int) -> bool:
    return share.brightest_with_pixels_pe >= cut


def _plan_predictions(snapshot: Snapshot, cut: int) -> Plan[ShelfPredictions, PartPredictions]:
    assumes_source = snapshot.settings.training.source_dependent_energy

    def prepare(champion: ModelRecord, found: FilePart) -> Work[PartPredictions]:
        from iact_assets.pipeline.models.predictions import predict_part

        return partial(predict_part, snapshot.context, champion, found)

    def pieces(champion: ModelRecord, shelf: int) -> list[Task[PartPredictions]]:
        return [
            Task(
                scope_of(found),
                (champion.model_id, found.inputs, assumes_source),
                partial(prepare, champion, found),
                found.key,
            )
            for found in snapshot.shelf(shelf).parts_of(champion.camera)
            if found.part.has_images and found.brightest_pe >= cut and champion.suits(found.part.cleaning)
        ]

    def gather(model_id: str, content: str, results: list[Result[PartPredictions]]) -> Work[ShelfPredictions]:
        return partial(_sum_predictions, model_id, content, [result.summary for result in results])

    return [
        ShelfTask(
            Scope(champion.camera, shelf),
            (champion.model_id, share.content, assumes_source),
            partial(pieces, champion, shelf),
            partial(gather, champion.model_id, share.content),
        )
        for champion in snapshot.registry.champions(cut)
        for shelf, share in snapshot.shares(champion.camera).items()
        if has_images_to_score(share, cut) and any(map(champion.suits, share.cleanings))
    ]


def _sum_predictions(model_id: str, content: str, parts: list[PartPredictions], folder: object) -> ShelfPredictions:
    histograms = {
        kind: summed_bins(part.gammaness for part in parts if part.is_observed == (kind == "observed"))
        for kind in ("observed", "simulated")
    }
    return ShelfPredictions(
        model_id=model_id, content=content, n_images=sum(part.n_images for part in parts), gammaness=histograms
    )


def _predictions_overview(results: list[Result[ShelfPredictions]]) -> dict[str, object]:
    from iact_assets.pipeline.models.predictions import overview

    return overview(results)


PREDICTIONS = Step(
    "predictions",
    "analysis",
    "The champion's gammaness, energy and direction for every image above the cut, simulated or observed.",
    ShelfPredictions,
    reads=(CLEANED_EVENTS, HILLAS_FEATURES, CHAMPION),
    plan=_plan_predictions,
    needs="a champion, and images above the cut",
    piece=PartPredictions,
    views=("predictions",),
    overview=_predictions_overview,
)


def is_scored(snapshot: Snapshot, model: ModelRecord, shelf: int) -> bool:
    """Whether the shelf's predictions are that model's, and complete."""
    share, cut = snapshot.shares(model.camera)[shelf], model.intensity_cut
    if not (has_images_to_score(share, cut) and any(map(model.suits, share.cleanings))):
        return True
    result = snapshot.result(PREDICTIONS, cut, model.camera, shelf)
    return (
        result is not None
        and result.is_whole
        and (result.summary.model_id, result.summary.content) == (model.model_id, share.content)
    )


def plan_latent_space(snapshot: Snapshot, cut: int, asked: str = "") -> Plan[AboutModel]:
    """A champion's scope is its camera. Any other model's is its id, and it stays once it has been asked for."""
    registry, tasks = snapshot.registry, list[Any]()
    models = {Scope(champion.camera): champion for champion in registry.champions(cut)}
    for scope in (*snapshot.results(LATENT_SPACE, cut), Scope(name=asked)):
        if scope.name in registry.models and registry.models[scope.name] not in models.values():
            models[scope] = registry.models[scope.name]

    def prepare(model: ModelRecord, tensors: Result[Tensors], runs: list[FilePart]) -> Work[AboutModel]:
        from iact_assets.pipeline.models.latent_samples import study_model

        labelled = snapshot.labelled_parts(model.camera)
        return partial(study_model, snapshot.context, model, tensors, labelled, runs, IMAGES_IN_LATENT_SAMPLE)

    for scope, model in models.items():
        tensors = snapshot.result(TENSORS, cut, model.camera)
        if tensors and tensors.summary.provenance.cleaning in (None, model.cleaning):
            runs = _first_runs(snapshot, model)
            inputs = (model.model_id, tensors.fingerprint, [found.key for found in runs])
            tasks.append(Task(scope, inputs, partial(prepare, model, tensors, runs)))
    return tasks


def _first_runs(snapshot: Snapshot, model: ModelRecord) -> list[FilePart]:
    """The earliest registered, so that later runs change nothing once these fill the sample."""
    cut, runs, n_images = model.intensity_cut, list[FilePart](), 0
    for number in [n for n, share in snapshot.shares(model.camera).items() if share.brightest_observed_pe >= cut][:1]:
        shelf = snapshot.shelf(number)
        order = {file_id: place for place, file_id in enumerate(shelf.records)}
        for found in sorted(shelf.observed_parts(model.camera, cut), key=lambda found: order[found.file_id]):
            is_full = n_images >= IMAGES_IN_LATENT_SAMPLE or len(runs) == _RUNS_IN_LATENT_SAMPLE
            if not is_full and found.part.has_images and model.suits(found.part.cleaning):
                runs.append(found)
                n_images += min(found.n_images, _n_above(found, cut))
    return runs


def _n_above(found: FilePart, cut: int) -> int:
    """A lower bound, from the spectrum's 5 bins per decade above 10 p.e."""
    return sum(count for place, count in enumerate(found.part.statistics["intensity"]) if 10 ** (1 + place / 5) >= cut)


LATENT_SPACE = Step(
    "latent_space",
    "training",
    "Principal components of the champion's latent vectors: by class with its errors marked, against the image "
    "parameters, and simulated against observed images.",
    AboutModel,
    reads=(CLEANED_EVENTS, TENSORS, CHAMPION),
    plan=plan_latent_space,
    needs="a champion",
    views=("latent_correlations", "latent_space", "latent_separability"),
)

STEPS: tuple[Step[Any, Any], ...] = (TENSORS, CHECKPOINT, BASELINE, EVALUATION, CHAMPION, PREDICTIONS, LATENT_SPACE)
