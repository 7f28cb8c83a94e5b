"""Fixtures for tests that drive a small analysis through the iact command."""

import contextlib
import io
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pytest

QUICK_SETTINGS = """intensity_cuts = [50]
[automation]
settle_seconds = 0
[training]
max_epochs = 1
pretrain = false
progress_bar = false
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@dataclass
class Home:
    root: Path

    def iact(self, *arguments, status=0):
        """Runs the command in this process, and checks its exit status."""
        from iact_assets.cli.main import main

        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch("sys.argv", ["iact", *map(str, arguments)]),
            mock.patch.dict(os.environ, IACT_HOME=str(self.root)),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        assert ended.value.code == status, err.getvalue()
        return Outcome(ended.value.code, out.getvalue(), err.getvalue())

    def rows(self, query):
        """As a plain DuckDB client sees them."""
        with duckdb.connect(self.root / "features.duckdb", read_only=True) as database:
            return database.execute(query).fetchall()

    def value(self, query):
        return self.rows(query)[0][0]

    def configure(self, text):
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / "iact.toml").write_text(text)

    def drop(self, name, particle="gamma", rows=slice(0, 60), **changes):
        """Puts simulated TAIGA images in the inbox."""
        path = self.root / "inbox" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, **event_arrays(particle, rows) | changes)
        return path

    def objects(self, kind=""):
        return {path.name for path in (self.root / "store" / "objects").glob(f"{kind}*")}


def event_arrays(particle, rows):
    from iact_assets.science.known_cameras import taiga_camera

    camera = taiga_camera()
    geometry = {"pix_x": camera.pix_x_m, "pix_y": camera.pix_y_m, "focal_length": 4.75}
    return {name: values[rows] for name, values in _simulated(particle).items()} | geometry


@cache
def _simulated(particle):
    from iact_assets.science.known_cameras import taiga_camera
    from iact_assets.simulation.run import simulate
    from iact_assets.simulation.settings import SimulationSettings

    settings = SimulationSettings(particle=particle, n_events=800, reuse=2, min_signal_pe=120)
    batches = list(simulate(taiga_camera(), settings).batches())
    names = ("obs_id", "event_id", "tel_id", "shower_id", "true_energy", "true_shower_primary_id")
    if particle == "observed":
        names = names[:3]
    arrays = {name: np.concatenate([batch.columns[name] for batch in batches]) for name in names}
    return arrays | {"image": np.concatenate([batch.charge_pe for batch in batches])}


@pytest.fixture
def home(tmp_path):
    """A new analysis with one cut and one epoch of training."""
    fresh = Home(tmp_path / "home")
    fresh.configure(QUICK_SETTINGS)
    return fresh


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    trained = Home(tmp_path_factory.mktemp("trained") / "home")
    trained.configure(QUICK_SETTINGS)
    trained.drop("gammas.npz", "gamma", slice(0, 500))
    trained.drop("protons.npz", "proton", slice(0, 500))
    trained.drop("night.npz", "observed", slice(0, 200))
    trained.iact("run")
    return trained


@pytest.fixture
def trained_home(trained_once, tmp_path):
    """A copy of an analysis that has a champion, and 300 unused images of each particle."""
    copy = Home(Path(shutil.copytree(trained_once.root, tmp_path / "trained", symlinks=True)))
    copy.iact("run")
    return copy


@pytest.fixture
def blank_figures(monkeypatch):
    """For tests that rerun the chain but look at no picture: drawing would take a third of their time."""
    from PIL import Image

    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda _, to, **options: Image.new("L", (1, 1)).save(to, "png")
    )
