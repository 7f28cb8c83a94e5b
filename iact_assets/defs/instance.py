"""The Dagster instance of an analysis, shared by the UI and the command line."""

import os
from importlib.resources import files
from pathlib import Path

import dagster as dg

from iact_assets.store.layout import Layout


def instance_folder(layout: Layout) -> Path:
    """The analysis has its own, unless IACT_DAGSTER_HOME names one, as a deployment on PostgreSQL does."""
    if shared := os.environ.get("IACT_DAGSTER_HOME"):
        return Path(shared).absolute()
    layout.dagster.mkdir(exist_ok=True)
    if not (layout.dagster / "dagster.yaml").exists():
        layout.write_text(layout.dagster / "dagster.yaml", files(__package__).joinpath("dagster.yaml").read_text())
    return layout.dagster


def open_instance(layout: Layout) -> dg.DagsterInstance:
    with layout.lock("instance"):  # two first uses would both create the tables
        return dg.DagsterInstance.from_config(str(instance_folder(layout)))
