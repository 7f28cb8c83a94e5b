"""The last commit, installed as users install it, away from the checkout. With the latest libraries, and the lowest."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from iact_assets_tests.system.servers import WebUi, free_port, running

pytestmark = [pytest.mark.system, pytest.mark.soak]

CHECKOUT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, git_url(folder)], check=True)
    return next(folder.glob("iact_assets-*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_clean_install_runs_the_demo_and_the_ui(source, tmp_path):
    away, iact = away_from_the_checkout(tmp_path), tmp_path / "venv/bin/iact"
    torch = re.search("^torch==.*", (CHECKOUT / "requirements.lock").read_text(), re.MULTILINE)[0]
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([iact.with_name("pip"), "install", "--quiet", torch, source(tmp_path)], check=True, **away)

    check_the_demo_and_the_ui(iact, tmp_path, away)


def test_the_lowest_versions_that_we_allow_run_the_demo_and_the_ui(tmp_path):
    away, python = away_from_the_checkout(tmp_path), tmp_path / "venv/bin/python"
    uv = [sys.executable, "-m", "uv", "--system-certs", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True, **away)
    lowest = ["--resolution", "lowest-direct", "--requirements", CHECKOUT / "pyproject.toml"]
    extras = ["--extra", "cluster", "--extra", "postgres"]
    subprocess.run([*uv, "pip", "install", "--python", python, *lowest, *extras], check=True, **away)
    subprocess.run([*uv, "pip", "install", "--python", python, "--no-deps", wheel(tmp_path)], check=True, **away)

    iact = python.with_name("iact")
    for command in (["--help"], ["run", "--help"], ["sql", "SELECT 1"]):
        assert subprocess.run([iact, *command], check=True, capture_output=True, text=True, **away).stderr == ""
    check_the_demo_and_the_ui(iact, tmp_path, away)


def away_from_the_checkout(folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("IACT_", "PYTHONPATH"))}
    return {"cwd": folder, "env": environment}


def check_the_demo_and_the_ui(iact, tmp_path, away):
    subprocess.run([iact, "demo"], check=True, **away)
    query = "SELECT count(*) > 0 AS scored FROM predictions"
    assert subprocess.check_output([iact, "sql", "--csv", query], text=True, **away).split() == ["scored", "True"]
    port, log = free_port(), tmp_path / "ui.log"
    with running([iact, "ui", "--port", port], log, **away) as process:
        ui = WebUi(f"http://127.0.0.1:{port}", process, log)
        assert {"hillas_features", "predictions"} <= ui.wait_until_loaded()
        assert "<html" in ui.session.get(ui.url).text
        assert ui.graphql("{ runsOrError { ... on Runs { results { status } } } }")["runsOrError"]["results"]
