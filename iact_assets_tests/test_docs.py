import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from iact_assets.pipeline.engine.running import run_step
from iact_assets.pipeline.settings import Settings, load_settings
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.store.layout import Layout

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def test_every_query_runs(trained_once):
    for query in blocks("sql"):
        trained_once.iact("sql", query)
    answered = [query for query in blocks("sql", [ROOT / "docs" / "sql.md"]) if trained_once.rows(query)]
    assert len(answered) >= 11


def test_the_notebook_example_runs(trained_once, monkeypatch):
    monkeypatch.setenv("IACT_HOME", str(trained_once.root))
    (example,) = blocks("python", [ROOT / "docs" / "python.md"])
    names = {}
    exec(example, names)
    assert len(names["scores"]["gammaness"]) == len(names["charge_pe"]) > 0


def test_the_example_step_runs(trained_home):
    (example,) = blocks("python", [ROOT / "docs" / "architecture.md"])
    names = {"__name__": __name__}
    exec(example, names)
    outcomes = [run_step(Layout.open(trained_home.root), names["WEIGHTS"], 50) for _ in range(2)]
    assert [outcome.n_computed for outcome in outcomes] == [1, 0]
    assert outcomes[1].results[0].summary.n_weights > 1000


def test_every_settings_example_is_accepted(tmp_path):
    for example in blocks("toml"):
        (tmp_path / "iact.toml").write_text(example)
        assert load_settings(tmp_path / "iact.toml").cuts


def test_every_setting_is_documented():
    sections = [section for section in vars(Settings()).values() if is_dataclass(section)]
    manual = "".join(page.read_text() for page in PAGES)
    assert [key.name for section in (*sections, Cleaning) for key in fields(section) if key.name not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
