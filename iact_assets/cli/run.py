"""iact run, refine and withdraw."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iact_assets.cli.console import HomeOption, exit_with_errors, open_home, say
from iact_assets.cli.results import print_file_totals, print_notes, print_results
from iact_assets.pipeline.engine import graph
from iact_assets.pipeline.engine.damage import heal
from iact_assets.pipeline.engine.graph import (
    BY_DAY,
    BY_NIGHT,
    JOB_STEPS,
    REFINE,
    SUMMARISE,
    UPDATE,
    cuts_of,
    outstanding_work,
)
from iact_assets.pipeline.engine.housekeeping import tidy
from iact_assets.pipeline.engine.publishing import publish
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import files, identity
from iact_assets.pipeline.ingest.finding import event_files_in, unregistered_inbox_files
from iact_assets.pipeline.refinement.steps import needs_mending
from iact_assets.store.layout import Layout, StoreError

if TYPE_CHECKING:
    from iact_assets.defs.launching import Launcher


class Stage(StrEnum):
    features = "features"


class Particle(StrEnum):
    gamma = "gamma"
    proton = "proton"


class Role(StrEnum):
    train = "train"
    test = "test"


PathsArgument = Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="Event files, or folders.")]
ParticleOption = Annotated[Particle | None, typer.Option(help="The primary, for simulations that do not name it.")]


class Updater:
    """Launches the jobs that have work to do. Dagster is not even imported if none has."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.errors, self.n_runs = layout, list[str](), 0

    @cached_property
    def launcher(self) -> Launcher:
        from iact_assets.defs.launching import Launcher

        return Launcher(self.layout)

    def ingest(self, is_thorough: bool = False) -> None:
        """First notes what has been damaged, so that it counts as out of date."""
        if self.layout.is_read_only:
            raise StoreError(f"{self.layout.root}: is read-only. It can be queried; to change it, work on a copy.")
        for damage in heal(Snapshot.take(self.layout), is_thorough):
            say(f"damaged: {damage}")
        snapshot = Snapshot.take(self.layout)
        if arrived := unregistered_inbox_files(snapshot, self.errors):
            files.register(self.layout, arrived)
            snapshot = Snapshot.take(self.layout)
        if pending := files.pending_files(snapshot):
            say(f"Ingesting {len(pending)} file{'s' * (len(pending) > 1)}")
            self.n_runs += 1
            self.errors += self.launcher.ingest()

    def run_jobs(self, jobs: Iterable[str]) -> set[str]:
        """Returns those that had work."""
        snapshot = Snapshot.take(self.layout)
        if damaged := [cut for cut in snapshot.settings.cuts if needs_mending(snapshot, cut)]:
            n_errors = len(self.errors)
            self._run_job(UPDATE, damaged)
            del self.errors[n_errors:]  # it may have missed the refined champion, and is run again below
            for cut in damaged:
                self.errors += self.launcher.run_steps(REFINE, [step.name for step in JOB_STEPS[REFINE]], cut)
        return {job for job in jobs if self._run_job(job)}

    def _run_job(self, job: str, cuts: list[int] | None = None) -> bool:
        n_before, snapshot = self.n_runs, Snapshot.take(self.layout)
        for cut in cuts or cuts_of(snapshot, job):
            # Dagster skips what follows a step with no result, yet that may have old results to drop.
            tried = []
            while (work := outstanding_work(snapshot, JOB_STEPS[job], cut)) and work not in tried:
                tried.append(work)
                say("All cuts" if job == SUMMARISE else f"Above {cut} p.e.")
                errors = self.launcher.run_steps(job, list(work), None if job == SUMMARISE else cut)
                self.n_runs, self.errors, snapshot = self.n_runs + 1, self.errors + errors, Snapshot.take(self.layout)
                if errors:
                    break
        return self.n_runs > n_before

    def finish(self) -> Snapshot:
        snapshot = publish(self.layout)
        tidy(self.layout)
        return snapshot


def run(
    paths: PathsArgument = None,
    until: Annotated[Stage | None, typer.Option(help="Stop there, before any training.")] = None,
    particle: ParticleOption = None,
    role: Annotated[
        Role | None, typer.Option(help="Keep these simulations for training and validation, or for test and response.")
    ] = None,
    force: Annotated[
        list[str] | None, typer.Option(metavar="ASSET", help="Make it again, and what follows from it.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Register files or folders, then bring what is out of date up to date."""
    updater = Updater(open_home(home))
    Snapshot.take(updater.layout)  # bad settings are refused before anything is registered
    if (particle or role) and not paths:
        raise typer.BadParameter("--particle and --role describe the files that are named; name some")
    for asset in force or ():
        graph.force(Snapshot.take(updater.layout), asset)
    asked = _register(updater, paths or [], particle, role)
    updater.ingest()
    if until is None:
        updater.run_jobs(BY_DAY)
    snapshot = updater.finish()
    if updater.n_runs == 0:
        say("Everything is up to date." if until is None else "The features are up to date.")
    print_file_totals(snapshot)
    if until is None:
        print_results(snapshot)
        print_notes(snapshot)
    for record, _, error in snapshot.problem_files():
        if not paths or any(place.path in asked for place in record.locations):
            updater.errors.append(f"{snapshot.path_of(record)}: {error}")
    exit_with_errors(updater.errors)


def _register(updater: Updater, paths: list[Path], particle: Particle | None, role: Role | None) -> set[str]:
    """A withdrawn file comes back only if it is named itself."""
    named, in_folders = [], []
    for path in paths:
        if path.is_dir():
            found = event_files_in(path, updater.layout, updater.errors)
            in_folders += found
            updater.errors += [] if found else [f"{path}: holds no event files"]
        elif path.exists():
            named.append(path)
        else:
            updater.errors.append(f"{path}: does not exist")
    stated = particle.value if particle else None
    return {
        *files.register(updater.layout, named, stated, restore=True, role=role.value if role else None),
        *files.register(updater.layout, in_folders, stated, role=role.value if role else None),
    }


def refine(home: HomeOption = None) -> None:
    """Run the nightly refinement now, on the observed runs not yet used."""
    updater = Updater(open_home(home))
    updater.ingest()
    n_decided = len(Snapshot.take(updater.layout).ledger.decisions)
    if REFINE not in updater.run_jobs(BY_NIGHT):
        print("Nothing to refine: that needs a champion that gives gammaness, and a good observed run not yet used.")
    for decision in updater.finish().ledger.decisions[n_decided:]:
        print(f"{decision.action} {decision.model_id}: {decision.reason}")
    exit_with_errors(updater.errors)


def withdraw(
    names: Annotated[list[str], typer.Argument(metavar="FILE...", help="Paths, folders or file_ids.")],
    home: HomeOption = None,
) -> None:
    """Take files out of the analysis. They stay on disk, and `iact run FILE` brings one back."""
    root = Snapshot.take(layout := open_home(home)).layout.root
    for path, stays_at in identity.withdraw(layout, names):
        print(f"withdrew {root / path}" + (f"; the same file is still in use at {root / stays_at}" if stays_at else ""))
    publish(layout)
    say("`iact run` redoes what depended on them.")
