"""The experiments of Postnikov et al., arXiv:1907.10480."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from iact_assets.learning.papers.bench import NO_LIMIT, Bench, TooFewImagesError
from iact_assets.learning.papers.findings import Findings, HeldOut, Place
from iact_assets.learning.papers.hillas_cuts import passes_hillas_cuts
from iact_assets.learning.papers.measures import ENERGY_ERRORS, ENERGY_FIT, RANKING, SELECTION, accuracy, q_factor
from iact_assets.learning.papers.settings import TaigaSettings
from iact_assets.learning.settings import TrainingSettings
from iact_assets.science.arrays import BoolArray, FloatArray, IntArray
from iact_assets.science.columns import TEST, TRAIN, VALIDATION
from iact_assets.science.evaluation import MIN_IMAGES_PER_BIN
from iact_assets.science.labels import MIN_TRAIN_IMAGES, missing_labels
from iact_assets.science.metrics import best_threshold

REFERENCE = "cleaned, rotations"
OTHER_SEED = "cleaned, rotations, another seed"
_VARIANTS = {
    REFERENCE: (True, True),
    "cleaned, no rotations": (True, False),
    "uncleaned, rotations": (False, True),
    "uncleaned, no rotations": (False, False),
}
_PATIENCE, _TURNS = 30, 6
_SAMPLE_DIVISORS = (4, 16)
_THRESHOLDS = np.round(np.r_[np.arange(0.05, 0.96, 0.05), 0.97, 0.98, 0.99], 2)
_DISTANCE_EDGES_DEG = np.arange(0, 6, 0.5)
_FAR_DEG = 1.0
_ERROR_EDGES = np.round(np.arange(-1, 2.01, 0.1), 1)


def reproduce_taiga(bench: Bench, settings: TaigaSettings) -> Findings:
    """Leaves out, with a note, what the images do not allow."""
    train, validation = (np.concatenate(bench.rows(split)) for split in (TRAIN, VALIDATION))
    lacks = missing_labels(bench.images.columns, train, validation)
    if {"gammaness", "energy"} <= lacks.keys():
        raise TooFewImagesError(f"{lacks['gammaness']}; {lacks['energy']}")
    for task, experiment in (("gammaness", _separation), ("energy", _energy)):
        if task in lacks:
            bench.findings.notes.append(f"Left out: {lacks[task]}.")
        else:
            experiment(bench, settings)
    return bench.findings


def _recipe(bench: Bench, epochs: int, cleaned: bool = True, rotations: bool = True) -> TrainingSettings:
    """The paper's epoch holds all six turns of each image, and ours one of them at random."""
    patience = _PATIENCE * (_TURNS if rotations and not epochs else 1)
    return replace(
        bench.training,
        network="taiga",
        max_epochs=epochs or NO_LIMIT,
        patience=patience,
        cleaned=cleaned,
        rotations=rotations,
    )


def _separation(bench: Bench, settings: TaigaSettings) -> None:
    train, test = bench.mixture(TRAIN), bench.mixture(TEST)
    findings, tested = bench.findings, bench.classes(TEST, test)
    recipes = {name: _recipe(bench, settings.epochs, *choices) for name, choices in _VARIANTS.items()}
    recipes[OTHER_SEED] = replace(recipes[REFERENCE], seed=bench.training.seed + 1)
    sparse = bench.images.images
    if sparse.in_mask[sparse.offsets[train + 1] - 1].mean() > 0.02:
        findings.notes.append("Left out: the uncleaned networks, since some files hold only cleaned images.")
        recipes = {name: recipe for name, recipe in recipes.items() if recipe.cleaned}
    answers = {name: _classifier(bench, "separation", name, train, recipe) for name, recipe in recipes.items()}
    for name in filter(_VARIANTS.__contains__, recipes):
        for threshold in np.asarray(_THRESHOLDS):
            place = Place("gammaness", threshold, 1)
            findings.measure("separation", name, SELECTION, tested, answers[name][0] >= threshold, place=place)

    gammaness, is_kept = answers.pop(REFERENCE)
    for name, with_orientation in (("Hillas cuts, shape", False), ("Hillas cuts, shape and orientation", True)):
        passes = passes_hillas_cuts(bench.images.columns, train, with_orientation, settings.seed)[test]
        findings.measure("separation", name, SELECTION, tested, passes)
        findings.measure("differences", f"{name} - reference", {"q_factor": q_factor}, tested, passes, is_kept)

    for divisor in _SAMPLE_DIVISORS:
        if len(fewer := bench.mixture(TRAIN, most=len(train) // divisor)) >= 2 * MIN_TRAIN_IMAGES:
            # As many steps as the full sample gets, so that only the number of images differs.
            name, recipe = f"1/{divisor} of the images", _recipe(bench, settings.epochs * divisor)
            answers[name] = _classifier(bench, "sample size", name, fewer, recipe)
    for name, (other, other_kept) in answers.items():
        findings.measure("differences", f"{name} - reference", RANKING, tested, other, gammaness)
        findings.measure("differences", f"{name} - reference", {"q_factor": q_factor}, tested, other_kept, is_kept)


def _classifier(
    bench: Bench, experiment: str, name: str, train: IntArray, recipe: TrainingSettings
) -> tuple[FloatArray, BoolArray]:
    """Its gammaness on the test images, and which of them pass the threshold that is best on the validation images."""
    validation, test, findings = bench.mixture(VALIDATION), bench.mixture(TEST), bench.findings
    model = bench.train(experiment, name, "gammaness", train, validation, recipe)
    tuning, gammaness = (model.predict(bench.images, rows)["gammaness"] for rows in (validation, test))
    tuned, tested = bench.classes(VALIDATION, validation), bench.classes(TEST, test)
    threshold = best_threshold(tuned.truth, tuning)
    findings.state(experiment, name, {"threshold": threshold})
    findings.measure(experiment, name, {"accuracy": accuracy}, tuned, tuning >= 0.5)
    findings.measure(experiment, name, {"accuracy": accuracy}, tested, gammaness >= 0.5)
    findings.measure(experiment, name, RANKING, tested, gammaness)
    findings.measure(experiment, name, SELECTION, tested, gammaness >= threshold)
    return gammaness, gammaness >= threshold


def _energy(bench: Bench, settings: TaigaSettings) -> None:
    columns, findings = bench.images.columns, bench.findings
    gammas = (bench.rows(split)[0] for split in (TRAIN, VALIDATION, TEST))
    train, validation, test = (rows[columns["true_energy"][rows] > 0] for rows in gammas)
    true_tev, size_pe = columns["true_energy"], columns["hillas_intensity"]
    estimates = {"proportional to size": np.median(true_tev[train] / size_pe[train]) * size_pe[test]}
    recipe = _recipe(bench, settings.epochs)
    for name, how in (("direct", replace(recipe, energy_target="direct")), ("ratio to size", recipe)):
        model = bench.train("energy", name, "energy", train, validation, how)
        estimates[name] = model.predict(bench.images, test)["reco_energy"]

    tested, distance_deg = HeldOut("test", true_tev[test], columns["shower_uid"][test]), columns["hillas_r"][test]

    def measure_by_distance(name: str, answers: FloatArray, minus: FloatArray | None = None) -> None:
        for low, high in dict.fromkeys([*pairwise(_DISTANCE_EDGES_DEG), (0, _FAR_DEG), (_FAR_DEG, np.inf)]):
            inside = (distance_deg >= low) & (distance_deg < high)
            if inside.sum() >= MIN_IMAGES_PER_BIN:
                pair = answers[inside], None if minus is None else minus[inside]
                findings.measure(
                    "energy", name, ENERGY_ERRORS, tested.part(inside), *pair, Place("hillas_r", low, high)
                )

    for name, reco_tev in estimates.items():
        findings.measure("energy", name, {**ENERGY_ERRORS, **ENERGY_FIT}, tested, reco_tev)
        measure_by_distance(name, reco_tev)
        findings.points[name] = np.column_stack([tested.truth, reco_tev])
        counts = np.histogram(reco_tev / tested.truth - 1, _ERROR_EDGES)[0]
        for count, (low, high) in zip(counts, pairwise(_ERROR_EDGES), strict=True):
            findings.state("energy", name, {"n_images": int(count)}, Place("relative_error", low, high), split="test")
    for other in ("direct", "proportional to size"):
        name, pair = f"ratio to size - {other}", (estimates["ratio to size"], estimates[other])
        findings.measure("energy", name, ENERGY_ERRORS, tested, *pair)
        measure_by_distance(name, *pair)
