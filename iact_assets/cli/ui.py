"""iact ui."""

import os
import signal
import socket
import sys
from typing import Annotated

import typer

from iact_assets.cli.console import HomeOption, open_home, say
from iact_assets.pipeline.engine.context import HOME_VARIABLE
from iact_assets.pipeline.engine.publishing import publish
from iact_assets.store.layout import StoreError

_HOST = "127.0.0.1"  # the web server has no login; deploy/ puts a proxy with one in front


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, home: HomeOption = None) -> None:
    """Start the Dagster web UI and daemon, with the sensors and the nightly schedule running."""
    from iact_assets.defs.automation import nightly_schedule
    from iact_assets.defs.instance import instance_folder, open_instance
    from iact_assets.defs.partitions import sync_partitions

    layout = open_home(home)
    snapshot = publish(layout)
    nightly_schedule(snapshot.settings.automation)  # refuses a bad cron line
    with socket.socket() as probe:
        if probe.connect_ex((_HOST, port)) == 0:
            raise StoreError(f"Port {port} is in use, perhaps by another `iact ui`. Choose one with --port.")
    with open_instance(layout) as instance:
        sync_partitions(instance, snapshot)
    say(f"Watching {layout.inbox}\nOpen http://{_HOST}:{port} once the server is up; Ctrl-C stops it.")
    environment = os.environ | {
        HOME_VARIABLE: str(layout.root),
        "DAGSTER_HOME": str(instance_folder(layout)),
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore"),
    }
    options = ["-m", "iact_assets.definitions", "--host", _HOST, "--port", str(port), "--log-level", "warning"]
    os.chdir(layout.dagster if layout.dagster.exists() else layout.store)  # Dagster imports from its working folder
    # A script's `&` makes us ignore SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, [sys.executable, "-m", "dagster", "dev", *options], environment)
