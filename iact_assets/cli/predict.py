"""iact predict."""

from pathlib import Path
from typing import Annotated

import typer

from iact_assets.cli.console import CutOption, HomeOption, exit_with_errors, open_home, say
from iact_assets.cli.run import ParticleOption
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.finding import event_files_in


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Event files, or folders.")],
    out: Annotated[Path, typer.Option(metavar="OUT.parquet", help="Gets the columns of the predictions view.")],
    cut: CutOption = None,
    particle: ParticleOption = None,
    home: HomeOption = None,
) -> None:
    """Score files with the champion (by default of the lowest cut), without adding them to the analysis."""
    from iact_assets.pipeline.models.outside_files import predict_files

    snapshot = Snapshot.take(open_home(home))
    problems: list[str] = []
    found = {path: event_files_in(path, snapshot.layout, problems) if path.is_dir() else [path] for path in paths}
    inputs = [path for inside in found.values() for path in inside]
    report = predict_files(snapshot, inputs, out, cut, particle.value if particle else None)
    for warning in report.warnings:
        say(f"warning: {warning}")
    if report.model_ids:
        print(
            f"{out}: {report.n_scored:,} of {report.n_read:,} images, scored by {', '.join(sorted(report.model_ids))}"
        )
        if report.n_scored < report.n_read:
            say("The others are calibration events or repeats, fail cleaning, or lie below the model's intensity cut.")
    problems += [f"{path}: holds no event files" for path in paths if not found[path]]
    exit_with_errors([*report.refusals, *problems])
