"""iact reproduce."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from iact_assets.cli.console import HomeOption, exit_with_errors, open_home, print_table
from iact_assets.learning.papers.settings import CtaSettings, PaperSettings, TaigaSettings
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.papers.steps import job_name, parts_to_use, reproduction_step, step_name

app = typer.Typer(
    help="Repeat a paper's experiments, and print its tables.", no_args_is_help=True, rich_markup_mode=None
)
SizeOption = Annotated[float, typer.Option(help="Share of the paper's number of images, up to 1.")]
EpochsOption = Annotated[int, typer.Option(help="The most for the largest sample; 0 leaves it to the stopping rule.")]
StoreOption = Annotated[bool, typer.Option("--store", help="Use this analysis's labelled images, and simulate none.")]
CameraOption = Annotated[str | None, typer.Option(help="The telescope type to take with --store.")]
WidthOption = Annotated[float, typer.Option(help="Multiplies the network's channels; 1 is the paper's, for a GPU.")]


@app.command()
def taiga(
    size: SizeOption = TaigaSettings.size,
    epochs: EpochsOption = TaigaSettings.epochs,
    store: StoreOption = False,
    camera: CameraOption = None,
    seed: int = PaperSettings.seed,
    home: HomeOption = None,
) -> None:
    """Postnikov et al. 2019: cleaning, rotations, sample size, Hillas cuts and energy."""
    _reproduce(TaigaSettings, home, store, size=size, epochs=epochs, camera=camera, seed=seed)


@app.command()
def cta(
    size: SizeOption = CtaSettings.size,
    epochs: EpochsOption = CtaSettings.epochs,
    width_factor: WidthOption = CtaSettings.width_factor,
    store: StoreOption = False,
    camera: CameraOption = None,
    seed: int = PaperSettings.seed,
    home: HomeOption = None,
) -> None:
    """Riquelme et al. 2023: self-training on pseudo-labels, with its controls."""
    _reproduce(CtaSettings, home, store, size=size, epochs=epochs, width_factor=width_factor, camera=camera, seed=seed)


def _reproduce(kind: type[PaperSettings], home: Path | None, from_store: bool, **options: Any) -> None:
    try:
        settings = kind(data="store" if from_store else "simulated", **options)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    layout, step = open_home(home), step_name(settings.paper)
    parts_to_use(Snapshot.take(layout), settings)  # refuses before the slow import

    from iact_assets.defs.launching import Launcher

    exit_with_errors(Launcher(layout).run_configured(job_name(settings.paper), {step: asdict(settings)}))
    snapshot = Snapshot.take(layout)
    (result,) = snapshot.results(reproduction_step(settings), None).values()
    print("\n".join(result.summary.about))
    for title, header, rows in result.summary.tables:
        print(f"\n{title}")
        print_table(header, rows)
    print(f"\n[The paper's figures, on its own data.] Plots: {snapshot.folder_of(result)}. In SQL: reproductions.")
