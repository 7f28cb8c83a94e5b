"""Refinement against the simulator's hidden truth: python -m benchmarks.refinement [--size full]

Runs on a bare GPU node. Q is measured on observed runs that no model has seen, at 70% efficiency for the source.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.refinement_methods import SCORED_ABOVE_PE, Row, Trial, train_supervised
from benchmarks.refinement_samples import FRACTIONS, N_PIECES, SKIES, Samples

SIZES = {
    "tiny": (1_200, 1_600, 700, 1),
    "small": (12_000, 40_000, 5_000, 3),
    "full": (64_000, 240_000, 8_000, 10),
}
"""Labelled events of each particle, test events, hadrons in a night, and nights."""
RECOVERED_TARGET, PRECISION_TARGET = 0.8, 0.03
_METHODS = ("no refinement", "threshold retuned", "noise matching", "paper's recipe", "default recipe", "control")
_SETTINGS = list(product(SKIES, FRACTIONS))


def measure(samples: Samples, results: Path, n_processes: int) -> None:
    """Each result is added to the file as soon as it is known."""
    n_threads = max(1, len(os.sched_getaffinity(0)) // (len(SKIES) * len(FRACTIONS) - 1))
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS=str(n_threads))
    results.write_text("")
    with ProcessPoolExecutor(n_processes, multiprocessing.get_context("spawn")) as pool:
        first, rest = samples.jobs()[: 2 * N_PIECES], samples.jobs()[2 * N_PIECES :]
        list(pool.map(samples.make, *zip(*first, strict=True)))
        training = pool.submit(train_supervised, samples)
        list(pool.map(samples.make, *zip(*rest, strict=True)))
        _say("simulated")
        training.result()
        _say("trained the supervised model")
        by_fraction = [Trial(samples, sky, fraction) for sky in reversed(SKIES) for fraction in FRACTIONS]
        work = [getattr(Trial(samples, sky), name) for sky in SKIES for name in ("unrefined", "control", "noise_only")]
        work += [trial.nights for trial in by_fraction]
        list(pool.map(partial(_record, results), [*work, *(trial.paper for trial in by_fraction)]))


def _record(results: Path, method: Callable[[], Iterable[Row]]) -> None:
    for row in method():
        with results.open("a") as stream:
            stream.write(json.dumps(row) + "\n")
        _say(f"{row['sky']}, {row['fraction']} gammas, {row['method']} {row.get('reason', '')[:60]}")


def _say(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def with_error(values: np.ndarray) -> tuple[float, float]:
    """The first value, and the jackknife error from the others."""
    return float(values[0]), float(values[1:].std() * np.sqrt(len(values) - 2))


def _found(rows: list[Row], sky: str, fraction: str, method: str) -> list[Row]:
    return [r for r in rows if (r["sky"], r["method"]) == (sky, method) and r["fraction"] in (fraction, "any")]


def _qualities(rows: list[Row], sky: str, fraction: str, place: int) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
    """Q of each method after one night, and of the champion at the start and after each night."""
    q = {method: np.array(_found(rows, sky, fraction, method)[0]["q"][place]) for method in _METHODS}
    champions = [q["threshold retuned"]]
    for night in _found(rows, sky, fraction, "default recipe"):
        champions.append(np.array(night["q"][place]) if night["is_promoted"] else champions[-1])
    return q, champions


def print_qualities(rows: list[Row], place: int) -> None:
    print(f"\nQ above {SCORED_ABOVE_PE[place]} p.e. after one night; * marks a challenger that the gate refused\n")
    print("| Sky | Gammas | " + " | ".join(_METHODS) + " | champion after all nights | error |\n" + "|---" * 10 + "|")
    for sky, fraction in _SETTINGS:
        q, champions = _qualities(rows, sky, fraction, place)
        stars = ["*" * (not _found(rows, sky, fraction, method)[0].get("is_promoted", True)) for method in _METHODS]
        cells = [f"{values[0]:.3f}{star}" for values, star in zip(q.values(), stars, strict=True)]
        n_promoted = sum(night["is_promoted"] for night in _found(rows, sky, fraction, "default recipe"))
        last, error = with_error(champions[-1])
        print(f"| {sky} | {fraction} | {' | '.join(cells)} | {last:.3f} ({n_promoted} promoted) | {error:.3f} |")


def print_labels_and_fits(rows: list[Row]) -> None:
    print("\n| Sky | Gammas | Right gamma labels, paper | Right gamma labels, default | Throughput | Blur / deg |")
    print("|---" * 6 + "|")
    for sky, fraction in _SETTINGS:
        paper, nights = (_found(rows, sky, fraction, method) for method in ("paper's recipe", "default recipe"))
        cells = [f"{row['n_right_gamma_labels']} of {row['n_gamma_labels']}" for row in (paper[0], nights[0])]
        fitted = [[row[name] for row in nights] for name in ("throughput", "blur_deg")]
        cells += [f"{np.mean(values):.3f} +- {np.std(values):.3f}" for values in fitted]
        print(f"| {sky} | {fraction} | {' | '.join(cells)} |")


@np.errstate(divide="ignore", invalid="ignore")  # a tiny sample may have no gap
def print_targets(rows: list[Row]) -> None:
    """For the lowest cut; few hadrons pass above the higher one."""
    targets, errors, falls = [], [], []
    for sky, fraction in _SETTINGS:
        q, champions = _qualities(rows, sky, fraction, 0)
        errors += [with_error(values)[1] / values[0] for values in q.values()]
        best = np.maximum.accumulate([champion[0] for champion in champions])
        falls += [
            (peak - champion[0]) / with_error(champion)[1] for peak, champion in zip(best, champions, strict=True)
        ]
        for start, n_nights in product(_METHODS[:2], sorted({1, len(champions) - 1})) if sky == "mismatch" else ():
            share, error = with_error((champions[n_nights] - q[start]) / (q["control"] - q[start]))
            name = f"Gap from {start} recovered by night {n_nights}, {fraction} gammas"
            targets.append((name, f"{share:.0%} +- {error:.0%}", "80% or more", share >= RECOVERED_TARGET))
    name = "Largest fall of the champion's Q from its best"
    targets.append((name, f"{max(falls):.2f} standard errors", "1 or less", max(falls) <= 1))
    targets.append(("Largest error of Q", f"{max(errors):.1%}", "3% or less", max(errors) <= PRECISION_TARGET))
    print(f"\n| Above {SCORED_ABOVE_PE[0]} p.e. | Measured | Target | |\n|---|---|---|---|")
    for name, value, target, is_met in targets:
        print(f"| {name} | {value} | {target} | {'met' if is_met else 'missed'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small", help="only full knows Q to 3%%")
    parser.add_argument("--camera", choices=("lst", "taiga"), default="lst")
    parser.add_argument("--processes", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    parser.add_argument("--save", type=Path, help="a file for every result, as lines of JSON")
    parser.add_argument("--folder", type=Path, help="keep the samples of this camera and size here, and reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results, folder = arguments.save or Path(scratch) / "results", arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        measure(Samples(folder, arguments.camera, *SIZES[arguments.size]), results, arguments.processes)
        print(f"Simulated {arguments.camera.upper()}, size {arguments.size}.")
        rows = [json.loads(line) for line in results.read_text().splitlines()]
    for place in range(len(SCORED_ABOVE_PE)):
        print_qualities(rows, place)
    print_labels_and_fits(rows)
    print_targets(rows)


if __name__ == "__main__":
    main()
