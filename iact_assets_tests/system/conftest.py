from contextlib import ExitStack

import pytest

from iact_assets_tests.system.samples import IACT
from iact_assets_tests.system.servers import WebUi, free_port, running


@pytest.fixture(scope="module")
def start_ui(tmp_path_factory):
    """Starts `iact ui` on an analysis folder and gives its WebUi. All its processes end with the test module."""
    with ExitStack() as stopping:

        def start(home):
            port, log = free_port(), tmp_path_factory.mktemp("ui") / "ui.log"
            command = [*IACT, "ui", "--home", home, "--port", port]
            ui = WebUi(f"http://127.0.0.1:{port}", stopping.enter_context(running(command, log)), log)
            ui.wait_until_loaded()
            return ui

        yield start
