import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from iact_assets_tests.system.samples import iact, simulated_file
from iact_assets_tests.system.servers import wait_for

pytestmark = pytest.mark.system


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


def test_a_partition_is_materialized_with_the_button_and_shows_its_plots(tmp_path, start_ui, page):
    home = tmp_path / "home"
    for particle in ("gamma", "proton"):
        simulated_file(home / "inbox", particle, 600, seed=1)
    (home / "iact.toml").write_text("intensity_cuts = [50]\n[training]\nmax_epochs = 1\n")
    assert iact(home, "run").returncode == 0
    ui = start_ui(home)

    page.goto(f"{ui.url}/assets/evaluation?view=partitions&partition=50")
    page.get_by_role("button", name="Materialize").first.click()
    page.get_by_role("button", name="Launch 1 run").click()
    runs = '{ runsOrError(filter: {pipelineName: "__ASSET_JOB"}) { ... on Runs { results { status } } } }'
    wait_for(lambda: ui.graphql(runs)["runsOrError"]["results"] == [{"status": "SUCCESS"}], "the button's run")

    page.reload()
    expect(page.get_by_text("nothing: up to date")).to_be_visible(timeout=120_000)
    page.get_by_role("row", name="roc and q").get_by_text("Show Markdown").click()
    plot = page.get_by_role("img", name="figure")
    expect(plot).to_be_visible()
    assert plot.evaluate("image => image.naturalWidth") > 400
