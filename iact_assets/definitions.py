"""What Dagster loads: the definitions for the analysis in IACT_HOME."""

from iact_assets.defs.assembly import definitions_for
from iact_assets.pipeline.engine.context import home_path

defs = definitions_for(home_path())
