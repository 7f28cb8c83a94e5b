"""All definitions for one analysis folder."""

from pathlib import Path

import dagster as dg

from iact_assets.defs.automation import new_files, nightly_schedule, out_of_date
from iact_assets.defs.file_assets import per_file_assets
from iact_assets.defs.jobs import jobs
from iact_assets.defs.resources import Home
from iact_assets.defs.step_assets import step_assets
from iact_assets.pipeline.graph import REFINE
from iact_assets.pipeline.settings import load_settings
from iact_assets.store.layout import Layout


def definitions_for(home: Path, loggers: dict[str, dg.LoggerDefinition] | None = None) -> dg.Definitions:
    layout = Layout(home.expanduser().resolve())
    return dg.Definitions(
        assets=[per_file_assets, *step_assets],
        jobs=list(jobs.values()),
        sensors=[new_files, out_of_date],
        schedules=[nightly_schedule(load_settings(layout.settings_file).automation)] if REFINE in jobs else [],
        resources={"home": Home(path=str(layout.root))},
        loggers=loggers,
        # A process per step would cost more than most steps do.
        executor=dg.in_process_executor,
    )
