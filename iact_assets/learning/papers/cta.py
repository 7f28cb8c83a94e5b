"""The experiments of Riquelme et al., ICPRAM 2023, doi:10.5220/0011611500003411."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from iact_assets.learning import latent
from iact_assets.learning.model import Model
from iact_assets.learning.papers import measures
from iact_assets.learning.papers.bench import NO_LIMIT, Bench, TooFewImagesError, uncalibrated
from iact_assets.learning.papers.findings import Findings, Place
from iact_assets.learning.papers.settings import (
    CTA_BRIGHT_IMAGES,
    CTA_BRIGHT_PE,
    CTA_FEW_IMAGES,
    CTA_LOWEST_PE,
    CTA_PROTONS_PER_GAMMA,
    CtaSettings,
)
from iact_assets.learning.refinement.self_training import confident_labels, fine_tune, with_labels
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.science.columns import TEST, TRAIN, VALIDATION
from iact_assets.science.images import ImageSet
from iact_assets.science.labels import MIN_TRAIN_IMAGES, missing_labels

ALPHAS = (0.5, 0.8, 0.9, 0.95)
_CYCLE_EPOCHS = 4
_LATENT_IMAGES = 3000
_LATENT_PARAMETERS = ("hillas_intensity", "hillas_length", "hillas_width", "hillas_r", "hillas_skewness")
_AT_ARGMAX = {
    **measures.CLASSIFICATION,
    "background_efficiency": measures.background_efficiency,
    "q_factor": measures.q_factor,
}


def reproduce_cta(bench: Bench, settings: CtaSettings, alphas: Sequence[float] = ALPHAS) -> Findings:
    """The three training sets are nested, so the first experiment's control is the second's supervised network."""
    every = bench.mixture(TRAIN, CTA_LOWEST_PE)
    bright = bench.mixture(TRAIN, CTA_BRIGHT_PE, most=round(settings.size * CTA_BRIGHT_IMAGES))
    n_few = max(len(bright) * CTA_FEW_IMAGES // CTA_BRIGHT_IMAGES, 2 * MIN_TRAIN_IMAGES)
    few = bench.mixture(TRAIN, CTA_BRIGHT_PE, most=n_few)
    if lack := missing_labels(bench.images.columns, few, _held_out(bench, VALIDATION, CTA_BRIGHT_PE)).get("gammaness"):
        raise TooFewImagesError(f"above {CTA_BRIGHT_PE} p.e., {lack}")

    def supervised(experiment: str, name: str, rows: IntArray, lowest_pe: int) -> Model:
        recipe = replace(bench.training, network="cta", width_factor=settings.width_factor)
        recipe = replace(recipe, max_epochs=_epoch_limit(settings.epochs, len(every) / len(rows)))
        return bench.train(experiment, name, "gammaness", rows, _held_out(bench, VALIDATION, lowest_pe), recipe)

    on_few = supervised("validation", "supervised", few, CTA_BRIGHT_PE)
    on_bright = supervised("validation", "control", bright, CTA_BRIGHT_PE)
    _experiment(bench, "validation", on_few, on_bright, bright, CTA_BRIGHT_PE, alphas)
    bench.findings.state_training("application", "supervised", on_bright.history, len(bright))
    on_every = supervised("application", "control", every, CTA_LOWEST_PE)
    _latent_space(bench, _experiment(bench, "application", on_bright, on_every, every, CTA_LOWEST_PE, alphas))
    return bench.findings


def _epoch_limit(epochs: int, times_fewer: float) -> int:
    """Smaller samples need more epochs, and end on a whole cycle of the learning rate."""
    limit = round(epochs * math.sqrt(times_fewer)) or NO_LIMIT
    return limit if limit <= max(epochs, _CYCLE_EPOCHS) else round(limit / _CYCLE_EPOCHS) * _CYCLE_EPOCHS


def _held_out(bench: Bench, split: int, lowest_pe: int) -> IntArray:
    return bench.mixture(split, lowest_pe, CTA_PROTONS_PER_GAMMA)


def _experiment(
    bench: Bench,
    name: str,
    teacher: Model,
    control: Model,
    unlabelled: IntArray,
    lowest_pe: int,
    alphas: Sequence[float],
) -> Model:
    """Returns the self-trained network, or the teacher if it is sure of too few images."""
    validation, test = (_held_out(bench, split, lowest_pe) for split in (VALIDATION, TEST))
    models, findings = {"supervised": teacher}, bench.findings
    if student := _best_student(bench, name, teacher, unlabelled, validation, alphas):
        models["self-trained"] = student
    else:
        findings.notes.append(f"Left out: self-training in the {name} experiment, with too few labels of one class.")
    models["control"] = control
    bench.say(f"{name}: one epoch on the true labels")
    models["one epoch on true labels"] = _after_one_epoch(teacher, bench.images, unlabelled, validation)

    tested = bench.classes(TEST, test)
    answers = {label: _gammaness(bench, model, test) for label, model in models.items()}
    for label, gammaness in answers.items():
        findings.measure(name, label, _AT_ARGMAX, tested, gammaness > 0.5)
        findings.measure(name, label, measures.RANKING, tested, gammaness)
    for one, other in (("self-trained", "supervised"), ("control", "self-trained"), ("control", "supervised")):
        if {one, other} <= answers.keys():
            findings.measure(name, f"{one} - {other}", _AT_ARGMAX, tested, answers[one] > 0.5, answers[other] > 0.5)
            findings.measure(name, f"{one} - {other}", measures.RANKING, tested, answers[one], answers[other])
    return student or teacher


def _best_student(
    bench: Bench, name: str, teacher: Model, unlabelled: IntArray, validation: IntArray, alphas: Sequence[float]
) -> Model | None:
    """The grid search for alpha, by F1 on the validation images."""
    findings, tuned, truth = bench.findings, bench.classes(VALIDATION, validation), bench.classes(TRAIN, unlabelled)
    gammaness, students = _gammaness(bench, teacher, unlabelled), []
    for alpha in alphas:
        # The truth judges the labels here; the students never see it.
        labels, where = confident_labels(gammaness, np.arange(len(unlabelled)), alpha), Place("alpha", alpha)
        findings.state(name, "self-trained", {"labelled_share": len(labels.rows) / len(unlabelled)}, where)
        if min(labels.is_gamma.sum(), (~labels.is_gamma).sum()) < MIN_TRAIN_IMAGES:
            continue
        right = measures.accuracy(truth.truth[labels.rows], labels.is_gamma)
        purity = measures.purity_at_1_in_1000(truth.truth, gammaness > alpha)
        findings.state(name, "self-trained", {"label_accuracy": right, "purity_at_1_in_1000": purity}, where)
        bench.say(f"{name}: self-training with alpha {alpha} on {len(labels.rows):,} images")
        labels = labels._replace(rows=unlabelled[labels.rows])
        student = _after_one_epoch(teacher, with_labels(bench.images, labels), labels.rows, validation)
        is_kept = _gammaness(bench, student, validation) > 0.5
        findings.measure(name, "self-trained", {"f1": measures.f1}, tuned, is_kept, place=where)
        students.append((measures.f1(tuned.truth, is_kept), alpha, len(labels.rows), student))
    if not students:
        return None
    _, alpha, n_labelled, student = max(students, key=lambda entry: entry[:2])
    findings.state(name, "self-trained", {"alpha": alpha, "n_train": n_labelled})
    return student


def _after_one_epoch(teacher: Model, images: ImageSet, rows: IntArray, validation: IntArray) -> Model:
    return uncalibrated(fine_tune(teacher, images, rows, validation, RefinementSettings(epochs=1)))


def _gammaness(bench: Bench, model: Model, rows: IntArray) -> FloatArray:
    return model.predict(bench.images, rows)["gammaness"]


def _latent_space(bench: Bench, model: Model) -> None:
    rows = bench.mixture(TEST, CTA_LOWEST_PE, most=_LATENT_IMAGES)
    vectors, findings = model.latent(bench.images, rows), bench.findings
    if (components := latent.principal_components(vectors)) is None:
        findings.notes.append("Left out: the latent space, since the network gives all images the same vector.")
        return
    parameters = {name: bench.images.columns[name][rows] for name in _LATENT_PARAMETERS}
    for number, share in enumerate(components.variance_share, 1):
        findings.state("latent space", f"component {number}", {"explained_variance": share}, split="test")
    for found in latent.correlations(components, vectors, parameters):
        sample = {"split": "test", "n_events": found.n_events}
        values = {f"correlation_{found.parameter}": found.spearman}
        findings.state("latent space", f"component {found.component}", values, **sample)  # type: ignore[arg-type]
    is_gamma = bench.classes(TEST, rows).truth
    is_wrong = (_gammaness(bench, model, rows) > 0.5) != is_gamma
    findings.points["latent"] = np.column_stack([components.project(vectors)[:, :2], is_gamma, is_wrong])
