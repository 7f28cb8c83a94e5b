"""The two papers' reproductions. They run only when chosen: no sensor, schedule or backfill starts one."""

from typing import Any

import dagster as dg
from pydantic import ConfigDict, Field

from iact_assets.defs.jobs import TAKES_TURNS
from iact_assets.defs.lineage import dependencies_of
from iact_assets.defs.metadata import displayed, results_overview, schema_metadata
from iact_assets.defs.resources import Home
from iact_assets.defs.run_history import is_in_backfill
from iact_assets.learning.papers.settings import CtaSettings, DataName, PaperSettings, TaigaSettings
from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.papers.steps import DESCRIPTIONS, job_name, reproduction_step, step_name
from iact_assets.store.layout import StoreError

_SIZE = "Share of the paper's number of images, up to 1."
_EPOCHS = "The most for the largest sample. With 0, only the paper's stopping rule ends a training."


class _PaperConfig(dg.Config):
    model_config = ConfigDict(extra="forbid")

    data: DataName = Field(PaperSettings.data, description="Images simulated now, or this analysis's labelled ones.")
    camera: str | None = Field(PaperSettings.camera, description="The telescope type to take from the store.")
    seed: int = PaperSettings.seed


class TaigaConfig(_PaperConfig):
    size: float = Field(TaigaSettings.size, description=_SIZE)
    epochs: int = Field(TaigaSettings.epochs, description=_EPOCHS)


class CtaConfig(_PaperConfig):
    size: float = Field(CtaSettings.size, description=_SIZE)
    epochs: int = Field(CtaSettings.epochs, description=_EPOCHS)
    width_factor: float = Field(CtaSettings.width_factor, description="Multiplies the channels; 1 is the paper's.")


def _declaration(settings: PaperSettings) -> dict[str, Any]:
    step = reproduction_step(settings)
    return {
        "name": step.name,
        "group_name": step.group,
        "description": step.description,
        "deps": dependencies_of(step),
        "code_version": str(step.version),
        "kinds": {"duckdb"},
        "metadata": schema_metadata("reproductions"),
    }


@dg.asset(**_declaration(TaigaSettings()))
def taiga_reproduction(context: dg.AssetExecutionContext, config: TaigaConfig, home: Home) -> dg.MaterializeResult:
    return _reproduce(context, home, TaigaSettings(**config.model_dump()))


@dg.asset(**_declaration(CtaSettings()))
def cta_reproduction(context: dg.AssetExecutionContext, config: CtaConfig, home: Home) -> dg.MaterializeResult:
    return _reproduce(context, home, CtaSettings(**config.model_dump()))


def _reproduce(context: dg.AssetExecutionContext, home: Home, settings: PaperSettings) -> dg.MaterializeResult:
    if is_in_backfill(context.run):  # as "Materialize all" is
        return dg.MaterializeResult(metadata={"computed": "nothing: it runs only when it is materialized by itself"})
    try:
        (result,) = run_step(home.layout, reproduction_step(settings, context.log.info), 0).results
    except StoreError as refusal:
        raise dg.Failure(str(refusal)) from None
    overview = displayed(results_overview(home.snapshot(), [result]))
    return dg.MaterializeResult(metadata=overview, data_version=dg.DataVersion(result.fingerprint))


reproduction_assets = [taiga_reproduction, cta_reproduction]
reproduction_jobs = [
    dg.define_asset_job(job_name(paper), [step_name(paper)], description=description, run_tags=TAKES_TURNS)
    for paper, description in DESCRIPTIONS.items()
]
