"""iact demo."""

import shlex
from pathlib import Path

from iact_assets.cli.console import HomeOption, exit_with_errors, open_home, say
from iact_assets.cli.results import print_file_totals, print_notes, print_results
from iact_assets.cli.run import Updater
from iact_assets.pipeline.engine.graph import BY_NIGHT
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.finding import event_files_in
from iact_assets.pipeline.report.steps import report_path
from iact_assets.pipeline.sources.steps import detections
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.store.layout import Layout, StoreError

FLUX_CRAB = 50.0
_RUN_S = 300.0
_FILES = {
    "gamma.dl1.h5": SimulationSettings("gamma", n_events=14_000, seed=1),
    "proton.dl1.h5": SimulationSettings("proton", n_events=12_000, seed=2),
    **{
        f"observed_{number}.dl1.h5": SimulationSettings(
            "observed",
            seed=number,
            duration_s=_RUN_S,
            flux_crab=FLUX_CRAB,
            wobble_angle_deg=angle_deg,
            sky_noise_factor=2,  # gives the refinement something to mend
        )
        for number, angle_deg in ((1, 90), (2, 270))
    },
}
_SETTINGS = """\
# Written by `iact demo`, to finish in minutes. Without these lines, training runs longer and does better.
[training]
max_epochs = 4
"""
_NEXT_STEPS = (
    ("ui", "the asset graph, with its plots"),
    ('sql "SELECT split, count(*) FROM hillas_features GROUP BY split"', ""),
    ("models history", "why each champion took over"),
    ("export dl3 --out dl3", "event lists for Gammapy"),
)


def demo(home: HomeOption = None) -> None:
    """Simulate a small TAIGA data set, materialize every asset, and print the results."""
    updater = Updater(open_home(home))
    _simulate(updater.layout)
    updater.ingest()
    updater.run_jobs(BY_NIGHT)
    snapshot = updater.finish()
    if updater.n_runs == 0:
        say("Everything is up to date; nothing was recomputed.")
    exit_with_errors(updater.errors)

    print_file_totals(snapshot)
    print_notes(snapshot)
    _print_next_steps(updater.layout)
    print_results(snapshot)
    exposure_min = sum(settings.duration_s or 0 for settings in _FILES.values()) / 60
    print(f"\nThe simulated source has {FLUX_CRAB:g} Crab and was observed for {exposure_min:g} min.")
    print("It is that bright to keep the demo short, so these are not figures of sensitivity.")
    print("\n".join(f"  {totals}" for totals in detections(snapshot)))
    print(f"\nReport: {report_path(snapshot)}")


def _simulate(layout: Layout) -> None:
    folder = layout.inbox / "demo"
    if not folder.exists():
        if Snapshot.take(layout).indexes or event_files_in(layout.inbox, layout):
            raise StoreError(
                f"{layout.root} holds your own files, and the demo would train on them together with its simulations. "
                "Give it a folder of its own: iact demo --home demo_home"
            )
        if not layout.settings_file.exists():
            layout.write_text(layout.settings_file, _SETTINGS)
    for name, settings in _FILES.items():
        if not (folder / name).exists():
            from iact_assets.science.known_cameras import taiga_camera
            from iact_assets.simulation.dl1_writer import write_simulation

            say(f"Simulating {name}")
            write_simulation(folder / name, taiga_camera(), settings)


def _print_next_steps(layout: Layout) -> None:
    is_default = layout.root == Path("iact_home").resolve()
    iact = "iact" if is_default else f"iact --home {shlex.quote(str(layout.root))}"
    print("\nTry next (in a checkout, after `source .venv/bin/activate`):")
    for command, purpose in _NEXT_STEPS:
        print(f"  {iact} {command}" + (f"    # {purpose}" if purpose else ""))
    print("  iact run YOUR_FILES --home my_analysis    # a folder of their own, apart from these simulations")
