import shutil

import h5py
import hdf5plugin
import numpy as np
import pytest
from astropy.time import Time
from ctapipe import image as oracle
from ctapipe.coordinates import TelescopeFrame
from ctapipe.instrument import SubarrayDescription
from ctapipe.io import read_table

from iact_assets.readers import hdf5_lookup, limits
from iact_assets.readers.hdf5_tables import tables_in
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import PARAMETER_COLUMNS
from iact_assets.science.known_cameras import known_type_of, lst_camera
from iact_assets.science.processing import select_pixels

V7_FILES = ["ctapipe/gamma_diffuse.v7.6.dl1.h5", "ctapipe/proton_run202.v7.6.dl1.h5"]
SHOWERS, TRIGGERS = "simulation/event/subarray/shower", "dl1/event/subarray/trigger"


@pytest.mark.parametrize("name", V7_FILES)
def test_masks_and_parameters_are_those_that_ctapipe_stored(name, read, real_file, stored_rows):
    contents = read(real_file(name))
    with h5py.File(real_file(name)) as file:
        for batch, table in zip(contents.batches, tables_in(file, "dl1/event/telescope/images").values(), strict=True):
            np.testing.assert_array_equal(select_pixels(batch, Cleaning()).mask(), table.read()["image_mask"])

    ours, theirs = contents.features(), stored_rows(real_file(name), "parameters")
    survives = np.isfinite(theirs["hillas_intensity"])
    assert 0 < survives.mean() < 1
    for column in PARAMETER_COLUMNS:
        if not column.startswith("timing"):
            np.testing.assert_allclose(ours[column], theirs[column][survives], 1e-5, 1e-5, err_msg=column)
    # ctapipe's fit starts from random points. Over one length, the two lines part by under half the times' scatter.
    slope_gap = np.abs(ours["timing_slope"] - theirs["timing_slope"][survives])
    gap_ns = np.maximum(
        slope_gap * ours["hillas_length"], np.abs(ours["timing_deviation"] - theirs["timing_deviation"][survives])
    )
    assert (gap_ns < 0.5 * ours["timing_deviation"])[ours["morphology_n_pixels"] > 3].all()
    assert np.median(slope_gap) < 1e-5


def test_fixed_point_file_gives_ctapipes_answers_on_the_decoded_images(read, real_file):
    path = real_file("ctapipe/proton_run201_quantised.v7.1.dl1.h5")
    contents, subarray = read(path), SubarrayDescription.from_hdf(path)
    assert contents.info.rounded_images
    assert len({id(batch.camera) for batch in contents.batches}) == 2 < len(contents.batches)
    widths = {}
    for batch in contents.batches:
        tel_id = batch.columns["tel_id"][0]
        table = read_table(path, f"/dl1/event/telescope/images/tel_{tel_id:03d}")
        np.testing.assert_allclose([batch.charge_pe, batch.peak_time_ns], [table["image"], table["peak_time"]], 1e-7)
        geometry = subarray.tel[tel_id].camera.geometry.transform_to(TelescopeFrame())
        for row, ours in zip(table, select_pixels(batch, Cleaning()).mask(), strict=True):
            mask = oracle.tailcuts_clean(geometry, row["image"], 10, 5, min_number_picture_neighbors=2)
            np.testing.assert_array_equal(ours, mask)
            if mask.any():
                widths[row["event_id"], tel_id] = oracle.hillas_parameters(
                    geometry[mask], row["image"][mask]
                ).width.value
    np.testing.assert_allclose(contents.features()["hillas_width"], [widths[key] for key in sorted(widths)], 1e-5)


def test_stored_parameters_stand_in_for_missing_images(read, real_file, without_images):
    path = real_file(V7_FILES[1])
    stripped = read(without_images(path))
    assert "no images" in stripped.info.notes[0]
    ours, stored = read(path).features(), stripped.features()
    for column in ours.keys() - {"timing_slope", "timing_intercept", "timing_deviation"}:
        np.testing.assert_allclose(stored[column], ours[column], 1e-5, 1e-5, err_msg=column)


def test_data_model_1_parameters_reach_the_telescope_frame(read, real_file, stored_rows):
    path = real_file("ctapipe/gamma_parameters_only.v1.dl1.h5")
    contents, stored = read(path), stored_rows(path, "parameters")
    assert len(contents.column("event_id")) == 4421
    assert (contents.info.productions[0].n_thrown, contents.info.productions[0].primary_id) == (2_000_000, 0)
    ours, survives = contents.features(), np.isfinite(stored["hillas_intensity"])
    focal_length_m = np.where(ours["tel_id"] <= 4, 29.30565, 16)
    np.testing.assert_allclose(
        ours["hillas_width"], np.degrees(stored["hillas_width"][survives] / focal_length_m), 1e-6
    )
    np.testing.assert_array_equal(ours["morphology_n_pixels"], stored["morphology_num_pixels"][survives])
    assert ours["leakage_pixels_width_2"].max() == 1

    # Gamma images point at their source, with the tail away from it: that holds only if the frames agree.
    bright = (ours["hillas_intensity"] > 300) & (ours["leakage_intensity_width_2"] < 0.05)
    offset = ours["hillas_fov_lon"] - ours["true_fov_lon"] + 1j * (ours["hillas_fov_lat"] - ours["true_fov_lat"])
    along = (offset * np.exp(-1j * np.radians(ours["hillas_psi"])))[bright]
    assert np.median(np.abs(along.imag)) < 0.1
    assert np.mean(along.real * ours["hillas_skewness"][bright] > 0) > 0.7


@pytest.mark.parametrize("prefix", ["image_", "CTAFIELD_3_"])
@pytest.mark.parametrize(("dtype", "invalid"), [(np.int32, -(2**31) + 1), (np.int16, -32767), (np.uint16, 65534)])
def test_fixed_point_attributes_of_any_version(prefix, dtype, invalid, made, read):
    with made:
        made.images(image=np.array([[123, invalid, *[0] * 558]], dtype)).attrs[f"{prefix}TRANSFORM_SCALE"] = 10.0
    np.testing.assert_array_equal(read(made.path).charge_pe[0, :3], np.float32([12.3, np.nan, 0]))


def test_telescopes_that_see_different_events_in_tables_split_by_type(made, read, rng, monkeypatch):
    monkeypatch.setattr(hdf5_lookup, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(limits, "_MAX_ROWS_PER_BATCH", 40)
    obs_id, event_id, energy = np.repeat([9, 4], 100), np.tile(np.arange(100) * 30, 2), rng.uniform(1, 9, 200)
    event, tel_index = np.nonzero(rng.random((200, 3)) < 0.4)
    with made:
        showers = made.table(SHOWERS, obs_id=obs_id, event_id=event_id, true_energy=energy, true_shower_primary_id=101)
        showers.attrs["true_energy_UNIT"] = "GeV"
        made.table(TRIGGERS, obs_id=obs_id, event_id=event_id, time=58000.0)
        made.images("SST_Cam", obs_id=obs_id[event], event_id=event_id[event], tel_id=tel_index + 1)
    contents = read(made.path)
    assert len(contents.batches) > 4
    np.testing.assert_allclose(contents.column("true_energy"), energy[event] / 1000)
    np.testing.assert_array_equal(contents.column("shower_id"), event_id[event] // 100)
    assert set(contents.column("event_type")) == {32}
    assert np.isnan(contents.column("trigger_time")).all()


def test_merged_productions_that_repeat_numbers_keep_their_own_truth(made, read):
    with made:
        made.table(SHOWERS, obs_id=1, event_id=[100, 200, 100, 200], true_energy=[1, 2, 3, 4], true_shower_primary_id=0)
        made.images("tel_001", event_id=[100, 200, 200])
        made.images("tel_002", event_id=[100, 100], tel_id=2)
    assert read(made.path).column("true_energy").tolist() == [1, 2, 4, 1, 3]


@pytest.mark.parametrize("year", [2014, 2023])
@pytest.mark.parametrize("high_resolution", [False, True])
def test_observed_times_types_and_pointing(year, high_resolution, made, read):
    start = Time(f"{year}-03-01T01:00:00.25").unix

    def times(seconds):
        time = Time(start + np.array(seconds), format="unix")
        return np.uint32([time.unix_tai // 1, time.unix_tai % 1 * 4e9]).T if high_resolution else time.tai.mjd

    with made:
        triggers = made.table(TRIGGERS, obs_id=1, event_id=[1, 2], time=times([0, 30]), event_type=[32, 2])
        track = made.table(
            "dl0/monitoring/telescope/pointing/tel_001",
            time=times([0, 40]), altitude=np.radians([60, 64]), azimuth=np.radians([358, 2]),
        )  # fmt: skip
        triggers.attrs["time_TIME_SCALE"] = track.attrs["time_TIME_SCALE"] = "tai"
        made.images(event_id=[1, 2, 3])
    contents = read(made.path)
    assert contents.column("event_type").tolist() == [32, 2, 255]
    np.testing.assert_allclose(contents.column("trigger_time") - start, [0, 30, np.nan], atol=1e-5)
    np.testing.assert_allclose(contents.column("pointing_alt"), [60, 63, np.nan], atol=1e-5)
    np.testing.assert_allclose(contents.column("pointing_az"), [358, 1, np.nan], atol=1e-5)


@pytest.mark.parametrize("recorded_m", [28, 29.30565])
def test_one_focal_length_of_either_kind_gives_the_same_telescope(recorded_m, made, read):
    lst, root = lst_camera(), "configuration/instrument/telescope"
    with made:
        made.table(f"{root}/optics", description=b"SST_Cam", equivalent_focal_length=recorded_m)
        made.table(f"{root}/camera/geometry_Cam", pix_x=lst.pix_x_m, pix_y=lst.pix_y_m, pix_area=lst.pix_area_m2)
        made.table(
            "dl1/event/telescope/parameters/tel_001", obs_id=1, event_id=1, tel_id=1, hillas_intensity=99.0,
            hillas_fov_lon=np.degrees(0.5 / recorded_m), hillas_length=0.2, hillas_width=0.1, hillas_psi=10.0,
        )  # fmt: skip
    contents = read(made.path)
    assert known_type_of(contents.batches[0].camera) is lst
    assert contents.features()["hillas_fov_lon"][0] == pytest.approx(0.5 * lst.deg_per_m)


def test_camera_rotation_is_applied_as_in_ctapipe(made, read):
    with made:
        made["configuration/instrument/telescope/camera/geometry_Cam"].attrs["CAM_ROT"] = 90.0
        x_m = made["configuration/instrument/telescope/camera/geometry_Cam"]["pix_x"]
        made.images()
    np.testing.assert_allclose(read(made.path).batches[0].camera.pix_y_m, -x_m, atol=1e-12)


@pytest.mark.parametrize(
    "storage", [{}, {"compression": "gzip"}, {**hdf5plugin.Blosc()}, {**hdf5plugin.Blosc("zstd"), "fletcher32": True}]
)
def test_any_storage_and_chunk_size(storage, made, read, rng, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_ROWS_PER_BATCH", 5)
    charge_pe = np.concatenate([rng.integers(0, 2**30, (14, 560), np.int32).view(np.float32), np.ones((9, 560), "f4")])
    with made:
        made.images(image=charge_pe, odd_byte=np.uint8(255), storage=storage and {"chunks": (7,), **storage})
    np.testing.assert_array_equal(read(made.path).charge_pe, charge_pe)


def test_thrown_showers_are_counted_when_nothing_triggered(read, real_file, without_images):
    path = without_images(real_file(V7_FILES[0]))
    with h5py.File(path, "a") as file:
        del file["dl1/event"], file["simulation/event"]
    contents = read(path.rename(path.with_name("gamma.h5")))
    assert contents.batches == []
    assert [(run.n_thrown, run.primary_id) for run in contents.info.productions] == [(1000, 0)]


def test_a_telescope_with_parameters_only_is_read_beside_those_with_images(read, real_file, tmp_path):
    whole = read(path := real_file("ctapipe/proton_run202.v7.6.dl1.h5"))
    tel_id = whole.column("tel_id")[0]
    with h5py.File(copy := shutil.copyfile(path, tmp_path / "run.h5"), "a") as file:
        del file[f"dl1/event/telescope/images/tel_{tel_id:03d}"]
    assert sorted(read(copy).column("tel_id")) == sorted(whole.column("tel_id"))
