"""iact models latent."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from iact_assets.cli.console import HomeOption, open_home, print_table
from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models.steps import LATENT_SPACE, plan_latent_space
from iact_assets.store.layout import StoreError


def latent(model_id: Annotated[str, typer.Argument(metavar="MODEL_ID")], home: HomeOption = None) -> None:
    """Add any network to latent_space, which covers the champions by itself."""
    snapshot = Snapshot.take(open_home(home))
    model = snapshot.registry.model(model_id)
    if model.kind == "baseline":
        raise StoreError(f"{model_id} is a tree ensemble. Only a network has a latent space.")
    outcome = run_step(
        snapshot.layout, replace(LATENT_SPACE, plan=partial(plan_latent_space, asked=model_id)), model.intensity_cut
    )
    result = next((result for result in outcome.results if result.summary.model_id == model_id), None)
    if result is None:
        raise StoreError(f"The analysis has no simulated images of {model.camera} cleaned as {model_id} needs them.")
    figures = [("figure", path) for path in sorted(snapshot.folder_of(result).glob("*.png"))]
    print_table(("", "latent space"), [*result.summary.shown.items(), *figures])
    print(f"In SQL: {', '.join(LATENT_SPACE.views)}.")
