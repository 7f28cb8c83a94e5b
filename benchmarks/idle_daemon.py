"""The CPU time that `iact ui` takes while there is nothing to do: python -m benchmarks.idle_daemon HOME"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import PROGRAMS

_START_UP_S = 60
_WATCHED_S = 120


def idle_share(home: Path) -> float:
    """Of one core, by the web server, the daemon and the code server together, with no browser open."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [PROGRAMS / "iact", "ui", "--home", home, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True) as ui:
        try:
            time.sleep(_START_UP_S)
            before = _cpu_s(ui.pid)
            time.sleep(_WATCHED_S)
            assert ui.poll() is None, "iact ui has ended"
            return (_cpu_s(ui.pid) - before) / _WATCHED_S
        finally:
            os.killpg(ui.pid, signal.SIGINT)


def _cpu_s(pid: int) -> float:
    """Children that have ended count too."""
    total, root = 0.0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


if __name__ == "__main__":
    print(f"{idle_share(Path(sys.argv[1])):.1%} of a core")
