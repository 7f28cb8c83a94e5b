"""The jobs that the command line, the sensors and the schedule all launch. One job cannot mix kinds of partition."""

import dagster as dg

from iact_assets.defs.file_assets import per_file_assets
from iact_assets.pipeline.engine.graph import INGEST, JOB_STEPS, REFINE, SUMMARISE, UPDATE

_DESCRIPTIONS = {
    UPDATE: "Trains, evaluates and predicts for one intensity cut, as far as that is out of date.",
    REFINE: "Refines one cut's champion on observed runs not yet used; the gate decides whether it takes over.",
    SUMMARISE: "What covers all cuts.",
}
TAKES_TURNS = {"iact/takes_turns": "yes"}  # dagster.yaml lets one such run start at a time

jobs = {
    INGEST: dg.define_asset_job(INGEST, [per_file_assets], description="Reads, cleans and parametrises input files."),
    **{
        name: dg.define_asset_job(
            name, [step.name for step in steps], description=_DESCRIPTIONS[name], run_tags=TAKES_TURNS
        )
        for name, steps in JOB_STEPS.items()
        if steps
    },
}
