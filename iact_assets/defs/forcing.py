"""Asking in the Launchpad for an asset to be made again."""

import dagster as dg
from pydantic import ConfigDict, Field

from iact_assets.defs.resources import Home
from iact_assets.pipeline.engine.graph import force
from iact_assets.store.layout import StoreError


class ForceConfig(dg.Config):
    model_config = ConfigDict(extra="forbid")

    force: bool = Field(
        False,
        description="Make it again although it is up to date. What follows from it becomes out of date too. "
        "For the per-file assets this covers every file, whichever partitions are chosen.",
    )


def force_if_asked(config: ForceConfig, home: Home, asset: str, cut: int | None = None) -> None:
    if config.force:
        try:
            force(home.snapshot(), asset, None if cut is None else [cut])
        except StoreError as refusal:
            raise dg.Failure(str(refusal), allow_retries=False) from None
