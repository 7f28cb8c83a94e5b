import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from iact_assets.readers import limits
from iact_assets.readers.errors import BadFileError
from iact_assets.science.known_cameras import taiga_camera

CLEANED = """\
 7 12 3 3 50.5 7.0 7.1 485.3 171.9 -1.7 20.4
2 12 15 -10.3923 22.5
2 14 13.5 -7.79423 11.25
2 26 15 -5.19615 1.5
 8 12 4 1 50.5 7.0 7.1 -159.7 -333.3 -0.2 9.3
3 7 -7.5 12.9904 86
"""
# The angles and the source position that they should give are those of the collaboration's table.
UNCLEANED = """\
12 3 2 50.5 485.3 171.9 0.711023 6.18849 0.695834 -0.0716173 409.1
2 12 15 -10.3923 22.5
2 14 13.5 -7.79423 -3
"""
reuses_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="data/events.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def test_the_collaborations_parameters_are_reproduced(read, real_file):
    ours = read(real_file("taiga/gamma_clean_iact01_14_7.txt")).features()
    theirs = np.genfromtxt(real_file("taiga/gamma_hillas_iact01_14_7.csv"), delimiter=",", names=True)
    np.testing.assert_array_equal(ours["event_id"], theirs["clean_number"])
    assert (len(ours["split"]), len(set(ours["shower_uid"])), set(ours["true_shower_primary_id"])) == (3982, 1544, {0})
    np.testing.assert_allclose(ours["hillas_intensity"], theirs["size"], 1e-5)
    their_scale = 0.1206 / (taiga_camera().deg_per_m / 100)
    pairs = {"hillas_fov_lat": "Xc0", "hillas_fov_lon": "Yc0", "hillas_length": "length0", "hillas_width": "width0"}
    for name, their_name in (pairs | {"true_fov_lat": "source_x", "true_fov_lon": "source_y"}).items():
        given = np.isfinite(theirs[their_name])
        assert given.sum() > 3970
        np.testing.assert_allclose(ours[name][given] * their_scale, theirs[their_name][given], atol=3e-5, err_msg=name)


@pytest.mark.parametrize(
    "text",
    [
        CLEANED,
        "\ufeff" + CLEANED.replace("\n", "\r\n"),
        "# a comment\n\n" + CLEANED.replace(" ", "\t").replace("\n", " \n\n"),
        CLEANED.replace("22.5", "2.25e+01").rstrip(),
    ],
)
def test_cleaned_layout(text, text_file, read):
    contents = read(text_file(text))
    assert contents.batches[0].already_cleaned
    assert contents.charge_pe.sum(axis=1).tolist() == [35.25, 86]
    assert [contents.column(name).tolist() for name in ("event_id", "shower_id")] == [[7, 8], [12, 12]]
    assert contents.batches[0].camera.positions_m[contents.charge_pe[1].argmax()] == pytest.approx(
        [-0.075, 0.129904], abs=1e-6
    )


def test_uncleaned_layout(text_file, read):
    contents = read(text_file(UNCLEANED))
    assert not contents.batches[0].already_cleaned
    assert (contents.charge_pe.min(), contents.column("event_id")[0], contents.column("true_energy")[0]) == (
        -3,
        1203,
        50.5,
    )
    source_deg = [contents.column(name)[0] for name in ("true_fov_lat", "true_fov_lon")]
    assert source_deg == pytest.approx([0.847506, 0.862663], abs=0.02)


def test_a_later_image_settles_an_ambiguous_first_one(text_file, read, refusal):
    assert "cleaned" in read(text_file(CLEANED)).info.format.split()
    assert "both" in refusal(text_file("".join(CLEANED.splitlines(keepends=True)[:4])))


def test_other_cameras(text_file, read, real_file):
    def camera_of(points_cm):
        lines = [f"1 1 {len(points_cm)} 5.5 0 0 0 0 0 0 0", *(f"1 1 {z.real} {z.imag} 2" for z in points_cm)]
        contents = read(text_file("\n".join(lines)))
        assert contents.charge_pe.sum() == 2 * len(points_cm)
        return contents.batches[0].camera.n_pixels, "no known TAIGA camera" in " ".join(contents.info.notes)

    points_cm = np.loadtxt(real_file("cameras/TAIGA-595.txt"))[:, 3:] @ [1, 1j]
    assert camera_of(points_cm) == camera_of(points_cm[::5]) == (595, False)
    assert camera_of(points_cm[:500] * np.exp(1j * np.radians(37.5))) == (500, True)


@pytest.mark.parametrize(
    ("name", "particle", "primary_id"),
    [
        ("data/events.txt", None, -1),
        ("data/events.txt", "proton", 101),
        ("data/Proton_run2.txt", None, 101),
        ("mc-gamma/run.txt", "gamma", 0),
        ("gamma/mc/run.txt", None, -1),
        ("gammapy/protons.txt", None, -1),
    ],
)
def test_who_names_the_particle(name, particle, primary_id, text_file, read):
    assert set(read(text_file(CLEANED, name), particle).column("true_shower_primary_id")) == {primary_id}


def test_conflicting_particles_are_refused(text_file, refusal):
    assert "says gamma" in refusal(text_file(CLEANED, "data/gamma.txt"), "proton")
    assert "both gamma and proton" in refusal(text_file(CLEANED, "proton/gamma.txt"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("3 7 -7.5 12.9904 86\n", "", "line 5: the header announces"),
        (" 12.9904 86\n", "", "line 6"),
        ("11.25", "11,25", "line 3"),
        ("13.5 -7.79423", "15 -10.3923", "line 2: this pixel is listed twice"),
        ("13.5 -7.79423", "14.4 -7.1", "(14.4, -7.1) cm"),
        ("13.5 -7.79423", "nan 0", "line 3"),
        (" 8 12 4 1", " 8 12 4 99999999999", "line 5"),
        (" 8 12", " 8.5 12", "line 5"),
        ("86", "8" * 5000, "line 6"),
        (CLEANED, " \n", "no images"),
    ],
)
def test_damage_is_refused_with_its_place(old, new, cause, text_file, refusal):
    assert cause in refusal(text_file(CLEANED.replace(old, new)))


@reuses_fixtures
@given(st.integers(0, 2**32 - 1), st.integers(1, 9))
def test_what_is_written_is_read_back(text_file, read, monkeypatch, seed, batch_rows):
    monkeypatch.setattr(limits, "_MAX_ROWS_PER_BATCH", batch_rows)
    rng, positions_cm = np.random.default_rng(seed), taiga_camera().positions_m * 100
    charge_pe = (rng.normal(0, 50, (12, 560)) * (rng.random((12, 560)) < 0.004)).astype(np.float32)
    lines = []
    for shower, image in enumerate(charge_pe):
        lines.append(f"{shower} 1 {np.count_nonzero(image)} 20.5 0 0 0 0 0 0 0")
        lines += [f"0 0 {x:g} {y:g} {value}" for (x, y), value in zip(positions_cm, image, strict=True) if value]
    np.testing.assert_array_equal(read(text_file("\n".join(lines))).charge_pe, charge_pe)


@reuses_fixtures
@given(st.integers(0, len(CLEANED)), st.integers(1, 30), st.text("0123456789 \n-.e", max_size=6))
def test_any_edit_is_read_or_refused_in_our_own_words(text_file, read, start, length, inserted):
    try:
        assert read(text_file(CLEANED[:start] + inserted + CLEANED[start + length :])).charge_pe.shape[1] >= 560
    except BadFileError as error:
        assert "cannot be read" not in error.cause
