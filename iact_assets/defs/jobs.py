"""The jobs that the command line, the sensors and the schedule all launch. One job cannot mix kinds of partition."""

from typing import Any

import dagster as dg

from iact_assets.defs.file_assets import SHOW_PROBLEM, ingest_waiting_files, per_file_assets
from iact_assets.pipeline.engine.graph import INGEST, JOB_STEPS, REFINE, SUMMARISE, UPDATE

_DESCRIPTIONS = {
    UPDATE: "Trains, evaluates and predicts for one intensity cut, as far as that is out of date.",
    REFINE: "Refines one cut's champion on observed runs not yet used; the gate decides whether it takes over.",
    SUMMARISE: "What covers all cuts.",
}
TAKES_TURNS = {"iact/takes_turns": "yes"}  # dagster.yaml lets one such run start at a time


@dg.job(name=INGEST, description="Reads, cleans and parametrises the input files that wait, however many.")
def _ingest() -> None:
    ingest_waiting_files()


jobs: dict[str, Any] = {
    INGEST: _ingest,
    SHOW_PROBLEM: dg.define_asset_job(
        SHOW_PROBLEM,
        [per_file_assets],
        description="Marks the partition of a file that cannot be read as failed, by failing with the cause.",
        run_tags={"iact/shows_problem": "yes"},
    ),
    **{
        name: dg.define_asset_job(
            name, [step.name for step in steps], description=_DESCRIPTIONS[name], run_tags=TAKES_TURNS
        )
        for name, steps in JOB_STEPS.items()
        if steps
    },
}
