"""Tiny simulated inputs, and the commands that the system tests run on them."""

import subprocess
import sys

from iact_assets.pipeline.engine.publishing import catalog_of
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.simulation.dl1_writer import write_simulation
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.store.layout import Layout
from iact_assets.store.query import run_query

IACT = [sys.executable, "-m", "iact_assets.cli"]


def simulated_file(folder, particle, n_events, seed, camera=None, **options):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{particle}_{seed}.dl1.h5"
    settings = SimulationSettings(particle, n_events, seed, **{"min_signal_pe": 150} | options)
    write_simulation(path, camera or taiga_camera(), settings)
    return path


def iact(home, *arguments):
    return subprocess.run([*IACT, "--home", home, *arguments], capture_output=True, text=True, timeout=1200)


def rows(home, query):
    with run_query(catalog_of(Layout.open(home)), query) as answer:
        return answer.fetchall()
