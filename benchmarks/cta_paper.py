"""The experiments of `iact reproduce cta` on a bare GPU node: python -m benchmarks.cta_paper

It simulates on all cores and keeps the images in memory, which takes 40 GB at the paper's size.
"""

import argparse
import json
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.cta_paper_samples import simulated_on_all_cores
from iact_assets.learning.papers.bench import BATCH_SIZE, Bench
from iact_assets.learning.papers.cta import ALPHAS, reproduce_cta
from iact_assets.learning.papers.findings import Findings
from iact_assets.learning.papers.published import published_value
from iact_assets.learning.papers.settings import CtaSettings
from iact_assets.learning.settings import TrainingSettings
from iact_assets.reports.paper_tables import markdown, paper_tables


class ThreadedFindings(Findings):
    """Redrawing a large test set takes minutes, for which the card need not wait."""

    def __init__(self, threads: ThreadPoolExecutor) -> None:
        super().__init__()
        self.threads = threads
        self.measured: list[tuple[Findings, Future]] = []

    def measure(self, *arguments: Any, **options: Any) -> None:
        own = Findings()
        self.measured.append((own, self.threads.submit(own.measure, *arguments, **options)))

    def rows_so_far(self) -> list[dict[str, Any]]:
        rows = list(self.rows)
        for own, work in self.measured:
            if work.done():
                work.result()
                rows += own.rows
        return [row | {"paper_value": published_value("cta", row)} for row in rows]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="Share of the paper's number of images.")
    parser.add_argument("--width-factor", type=float, default=1.0, help="1 is the paper's network.")
    parser.add_argument("--epochs", type=int, default=0, help="The most for the largest sample; 0 for no limit.")
    parser.add_argument("--batch-size", type=int, default=BATCH_SIZE)
    parser.add_argument("--alphas", type=float, nargs="+", default=ALPHAS, help="Confidences to try in self-training.")
    parser.add_argument("--compile", action="store_true", help="Passes the convolutions through torch.compile.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="A JSON file for every figure, rewritten as the experiments go on.")
    return parser.parse_args()


def main() -> None:
    options, started_s = _options(), time.monotonic()
    settings = CtaSettings(options.size, options.epochs, options.seed, width_factor=options.width_factor)
    training = TrainingSettings(seed=options.seed, batch_size=options.batch_size, compile_on_gpu=options.compile)

    def say(message: str) -> None:
        print(f"[{time.monotonic() - started_s:5.0f} s] {message}", file=sys.stderr, flush=True)
        if options.out:
            options.out.write_text(json.dumps(findings.rows_so_far()))

    with ThreadPoolExecutor() as threads:
        findings = ThreadedFindings(threads)
        images = simulated_on_all_cores(settings, say)
        reproduce_cta(Bench(images, training, None, say, findings), settings, options.alphas)
        say("measuring")
    say(f"done, on {len(images):,} images from our own simulator")
    for table in paper_tables("cta", findings.rows_so_far()):
        print(f"\n{table.title}\n\n{markdown(table)}")
    print("", *findings.notes, sep="\n")


if __name__ == "__main__":
    main()
