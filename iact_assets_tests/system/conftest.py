import re
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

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


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or pytest.fail("the UI test needs chromium on PATH")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        opened = browser.new_page(viewport={"width": 1500, "height": 950})
        opened.set_default_timeout(120_000)
        opened.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        yield opened
        browser.close()
