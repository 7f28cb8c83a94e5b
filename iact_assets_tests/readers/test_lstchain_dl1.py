import shutil

import h5py
import numpy as np
import pytest

from iact_assets.readers.hdf5_tables import find_table
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.processing import select_pixels

LSTCHAIN = default_cleaning("LST", "lstchain")
OBSERVED = "lstchain/observed_run2008.dl1.h5"


def test_masks_and_parameters_are_lstchains(read, real_file, stored_rows, without_images):
    path = real_file("lstchain/gamma.dl1.h5")
    contents, masks = read(path), stored_rows(path, "image")["image_mask"]
    np.testing.assert_array_equal(select_pixels(contents.batches[0], LSTCHAIN).mask(), masks)
    assert (select_pixels(contents.batches[0], Cleaning(8, 4, 2)).mask() != masks).any()

    ours, theirs = contents.features(LSTCHAIN), read(without_images(path)).features()
    compared = [name for name in ours if name.startswith(("hillas", "leakage")) and np.isfinite(theirs[name]).all()]
    assert len(compared) == 16
    for name in (*compared, "morphology_n_pixels", "morphology_n_islands", "concentration_pixel", "image_uid"):
        np.testing.assert_allclose(ours[name], theirs[name], 1e-5, 1e-6, err_msg=name)
    assert np.median(ours["timing_slope"] / theirs["timing_slope"]) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["gamma", "gamma_old", "proton_old"])
def test_true_direction_is_lstchains_source_position(name, read, real_file, stored_rows):
    path = real_file(f"lstchain/{name}.dl1.h5")
    contents, stored = read(path), stored_rows(path, "parameters")
    deg_per_m = np.degrees(1 / 28)
    np.testing.assert_allclose(contents.column("true_fov_lat"), stored["src_x"] * deg_per_m, atol=1e-4)
    np.testing.assert_allclose(contents.column("true_fov_lon"), stored["src_y"] * deg_per_m, atol=1e-4)
    assert contents.batches[0].camera.effective_focal_length_m == pytest.approx(29.30565)
    assert contents.info.productions[0].primary_id == (101 if "proton" in name else 0)
    assert np.isnan(contents.column("trigger_time")).all()


def test_old_lengths_move_to_the_effective_focal_length(read, real_file, stored_rows, without_images):
    path = real_file("lstchain/gamma_old.dl1.h5")
    stored_deg = stored_rows(path, "parameters")["length"]
    ours_deg = read(without_images(path)).features()["hillas_length"]
    np.testing.assert_allclose(ours_deg, stored_deg[stored_deg > 0] * 28 / 29.30565, 1e-3)


def test_observed_run(read, real_file):
    contents = read(real_file(OBSERVED))
    assert set(contents.column("true_shower_primary_id")) == {-1}
    assert contents.column("trigger_time")[0] == pytest.approx(1582059752.5161717, abs=1e-6)
    assert contents.column("pointing_alt")[0] == pytest.approx(83.0035, abs=1e-4)
    assert contents.info.site.latitude_deg == pytest.approx(28.7616, abs=1e-3)
    assert np.median(contents.batches[0].pedestals.std_pe) == pytest.approx(2.5, abs=0.1)
    assert "the calibration run's are used" in contents.info.notes[0]


def test_monitoring_with_no_usable_row_is_flagged(read, real_file, tmp_path):
    path, table = shutil.copyfile(real_file(OBSERVED), tmp_path / "run.h5"), "dl1/event/telescope/monitoring/pedestal"
    with h5py.File(path, "a") as file:
        rows = find_table(file, table).read()
        rows["charge_std"] = np.nan
        del file[table]
        file[table] = rows
    contents = read(path)
    assert contents.batches[0].pedestals is None
    assert "no usable row" in contents.info.notes[0]
    assert len(contents.features(LSTCHAIN)["event_id"])


def test_early_layout_with_trigger_bits_and_pulse_times(made, read):
    ids = {"obs_id": 1, "event_id": [1, 2, 3, 4], "tel_id": 1}
    with made:
        made.move("configuration/instrument", "instrument")
        made.move("instrument/telescope/camera/geometry_Cam", "instrument/telescope/camera/Cam")
        pixels = np.ones((1, 560), np.float32)
        made.table("dl1/event/telescope/image/LST_LSTCam", **ids, image=pixels, pulse_time=7 * pixels)
        made.table("dl1/event/telescope/parameters/LST_LSTCam", **ids, ucts_trigger_type=[1, 32, 4, -1], mc_type=-9999)
    contents = read(made.path)
    assert contents.column("event_type").tolist() == [32, 2, 0, 255]
    assert (contents.batches[0].peak_time_ns == 7).all()


def test_tables_of_different_events_are_refused(made, refusal):
    with made:
        made.table("dl1/event/telescope/image/LST", event_id=[1, 2], image=np.ones((1, 560)))
        made.table("dl1/event/telescope/parameters/LST", obs_id=1, event_id=[2, 1], tel_id=1, event_type=32)
    assert "different events" in refusal(made.path)


def test_trigger_bits_are_read_as_ctapipe_io_lst_reads_them(made, read):
    bits = {"ucts_trigger_type": [2, 3, 5, 8, 33, 7, -1], "trigger_type": [0, 0, 0, 0, 0, 0, 32]}
    with made:
        made.table("dl1/event/telescope/image/LST", event_id=np.arange(7), image=np.ones((1, 560), np.float32))
        made.table("dl1/event/telescope/parameters/LST", obs_id=1, event_id=np.arange(7), tel_id=1, **bits)
    assert read(made.path).column("event_type").tolist() == [32, 32, 0, 1, 255, 255, 2]


@pytest.mark.parametrize("name", ["lstchain/gamma.dl1.h5", OBSERVED])
def test_a_dl2_file_gives_its_parameters(name, read, real_file, without_images):
    path = without_images(real_file(name))
    expected = read(path).features()
    with h5py.File(path, "a") as file:
        file.create_group("dl2/event/telescope")
        file.move("dl1/event/telescope/parameters", "dl2/event/telescope/parameters")
    contents = read(path)
    assert contents.info.format.startswith("lstchain DL2")
    assert len(expected["image_uid"]) > 3
    np.testing.assert_equal(contents.features(), expected)


def test_each_event_gets_the_cat_b_pedestals_of_its_time(read, real_file, tmp_path):
    path = shutil.copyfile(real_file(OBSERVED), tmp_path / "run.h5")
    times = read(path).column("trigger_time")
    shape = (2, 1855)
    pedestal = np.zeros(2, [("charge_mean", "f4", shape), ("charge_std", "f4", shape)])
    calibration = np.zeros(2, [("time_min", "f8"), ("dc_to_pe", "f4", shape), ("unusable_pixels", "?", shape)])
    pedestal["charge_mean"], pedestal["charge_std"][0], pedestal["charge_std"][1] = 2, 1.5, 4
    calibration["time_min"], calibration["dc_to_pe"] = [times[2], times[9:11].mean()], 1.1
    calibration["unusable_pixels"][1, 0, 7] = calibration["unusable_pixels"][1, :, 8] = True
    with h5py.File(path, "a") as file:
        file["dl1/monitoring/telescope/catB/pedestal"] = pedestal
        file["dl1/monitoring/telescope/catB/calibration"] = calibration
    early, late = read(path).batches
    assert (len(early), early.pedestals.std_pe[7], late.pedestals.std_pe[6], late.pedestals.mean_pe[6]) == (
        10,
        1.5,
        4,
        2,
    )
    assert (late.pedestals.std_pe[7], np.flatnonzero(late.pedestals.dead).tolist()) == (0, [8])
