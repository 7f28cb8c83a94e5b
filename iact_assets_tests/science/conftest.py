import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from ctapipe.coordinates import CameraFrame
from ctapipe.instrument import CameraGeometry

from iact_assets.readers.cameras import read_camera
from iact_assets.science.camera import Camera

GEOMETRY_FILES = ("CHEC", "FACT", "FlashCam", "HESS-I", "LSTCam", "MAGICCam", "NectarCam", "VERITAS")


def _mixed_sizes():
    """Small pixels inside and large ones around them, so that being neighbours is not mutual."""
    cells = np.array([q + r * np.exp(1j * np.pi / 3) for q in range(-12, 13) for r in range(-12, 13)])
    points = np.concatenate([cells[abs(cells) < 6.1], 2.1 * cells[(abs(cells) > 3.3) & (abs(cells) < 7.1)]]) * 0.03
    points += np.random.default_rng(1).normal(0, 1e-4, len(points)) * np.exp(1j * np.arange(len(points)))
    area = np.where(abs(points) < 0.19, 7e-4, 3e-3)
    return points.real, points.imag, area


@pytest.fixture(scope="session", params=[*GEOMETRY_FILES, "square", "round", "mixed sizes"])
def camera_pair(request, real_file):
    """One camera as ours and as ctapipe's, each built by its own code."""
    if request.param in GEOMETRY_FILES:
        path = real_file(f"cameras/{request.param}.camgeom.fits.gz")
        camera, table = read_camera(path), Table.read(path)
        table.meta["TAB_VER"] = "2.0"
        geometry = CameraGeometry.from_table(table)
    elif request.param == "square":
        geometry = CameraGeometry.make_rectangular(20, 24, (-0.5, 0.45), (-0.6, 0.55))
        geometry.rotate(17 * u.deg)
        camera = Camera.from_positions("square", geometry.pix_x.value, geometry.pix_y.value, 10.0)
    else:
        x, y, area = _mixed_sizes()
        is_round = request.param == "round"
        x, y, area = (values[area < 1e-3] if is_round else values for values in (x, y, area))
        shape = "circle" if is_round else "hexagon"
        geometry = CameraGeometry("made", np.arange(len(x)), x * u.m, y * u.m, area * u.m**2, shape)
        camera = Camera("made", x, y, area, "hexagon", 10.0, 10.0, round_pixels=is_round)
    geometry.frame = CameraFrame(focal_length=camera.effective_focal_length_m * u.m)
    with warnings.catch_warnings(action="ignore"):
        geometry.neighbor_matrix  # noqa: B018  (warns, once, of the mixed sizes)
    return camera, geometry


@pytest.fixture
def shower_images(rng):
    """Makes noisy, skewed ellipses with a time gradient and a few stray times: (charge_pe, peak_time_ns)."""

    def make(camera, n_images):
        points = camera.pix_x_m + 1j * camera.pix_y_m
        pitch = np.sqrt(np.median(camera.pix_area_m2))
        centre = rng.choice(points, (n_images, 1)) + rng.normal(0, pitch, (n_images, 1))
        local = (points - centre) / pitch * np.exp(2j * np.pi * rng.random((n_images, 1)))
        length = rng.uniform(1.5, 4, (n_images, 1)) * np.where(local.real > 0, 1.4, 1)
        light = 10 ** rng.uniform(1.2, 2.8, (n_images, 1)) * np.exp(-((local.real / length) ** 2 + local.imag**2) / 2)
        charge_pe = rng.poisson(light) + rng.normal(0, 2.5, light.shape)
        peak_time_ns = 15 + rng.normal(0, 0.5, (n_images, 1)) * local.real + rng.normal(0, 0.4, light.shape)
        peak_time_ns = np.where(rng.random(light.shape) < 0.03, rng.uniform(0, 40, light.shape), peak_time_ns)
        return charge_pe.astype(np.float32), peak_time_ns.astype(np.float32)

    return make
