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


@np.errstate(divide="ignore", invalid="ignore")  # a tiny sample may have no gap
def print_results(rows: list[Row]) -> None:
    def found(sky: str, fraction: str, method: str) -> list[Row]:
        return [r for r in rows if (r["sky"], r["method"]) == (sky, method) and r["fraction"] in (fraction, "any")]

    settings = [(sky, fraction) for sky in SKIES for fraction in FRACTIONS]
    targets = []
    for place, above_pe in enumerate(SCORED_ABOVE_PE):
        print(f"\nQ above {above_pe} p.e. after one night; * marks a challenger that the gate refused\n")
        print("| Sky | Gammas | " + " | ".join(_METHODS) + " | champion after all nights |\n" + "|---" * 9 + "|")
        errors, falls = [], []
        for sky, fraction in settings:
            first = {method: found(sky, fraction, method)[0] for method in _METHODS}
            q = {method: np.array(row["q"][place]) for method, row in first.items()}
            nights = found(sky, fraction, "default recipe")
            champions = [q["threshold retuned"], *(np.array(r["q"][place]) for r in nights if r["is_promoted"])]
            cells = [f"{q[m][0]:.3f}{'' if first[m].get('is_promoted', True) else '*'}" for m in _METHODS]
            print(
                f"| {sky} | {fraction} | {' | '.join(cells)} | {champions[-1][0]:.3f} ({len(champions) - 1} promoted) |"
            )
            errors += [with_error(values)[1] / values[0] for values in q.values()]
            for number, champion in enumerate(champions):
                falls.append((max(best[0] for best in champions[: number + 1]) - champion[0]) / with_error(champion)[1])
            if sky == "mismatch":
                after = champions[int(nights[0]["is_promoted"])]
                share, error = with_error((after - q["threshold retuned"]) / (q["control"] - q["threshold retuned"]))
                name = f"Gap recovered in one night, {fraction} gammas, above {above_pe} p.e."
                targets.append((name, f"{share:.0%} +- {error:.0%}", "80% or more", share >= RECOVERED_TARGET))
        name = f"Largest fall of the champion's Q in {len(nights)} nights, above {above_pe} p.e."
        targets.append((name, f"{max(falls):.2f} standard errors", "1 or less", max(falls) <= 1))
        name = f"Largest error of Q above {above_pe} p.e."
        targets.append((name, f"{max(errors):.1%}", "3% or less", max(errors) <= PRECISION_TARGET))

    print("\n| Sky | Gammas | Right gamma labels, paper | Right gamma labels, default | Throughput | Blur / deg |")
    print("|---" * 6 + "|")
    for sky, fraction in settings:
        paper, nights = found(sky, fraction, "paper's recipe"), found(sky, fraction, "default recipe")
        cells = [f"{row['n_right_gamma_labels']} of {row['n_gamma_labels']}" for row in (paper[0], nights[0])]
        fitted = [[row[name] for row in nights] for name in ("throughput", "blur_deg")]
        cells += [f"{np.mean(values):.3f} +- {np.std(values):.3f}" for values in fitted]
        print(f"| {sky} | {fraction} | {' | '.join(cells)} |")
    print("\n| Measure | Measured | Target | |\n|---|---|---|---|")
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
        print_results([json.loads(line) for line in results.read_text().splitlines()])


if __name__ == "__main__":
    main()
