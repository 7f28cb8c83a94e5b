import numpy as np
import pytest

from iact_assets.readers.cameras import read_camera
from iact_assets.readers.telescopes import CameraBuilder
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import known_type_of, lst_camera, taiga_camera
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import process_batch
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings


@pytest.fixture(scope="module", params=[lst_camera, taiga_camera])
def arrays(request):
    camera = request.param()
    (batch,) = simulate(camera, SimulationSettings("gamma", 60)).batches()
    optics = {"pix_x": camera.pix_x_m, "pix_y": camera.pix_y_m, "focal_length": camera.effective_focal_length_m}
    return {"image": batch.charge_pe, **optics, **batch.columns}


@pytest.fixture
def saved(arrays, tmp_path):
    def save(**changes):
        np.savez(
            tmp_path / "run.npz", **{name: value for name, value in (arrays | changes).items() if value is not None}
        )
        return tmp_path / "run.npz"

    return save


@pytest.mark.parametrize(
    ("name", "factor", "cause"),
    [
        ("true_energy", 1e3, "not GeV"),
        ("true_energy", 1e12, "in TeV"),
        ("true_fov_lon", 3600, "off axis"),
        ("true_core_x", 1e3, "cores in m"),
        ("focal_length", 100, "focal length is"),
        ("focal_length", 0.01, "off axis"),
        ("pointing_alt", np.pi / 180, "deg, not rad"),
        ("image", 1e30, "charges in p.e."),
    ],
)
def test_wrong_units_are_refused(name, factor, cause, arrays, saved, refusal):
    assert cause in refusal(saved(**{name: arrays[name] * factor}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"true_energy": np.linspace(-1, 1, 60)}, "not as logarithms"),
        ({"true_shower_primary_id": np.tile([1, 14], 30)}, "101 for a proton"),
        ({"trigger_time": 59_600 + np.arange(60) / 10 / 86_400}, "Julian"),
    ],
)
def test_other_conventions_are_refused(changes, cause, saved, refusal):
    assert cause in refusal(saved(**changes))


def test_a_marker_for_no_energy_is_no_label(saved, read):
    assert np.isnan(read(saved(true_energy=-9999.0)).column("true_energy")).all()


def test_a_clock_that_falls_back_to_its_epoch_is_unknown_in_every_batch(saved, read, monkeypatch):
    monkeypatch.setattr("iact_assets.readers.limits._MAX_ROWS_PER_BATCH", 10)
    times = np.arange(60) + np.repeat([1.7e9, 0], 30)
    assert np.isnan(read(saved(trigger_time=times)).column("trigger_time")).tolist() == [False] * 30 + [True] * 30


def test_single_impossible_images_are_dropped_with_their_cause(arrays, saved, read):
    image, lon = arrays["image"].copy(), arrays["true_fov_lon"].copy()
    image[1, 5], image[2, 9], lon[3] = 1e30, -(2.0**31), 120
    contents = read(saved(image=image, true_fov_lon=lon))
    outcome = process_batch(contents.batches[0], Cleaning()).outcome
    assert np.flatnonzero(outcome == Outcome.INVALID).tolist() == [1, 2, 3]
    assert [note[:32] for note in contents.info.notes] == [
        "Images dropped: 1 with a true di",
        "Images dropped: 2 with a charge ",
    ]


@pytest.mark.parametrize(("start", "n_unknown"), [(1.7e9, 1), (0, 0), (1.7e12, 60)])
def test_times_are_dates_or_count_from_the_start_of_the_run(start, n_unknown, saved, read):
    times = np.append(0, start + np.arange(1, 60))
    assert np.isnan(read(saved(trigger_time=times)).column("trigger_time")).sum() == n_unknown


def test_the_direction_in_the_field_follows_from_the_horizontal_one(arrays, saved, read):
    contents = read(saved(true_fov_lon=None, true_fov_lat=None))
    np.testing.assert_allclose(contents.column("true_fov_lon"), arrays["true_fov_lon"], atol=1e-5)


def test_plain_arrays_can_place_their_telescopes(saved, read, refusal):
    tel_id = 1 + np.arange(60) % 2
    telescopes = read(saved(tel_id=tel_id, tel_pos_x=50.0 * tel_id, tel_pos_y=-3)).info.telescopes
    assert [(each.tel_id, each.type_id, each.x_m, each.y_m, each.z_m) for each in telescopes] == [
        (1, 1, 50, -3, 0),
        (2, 1, 100, -3, 0),
    ]
    assert "more than one position" in refusal(saved(tel_pos_x=50.0 * tel_id, tel_pos_y=0))
    assert "need `tel_id`" in refusal(saved(tel_pos_x=1.0))


def test_a_telescope_is_one_type_whichever_focal_length_its_file_gives(real_file, read, tmp_path):
    pixels = read_camera(real_file("cameras/FlashCam.camgeom.fits.gz"))
    *same, hess = (
        CameraBuilder(FileInfo("")).build(
            "FlashCam", pixels.positions_m.T, pixels.pix_area_m2, "hexagon", 0, *lengths_m
        )
        for lengths_m in [(16,), (16.445,), (16, 16.445), (36,)]
    )
    assert all(one.pixel_order_in(other) is not None for one in same for other in same)
    assert hess.pixel_order_in(same[2]) is None

    lst = lst_camera()
    np.savez(tmp_path / "run.npz", image=np.ones((1, 1855)), pix_x=lst.pix_x_m, pix_y=lst.pix_y_m, focal_length=29.24)
    assert known_type_of(read(tmp_path / "run.npz").batches[0].camera) is lst
