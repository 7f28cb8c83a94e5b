import pytest

from iact_assets_tests.system.observatory import Observatory

pytestmark = pytest.mark.system


def test_the_daemon_outlives_broken_settings_even_across_a_reload(tmp_path, start_ui):
    observatory = Observatory(tmp_path, start_ui(tmp_path))
    observatory.wait_until_idle()
    observatory.configure("intensity_cuts = [")
    observatory.ui.graphql("mutation { reloadWorkspace { __typename } }")
    assert "cnn_checkpoint" in observatory.ui.wait_until_loaded()
    observatory.wait_for_tick("out_of_date", "iact.toml")
    observatory.configure("")
    observatory.wait_until_idle()
