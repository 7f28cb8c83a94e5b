"""Every speed benchmark in turn, as one table: python -m benchmarks [--full] [NAME...]"""

import argparse
from importlib import import_module

from benchmarks.harness import print_comparisons

NAMES = ("kernels", "ingest", "queries", "batches", "training")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: {' '.join(NAMES)}. Also: large_training.")
    parser.add_argument("--full", action="store_true", help="Larger inputs and longer trainings.")
    options = parser.parse_args()
    for name in options.names or NAMES:
        print(f"\n{name}\n", flush=True)
        print_comparisons(import_module(f"benchmarks.{name}").run(quick=not options.full))


if __name__ == "__main__":
    main()
