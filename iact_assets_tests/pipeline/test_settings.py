import pytest
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.pipeline.settings import Settings, SettingsError, load_settings
from iact_assets.science.cleaning_settings import Cleaning


def load(tmp_path, text):
    (tmp_path / "iact.toml").write_bytes(text.encode())
    return load_settings(tmp_path / "iact.toml")


def test_a_camera_overrides_the_general_table_key_by_key(tmp_path):
    settings = load(tmp_path, "[cleaning]\npicture_threshold_pe = 12\n[cleaning.lstcam]\nboundary_threshold_pe = 3\n")
    assert settings.cleaning_for("LST", "LSTCam") == Cleaning(12, 3, 2)
    assert settings.cleaning_for("TAIGA") == Cleaning(12, 7, 0)
    assert Settings().cleaning_for("FlashCam") == Cleaning(10, 5, 2)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, "\ufeffintensity_cuts = [80, 20]\r\n\r\n").cuts == [20, 80]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("intensity_cut = [50]", "intensity_cut: unknown key"),
        ("[training]\nepochs = 3", "training.epochs: unknown key"),
        ("[cleaning.LST]\npicture = 3", "cleaning.LST.picture: unknown key"),
        ("[cleaning]\npicture_threshold_pe = 3", "boundary_threshold_pe is 5"),
        ("[cleaning]\npicture_threshold_pe = 'high'", "cleaning.picture_threshold_pe"),
        ("[cleaning]\nmethod = ['a']", "method"),
        ("intensity_cuts = [50, 50]", "different numbers"),
        ("intensity_cuts = [50.5]", "intensity_cuts"),
        ("intensity_cuts = []", "intensity_cuts"),
        ("[automation]\ntimezone = 'Mars/Olympus'", "timezone"),
        ("[analysis]\nn_off_regions = 15\nmax_theta_deg = 0.15\nwobble_offset_deg = 0.4", "overlap"),
        ("intensity_cuts = [50", "Unclosed array"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, named):
    with pytest.raises(SettingsError, match=r"iact\.toml") as refusal:
        load(tmp_path, text)
    assert named in str(refusal.value)


@given(
    section=st.sampled_from(["", "[cleaning]", "[cleaning.LST]", "[training]", "[automation]"]),
    key=st.sampled_from(["intensity_cuts", "cleaning", "method", "seed", "min_picture_neighbors", "timezone"]),
    value=st.sampled_from(["1", "-1", "nan", "inf", "''", "'../x'", "[]", "[[1]]", "{}", "{a = {b = 1}}", "true"]),
)
def test_any_value_gives_settings_or_a_message(tmp_path_factory, section, key, value):
    try:
        assert load(tmp_path_factory.getbasetemp(), f"{section}\n{key} = {value}").cuts
    except SettingsError as refusal:
        assert "iact.toml: " in str(refusal)
