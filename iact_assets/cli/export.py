"""iact export and iact report."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from iact_assets.cli.console import CutOption, HomeOption, exit_with_errors, open_home, say
from iact_assets.cli.run import Updater
from iact_assets.pipeline.engine.graph import BY_DAY, UPDATE
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.report.notes import step_notes
from iact_assets.pipeline.report.steps import PAGE, REPORT, report_path
from iact_assets.pipeline.sources.exports import export_dl2, export_dl3
from iact_assets.pipeline.sources.run_steps import OBSERVATIONS
from iact_assets.pipeline.sources.steps import DL3
from iact_assets.store.layout import StoreError


class Level(StrEnum):
    dl2 = "dl2"
    dl3 = "dl3"


def export(
    level: Annotated[Level, typer.Argument(help="dl2: tables for ctapipe. dl3: event lists and IRFs for Gammapy.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    cut: CutOption = None,
    home: HomeOption = None,
) -> None:
    """Bring the analysis up to date, then export the results of one cut, by default the lowest."""
    updater = Updater(open_home(home))
    cuts = Snapshot.take(updater.layout).settings.cuts
    if cut is not None and cut not in cuts:
        raise StoreError(f"--cut is {cut}, but the intensity cuts are {', '.join(map(str, cuts))}.")
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in (updater.layout.inbox, updater.layout.store)):
        raise StoreError(f"{out}: is inside the inbox or the store. Export to another folder.")
    if out.exists() and not out.is_dir():
        raise StoreError(f"{out}: is not a folder.")
    updater.ingest()
    n_bad_files = len(updater.errors)
    updater.run_jobs([UPDATE])
    snapshot, cut = updater.finish(), cuts[0] if cut is None else cut
    if len(updater.errors) > n_bad_files:  # a step failed, so the store may hold results that are out of date
        exit_with_errors(updater.errors)
    if level is Level.dl2:
        for path, remark in export_dl2(snapshot, cut, out):
            print(path)
            if remark:
                say(f"{path}: {remark}.")
    else:
        for folder, n_runs in export_dl3(snapshot, cut, out).items():
            print(folder)
            say(f"{n_runs} run{'s' * (n_runs > 1)} above {cut} p.e.; Gammapy opens the folder with DataStore.from_dir.")
        for camera, where, note in step_notes(snapshot, [OBSERVATIONS, DL3]):
            if str(cut) in where.split(", "):
                say(f"{camera}: {note}.")
    exit_with_errors(updater.errors)


def report(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in the analysis folder.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Bring the analysis up to date, write its report as one HTML page, and print the path."""
    updater = Updater(open_home(home))
    updater.ingest()
    updater.run_jobs(BY_DAY)
    snapshot = updater.finish()
    for result in snapshot.results(REPORT, None).values():
        print(shutil.copyfile(snapshot.folder_of(result) / PAGE, out or report_path(snapshot)))
    exit_with_errors(updater.errors)
    if not snapshot.has_files:
        raise StoreError(f"There is nothing to report on yet. Put event files in {snapshot.layout.inbox}.")
