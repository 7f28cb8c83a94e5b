import numpy as np
import pytest
from ctapipe import image as oracle
from ctapipe.containers import IntensityStatisticsContainer, PeakTimeStatisticsContainer
from ctapipe.coordinates import TelescopeFrame
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.columns import PARAMETER_COLUMNS
from iact_assets.science.events import EventBatch
from iact_assets.science.grids import symmetries
from iact_assets.science.known_cameras import lst_camera
from iact_assets.science.processing import process_batch


def processed(camera, charge_pe, peak_time_ns=None, already_cleaned=False):
    columns = {"event_id": np.arange(len(charge_pe))}
    return process_batch(EventBatch(camera, columns, charge_pe, peak_time_ns, already_cleaned), Cleaning()).kept


def ctapipe_parameters(geometry, charge_pe, peak_time_ns, mask):
    selected, charges = geometry[mask], charge_pe[mask]
    hillas = oracle.hillas_parameters(selected, charges)
    containers = [
        hillas,
        oracle.leakage_parameters(geometry, charge_pe, mask),
        oracle.concentration_parameters(selected, charges, hillas),
        oracle.morphology_parameters(geometry, mask),
        # In double precision: ctapipe's own single-precision moments are only good to 1e-4.
        oracle.descriptive_statistics(charges.astype(float), IntensityStatisticsContainer),
        oracle.descriptive_statistics(peak_time_ns[mask].astype(float), PeakTimeStatisticsContainer),
    ]
    values = {name: value for container in containers for name, value in container.items(add_prefix=True)}
    return {name: value.to_value("deg") if hasattr(value, "unit") else value for name, value in values.items()}


@pytest.mark.filterwarnings("ignore:Neighbor matrix is not symmetric")
def test_parameters_are_ctapipes(camera_pair, shower_images):
    camera, geometry = camera_pair
    geometry = geometry.transform_to(TelescopeFrame())
    charge_pe, peak_time_ns = shower_images(camera, 60)
    kept = processed(camera, charge_pe, peak_time_ns)
    masks = kept.images.dense_charge(camera.n_pixels) > 0
    theirs = [
        ctapipe_parameters(geometry, charge_pe[row], peak_time_ns[row], mask)
        for row, mask in zip(kept.columns["event_id"], masks, strict=True)
    ]
    assert len(theirs) > 40
    assert kept.columns["leakage_pixels_width_1"].max() > 0
    for name in PARAMETER_COLUMNS.keys() - {"timing_slope", "timing_intercept", "timing_deviation"}:
        np.testing.assert_allclose(kept.columns[name], [row[name] for row in theirs], 1e-5, 1e-7, err_msg=name)


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 100.893])
def test_three_pixels_in_a_row(angle_deg):
    points = 0.3 + 0.2j + np.array([-0.05, 0, 0.05]) * np.exp(1j * np.radians(angle_deg))
    camera = Camera.from_positions("row", points.real, points.imag, 28.0)
    columns = processed(camera, np.array([[10, 20, 10]], np.float32)).columns
    assert columns["hillas_width"][0] == 0
    assert columns["hillas_length"][0] / camera.deg_per_m == pytest.approx(0.035355, abs=1e-6)
    assert not any(np.isinf(values).any() for values in columns.values())
    undefined = {name for name in PARAMETER_COLUMNS if np.isnan(columns[name][0]) and "tim" not in name}
    assert undefined == {"hillas_width_uncertainty"}


def test_half_turn_keeps_psi_and_reverses_skewness(shower_images):
    camera = lst_camera()
    charge_pe, peak_time_ns = shower_images(camera, 30)
    order = symmetries(camera)[3].destination
    before = processed(camera, charge_pe, peak_time_ns).columns
    after = processed(camera, charge_pe[:, order].copy(), peak_time_ns[:, order].copy()).columns
    assert np.abs(before["hillas_skewness"]).max() > 0.2
    assert (np.abs(before["hillas_psi"]) <= 90).all()
    np.testing.assert_allclose(after["hillas_psi"], before["hillas_psi"], atol=1e-3)
    for name in ("hillas_skewness", "hillas_fov_lon", "hillas_fov_lat"):
        np.testing.assert_allclose(after[name], -before[name], atol=1e-5)


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.sampled_from([0.25, 2.0, 1024.0]))
def test_shapes_depend_on_neither_turn_nor_brightness(seed, turn, gain):
    camera, rng = lst_camera(), np.random.default_rng(seed)
    charge_pe = (rng.exponential(20, (4, camera.n_pixels)) * (rng.random((4, camera.n_pixels)) < 0.1)).astype(
        np.float32
    )
    turned_pe = np.zeros_like(charge_pe)
    turned_pe[:, symmetries(camera)[turn].destination] = gain * charge_pe
    before, after = (processed(camera, images, already_cleaned=True).columns for images in (charge_pe, turned_pe))
    np.testing.assert_allclose(after["hillas_intensity"], gain * charge_pe.sum(axis=1), rtol=1e-5)
    for name in ("hillas_length", "hillas_width", "hillas_r", "leakage_intensity_width_2", "morphology_n_islands"):
        np.testing.assert_allclose(after[name], before[name], rtol=1e-5, err_msg=name)
    assert (before["hillas_width"] <= before["hillas_length"]).all()


def test_islands_by_size():
    camera = lst_camera()
    points = camera.pix_x_m + 1j * camera.pix_y_m
    charge_pe = np.zeros((1, camera.n_pixels), np.float32)
    for centre, n_pixels in ((0.7, 1), (0.7j, 2), (0, 3), (-0.7, 50), (-0.7j, 51)):
        charge_pe[0, np.argsort(abs(points - centre))[:n_pixels]] = 20
    columns = processed(camera, charge_pe, already_cleaned=True).columns
    assert [columns[f"morphology_n_{kind}islands"][0] for kind in ("", "small_", "medium_", "large_")] == [5, 2, 2, 1]
