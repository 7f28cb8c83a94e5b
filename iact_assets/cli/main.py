"""The iact command. Each command imports what is slow only when it runs."""

import atexit
import gc
import os
import sqlite3
import sys

import typer

from iact_assets.cli import (
    check,
    demo,
    export,
    latent,
    models,
    predict,
    reproduce,
    run,
    simulate,
    sql,
    status,
    train,
    ui,
)
from iact_assets.cli.console import HomeOption, say
from iact_assets.pipeline.engine.context import HOME_VARIABLE
from iact_assets.pipeline.settings import SettingsError
from iact_assets.readers.errors import BadFileError
from iact_assets.store.layout import StoreError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def options(home: HomeOption = None) -> None:
    """From Cherenkov telescope files to features, neural networks and event lists."""
    if home:
        os.environ[HOME_VARIABLE] = str(home)


app.command()(demo.demo)
app.command()(ui.ui)
app.command()(run.run)
app.command()(train.train)
app.command()(run.refine)
app.command()(run.withdraw)
app.command()(sql.sql)
app.command()(status.status)
app.command()(check.check)
app.command()(predict.predict)
app.command()(simulate.simulate)
app.command()(export.export)
app.command()(export.report)
models.app.command()(latent.latent)
app.add_typer(models.app, name="models")
app.add_typer(reproduce.app, name="reproduce")


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which would report its objects as leaked
        gc.freeze()


def main() -> None:
    # Searching the objects of Dagster and numba for cycles, as they load and again at exit, costs a second.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    try:
        app()
    except (SettingsError, StoreError, BadFileError, OSError, sqlite3.OperationalError) as error:
        say(f"error: {error}")
        sys.exit(1)
