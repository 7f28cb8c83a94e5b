"""Starting, asking and stopping the servers that tests run on loopback ports."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import requests

DEADLINE_S = 600


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, pause_s=0.5):
    """Returns the condition's first true value. The deadline is generous, since the machine may be busy."""
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause_s)
    return value


@contextmanager
def running(command, log, **options):
    """Runs it in a process group of its own, none of which outlives the block."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(3)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def direct_session():
    """Ignores any proxy that the environment names."""
    session = requests.Session()
    session.trust_env = False
    return session


@dataclass
class WebUi:
    url: str
    process: subprocess.Popen
    log: Path
    session: requests.Session = field(default_factory=direct_session)

    def graphql(self, query, **variables):
        reply = self.session.post(f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=120)
        reply.raise_for_status()
        assert "errors" not in reply.json(), reply.text
        return reply.json()["data"]

    def wait_until_loaded(self):
        def assets():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(requests.ConnectionError, requests.HTTPError):
                return self.graphql("{ assetNodes { assetKey { path } } }")["assetNodes"]

        return {node["assetKey"]["path"][0] for node in wait_for(assets, f"the assets to load; see {self.log}")}
