"""The simulator's speed, and its showers against real ones: python -m benchmarks.simulator [PART...]"""

import argparse
import tempfile
from collections import deque
from functools import partial
from pathlib import Path

from benchmarks.harness import Comparison, print_comparisons, time_call
from benchmarks.simulator_samples import print_checks
from iact_assets.science.camera import Camera
from iact_assets.science.known_cameras import known_cameras
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

TAIGA_TARGET = 3000


def run(quick: bool) -> list[Comparison]:
    """Triggered images per CPU-second at the default settings, the trial throws included."""
    n_events, comparisons = 4000 if quick else 20_000, []
    for camera in known_cameras().values():
        _drain(camera, SimulationSettings("observed", n_events=10))  # compiles, and builds the tables
        for particle in ("gamma", "proton", "observed"):
            cost = time_call(partial(_drain, camera, SimulationSettings(particle, n_events)))
            target = TAIGA_TARGET if camera.name == "TAIGA" else None
            comparisons.append(
                Comparison(f"{camera.name} {particle}", "images/CPU-s", n_events / cost.cpu_s, target=target)
            )
        with tempfile.TemporaryDirectory() as folder:
            settings = SimulationSettings("gamma", n_events)
            cost = time_call(partial(write_simulation, Path(folder) / "gamma.dl1.h5", camera, settings))
        comparisons.append(Comparison(f"{camera.name} gamma, written as DL1", "images/CPU-s", n_events / cost.cpu_s))
    return comparisons


def _drain(camera: Camera, settings: SimulationSettings) -> None:
    deque(simulate(camera, settings).batches(), maxlen=0)


def _speed(options: argparse.Namespace) -> None:
    print_comparisons(run(quick=options.size < 1))


def _lst(options: argparse.Namespace) -> None:
    from benchmarks.simulator_instrument import instrument_checks
    from benchmarks.simulator_lst import draw_lst, lst_checks, lst_samples

    samples = lst_samples(options.size, options.seed)
    print_checks(lst_checks(samples) + instrument_checks(options.size, options.seed))
    draw_lst(samples, options.plots)


def _taiga(options: argparse.Namespace) -> None:
    from benchmarks import simulator_taiga as taiga

    real, ours = taiga.real_gammas(), taiga.simulated_gammas(options.size, options.seed)
    print_checks(taiga.taiga_checks(real, ours))
    for name, departure in taiga.largest_departures(real, ours).items():
        print(f"{name}: the median of the worst bin is off by {departure:+.0%}")
    taiga.draw_taiga(real, ours, options.plots)


def _transfer(options: argparse.Namespace) -> None:
    from benchmarks.simulator_transfer import draw_transfer, print_transfer, transfer

    result = transfer(options.gammas, options.size, options.seed)
    print_transfer(result)
    draw_transfer(result, options.plots)


def main() -> None:
    parts = {"speed": _speed, "lst": _lst, "taiga": _taiga, "transfer": _transfer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Default: {' '.join(parts)}.")
    parser.add_argument("--size", type=float, default=1.0, help="Multiplies the numbers of events.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plots", type=Path, help="A folder for the overlay plots.")
    parser.add_argument(
        "--gammas", choices=("diffuse", "point", "default"), default="diffuse", help="To transfer from."
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        print(f"\n{name}\n", flush=True)
        parts[name](options)


if __name__ == "__main__":
    main()
