"""All definitions for one analysis folder."""

import logging
from pathlib import Path

import dagster as dg

from iact_assets.defs.automation import nightly_schedule, sensors
from iact_assets.defs.file_assets import per_file_assets
from iact_assets.defs.jobs import jobs
from iact_assets.defs.reproduction_assets import reproduction_assets, reproduction_jobs
from iact_assets.defs.resources import Home
from iact_assets.defs.step_assets import step_assets
from iact_assets.pipeline.settings import AutomationSettings, SettingsError, load_settings
from iact_assets.store.layout import Layout


def definitions_for(home: Path) -> dg.Definitions:
    """Definitions that fail to load stay down until someone reloads them, whereas sensors recover by themselves."""
    layout = Layout(home.expanduser().resolve())
    try:
        automation = _automation(layout, load_settings(layout.settings_file).automation)
    except SettingsError as error:
        logging.getLogger(__name__).warning("%s. The daemon keeps its default times until the next reload.", error)
        automation = _automation(layout, AutomationSettings())
    return dg.Definitions.merge(jobs_for(home), automation)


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


def _automation(layout: Layout, settings: AutomationSettings) -> dg.Definitions:
    return dg.Definitions(sensors=sensors(layout.root, settings), schedules=[nightly_schedule(settings)])
