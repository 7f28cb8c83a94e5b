"""All definitions for one analysis folder."""

import logging
from pathlib import Path

import dagster as dg

from iact_assets.defs.automation import new_files, nightly_schedule, out_of_date
from iact_assets.defs.file_assets import per_file_assets
from iact_assets.defs.jobs import jobs
from iact_assets.defs.reproduction_assets import reproduction_assets, reproduction_jobs
from iact_assets.defs.resources import Home
from iact_assets.defs.step_assets import step_assets
from iact_assets.pipeline.settings import AutomationSettings, SettingsError, load_settings
from iact_assets.store.layout import Layout


def definitions_for(home: Path) -> dg.Definitions:
    schedule = _schedule(Layout(home.expanduser().resolve()))
    return dg.Definitions.merge(jobs_for(home), dg.Definitions(sensors=[new_files, out_of_date], schedules=[schedule]))


def jobs_for(home: Path, loggers: dict[str, dg.LoggerDefinition] | None = None) -> dg.Definitions:
    """Without the sensors and the schedule."""
    return dg.Definitions(
        assets=[per_file_assets, *step_assets, *reproduction_assets],
        jobs=[*jobs.values(), *reproduction_jobs],
        resources={"home": Home(path=str(home.expanduser().resolve()))},
        loggers=loggers,
        # A process per step would cost more than most steps do.
        executor=dg.in_process_executor,
    )


def _schedule(layout: Layout) -> dg.ScheduleDefinition:
    """Definitions that fail to load stay down until someone reloads them, whereas sensors recover by themselves."""
    try:
        return nightly_schedule(load_settings(layout.settings_file).automation)
    except SettingsError as error:
        logging.getLogger(__name__).warning("%s. Refinement keeps its default hour until the next reload.", error)
        return nightly_schedule(AutomationSettings())
