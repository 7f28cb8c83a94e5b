"""What the speed benchmarks share: timing, and one line for each comparison with a peer."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
REAL_DATA = Path(os.environ.get("IACT_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
PROGRAMS = Path(sys.executable).parent
PEER_PYTHON = REPOSITORY / ".venv-peers" / "bin" / "python"
MEMORY_LIMIT_MB = 2000
# A child's peak memory starts from its parent's, so a small process has to stand in between.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, used.ru_oublock * 512 / 1e6)
sys.exit(status)
"""


@dataclass(frozen=True)
class Comparison:
    """Our figure beside a peer's, in one unit. With no peer, `target` is a bound on our own figure."""

    path: str
    unit: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    lower_is_better: bool = False

    @property
    def ratio(self) -> float | None:
        if self.peer is None:
            return None
        return self.peer / self.ours if self.lower_is_better else self.ours / self.peer

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        if self.ratio is not None:
            return f"{self.target:g}x, {'met' if self.ratio >= self.target else 'missed'}"
        is_met = self.ours <= self.target if self.lower_is_better else self.ours >= self.target
        return f"{_number(self.target)}, {'met' if is_met else 'missed'}"


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_memory_mb: float = float("nan")
    written_mb: float = float("nan")


def time_call(function: Callable[[], object], repeats: int = 1) -> Cost:
    """The cheapest of several calls. CPU time counts all threads."""
    costs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.wall_s)


def time_command(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """One run of a program, start-up and child processes included. Raises with its output if it fails."""
    command = [str(argument) for argument in arguments]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _METER, *command], capture_output=True, text=True, env=os.environ | (env or {})
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    return Cost(*map(float, done.stdout.split()))


def time_iact(home: Path, *arguments: object) -> Cost:
    return time_command(PROGRAMS / "iact", *arguments, env={"IACT_HOME": str(home)})


def print_comparisons(comparisons: Sequence[Comparison]) -> None:
    """As a Markdown table."""
    print("| Path | Unit | Ours | Peer | Peer's figure | Ratio | Target |\n|---|---|---|---|---|---|---|")
    for row in comparisons:
        peer, ratio = ("", "") if row.peer is None else (_number(row.peer), f"{_number(row.ratio or 0)}x")
        cells = (row.path, row.unit, _number(row.ours), row.peer_name, peer, ratio, row.verdict)
        print("| " + " | ".join(cells) + " |", flush=True)


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.10g}"
