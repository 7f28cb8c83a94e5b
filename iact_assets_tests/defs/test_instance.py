from pathlib import Path

import pytest
import yaml

import iact_assets
from iact_assets.defs.instance import instance_folder, open_instance
from iact_assets.defs.launching import Launcher
from iact_assets.store.layout import Layout, StoreError
from iact_assets_tests.small_analysis import QUICK_SETTINGS, Home

RELEASED = Path(__file__).with_name("released_dagster.yaml").read_text()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", ["crab[2026]", "a?b", "%41"])
def test_an_oddly_named_home_keeps_its_history_and_sends_no_telemetry(tmp_path, name):
    home = Home(tmp_path / "homes" / name)
    home.configure(QUICK_SETTINGS)
    Launcher(Layout.open(home.root)).run_steps("summarise", ["report"], None)
    with open_instance(Layout.open(home.root)) as instance:
        assert not instance.telemetry_enabled
        assert len(instance.get_runs()) == 1
    assert (home.root / "dagster/history/runs.db").exists()
    assert list((tmp_path / "homes").iterdir()) == [home.root]


def test_links_are_not_kept_where_others_may_write(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (open_to_all := tmp_path / "cache/iact-assets-links").mkdir(parents=True)
    open_to_all.chmod(0o777)
    link = instance_folder(Layout.open(tmp_path / "a?b"))
    assert link.resolve() == tmp_path / "a?b/dagster" and link.parent != open_to_all


def test_the_released_settings_are_upgraded_and_keep_the_users_edits_and_history(home):
    home.drop("gammas.npz")
    home.iact("run", "--until", "features")
    settings = home.root / "dagster/dagster.yaml"
    usual = settings.read_text()
    settings.write_text(RELEASED)
    instance_folder(Layout.open(home.root))
    assert yaml.safe_load(settings.read_text()) == yaml.safe_load(usual)

    settings.write_text(RELEASED.replace("max_concurrent_runs: 2", "max_concurrent_runs: 5  # our big node"))
    with open_instance(Layout.open(home.root)) as instance:
        assert len(instance.get_runs()) == 1 and not instance.telemetry_enabled
    assert "max_concurrent_runs: 5  # our big node" in settings.read_text()

    settings.write_text(yaml.safe_dump(yaml.safe_load(RELEASED), default_flow_style=True))
    instance_folder(Layout.open(home.root))
    assert yaml.safe_load(settings.read_text()) == yaml.safe_load(usual)


def test_a_shared_instance_without_settings_is_refused(home, tmp_path, monkeypatch):
    monkeypatch.setenv("IACT_DAGSTER_HOME", str(tmp_path))
    with pytest.raises(StoreError, match=r"has no dagster\.yaml"):
        open_instance(Layout.open(home.root))


def test_nothing_names_a_private_module_of_dagster():
    sources = [path for path in Path(iact_assets.__file__).parent.rglob("*") if path.suffix in (".py", ".yaml")]
    assert len(sources) > 100
    assert [path for path in sources if "dagster._" in path.read_text()] == []
