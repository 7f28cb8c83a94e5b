"""Each accuracy target of the default network beside its measured value: python -m benchmarks.network"""

import argparse
import sys
import time
from dataclasses import replace

import numpy as np
import torch

from benchmarks import network_report as report
from benchmarks.network_samples import CLEANING, real_taiga_gammas, simulated_images, split_rows, turned_at_random
from iact_assets.learning.pretraining import after_pretraining, pretrain
from iact_assets.learning.settings import DEFAULT_HALO_RINGS, TrainingSettings
from iact_assets.learning.training import train_model
from iact_assets.learning.trees.baselines import baseline_scores
from iact_assets.science.arrays import Columns, take_rows
from iact_assets.science.images import ALL_PIXELS, ImageSet
from iact_assets.simulation.stand_ins import stand_in_images, stand_in_runs

CPU_CTA_WIDTH = 1 / 8


def compete(
    images: ImageSet, options: argparse.Namespace, with_papers: bool, only_class: bool = False
) -> report.Contest:
    """All contestants' scores on the test rows. A paper's network stops at the first epoch's end past our time."""
    train, validation, test = split_rows(images)
    if options.train_images:
        train = np.random.default_rng(0).permutation(train)[: options.train_images]
        validation = np.random.default_rng(0).permutation(validation)[: options.train_images // 5]
    contest = report.Contest(take_rows(images.columns, test), len(train))

    def enter(name: str, settings: TrainingSettings, limit_s: float = np.inf) -> None:
        start, tasks = time.perf_counter(), None if settings.network == "default" else ("gammaness",)
        model = train_model(
            images,
            train,
            validation,
            settings,
            tasks=tasks,
            after_epoch=lambda _: time.perf_counter() - start > limit_s,
        )
        seconds = time.perf_counter() - start
        contest.add(name, model.predict(images, test), seconds)
        print(f"{name}, seed {settings.seed}: {seconds:.0f} s, {len(model.history)} epochs", file=sys.stderr)

    quiet = TrainingSettings(progress_bar=False)
    for seed in range(options.seeds):
        enter("default", replace(quiet, seed=seed))
    for seed in range(options.seeds if with_papers else 0):
        # The shortest, since the first training also pays for compiling kernels.
        limit_s, width = min(contest.seconds["default"]), 1 if torch.cuda.is_available() else CPU_CTA_WIDTH
        enter("taiga", replace(quiet, seed=seed, network="taiga"), limit_s)
        enter("cta", replace(quiet, seed=seed, network="cta", width_factor=width), limit_s)
    columns: Columns = images.columns
    if only_class:
        columns = columns | {name: np.full(len(images), np.nan) for name in ("true_energy", "true_fov_lon")}
    for seed in range(options.baseline_seeds):
        start = time.perf_counter()
        for name, scores in baseline_scores(columns, train, validation, test, seed, options.effort).items():
            contest.add(name, scores, time.perf_counter() - start)
    return contest


def real_gammas(options: argparse.Namespace) -> None:
    images = real_taiga_gammas()
    train, validation, test = split_rows(images)
    turned = turned_at_random(images)
    turned_test = test[turned.columns["hillas_intensity"][test] > 0]
    plain, moved = (
        report.Contest(take_rows(images.columns, test), len(train)),
        report.Contest(take_rows(turned.columns, turned_test), len(train)),
    )
    for seed in range(options.seeds):
        start, settings = (
            time.perf_counter(),
            TrainingSettings(seed=seed, source_dependent_energy=True, progress_bar=False),
        )
        runs = stand_in_runs(images.camera, take_rows(images.columns, train), with_hadrons=False)
        stand_ins = stand_in_images(images.camera, runs, CLEANING["taiga"], settings.halo_rings)
        parent = pretrain(images, train, stand_ins, ("energy", "direction"), settings)
        model = train_model(images, train, validation, after_pretraining(settings), parent=parent)
        plain.add("default", model.predict(images, test), time.perf_counter() - start)
        moved.add("default", model.predict(turned, turned_test), 0)
    both = ImageSet.concatenate([images, turned.take(turned_test)]).columns
    for seed in range(options.baseline_seeds):
        rows = np.r_[test, len(images) : len(images) + len(turned_test)]
        for name, scores in baseline_scores(both, train, validation, rows, seed, options.effort, True).items():
            plain.add(name, take_rows(scores, slice(len(test))), 0)
            moved.add(name, take_rows(scores, slice(len(test), None)), 0)
    report.print_real(plain, moved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="Default: real lst taiga.")
    parser.add_argument("--events", type=int, default=20_000, help="Simulated triggers per class and camera.")
    parser.add_argument("--train-images", type=int, help="Train on only so many; the test set stays whole.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--baseline-seeds", type=int, default=3)
    parser.add_argument("--effort", choices=("quick", "full"), default="full", help="Of the Hillas baselines.")
    parser.add_argument("--no-papers", action="store_true", help="Saves their time, and 20 kB an LST image.")
    options = parser.parse_args()
    for part in options.parts or ("real", "lst", "taiga"):
        if part == "real":
            real_gammas(options)
        elif part in ("lst", "taiga"):
            images = simulated_images(part, options.events, DEFAULT_HALO_RINGS if options.no_papers else ALL_PIXELS)
            contest = compete(images, options, not options.no_papers, only_class=part == "taiga")
            report.print_simulated(images.camera.name, contest, with_resolutions=part == "lst")
        else:
            parser.error(f"there is no part {part}")


if __name__ == "__main__":
    main()
