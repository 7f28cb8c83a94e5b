"""A camera, its telescope and any mismatch, in the plain numbers that the kernels take. Angles are in radians."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from iact_assets.science.arrays import BoolArray, IntArray
from iact_assets.science.camera import Camera
from iact_assets.simulation.settings import SimulationSettings
from iact_assets.simulation.telescopes import Telescope, field_radius_deg

_CELLS_PER_PIXEL_WIDTH = 12
_MOST_CELLS = 2048
_CORNER_PER_WIDTH = {"hexagon": 1 / np.sqrt(3), "square": 1 / np.sqrt(2)}


class Optics(NamedTuple):
    site_height_m: float
    mirror_radius_m: float
    efficiency: float
    psf: float
    psf_growth: float
    per_focus_distance_m: float
    field_radius: float
    cells_per_rad: float
    pixel_at: IntArray
    """The pixel under each cell of a fine square raster over (latitude, longitude); n_pixels where there is none."""


class Electronics(NamedTuple):
    noise_pe: float
    peak_search_bias: float
    records_time: bool
    gate_ns: float
    trigger_pe: float
    trigger_pixels: int
    min_signal_pe: float
    neighbors: IntArray
    alive: BoolArray


def build_optics(camera: Camera, telescope: Telescope, settings: SimulationSettings) -> Optics:
    pixel_at = _pixel_raster(camera)
    field_radius = float(np.radians(field_radius_deg(camera)))
    return Optics(
        site_height_m=telescope.site.height_m,
        mirror_radius_m=float(np.sqrt(telescope.mirror_area_m2 / np.pi)),
        efficiency=telescope.efficiency * settings.throughput,
        psf=float(np.radians(np.hypot(telescope.psf_deg, settings.blur_deg))),
        psf_growth=telescope.psf_growth,
        per_focus_distance_m=1 / telescope.focus_distance_m,
        field_radius=field_radius,
        cells_per_rad=len(pixel_at) / (2 * field_radius),
        pixel_at=pixel_at,
    )


def build_electronics(
    camera: Camera, telescope: Telescope, settings: SimulationSettings, rng: np.random.Generator
) -> Electronics:
    n_dead = round(settings.dead_pixel_share * camera.n_pixels)
    sky_noise_pe = telescope.sky_noise_pe * np.sqrt(settings.sky_noise_factor)
    return Electronics(
        noise_pe=float(np.hypot(sky_noise_pe, telescope.electronic_noise_pe)),
        peak_search_bias=telescope.peak_search_bias,
        records_time=telescope.records_time,
        gate_ns=telescope.gate_ns,
        trigger_pe=telescope.trigger_pe,
        trigger_pixels=telescope.trigger_pixels,
        min_signal_pe=float(settings.min_signal_pe),
        neighbors=np.ascontiguousarray(camera.neighbors),
        alive=rng.permutation(camera.n_pixels) >= n_dead,
    )


@lru_cache(maxsize=4)
def _pixel_raster(camera: Camera) -> IntArray:
    radius_deg = field_radius_deg(camera)
    n_cells = min(int(2 * radius_deg / camera.pixel_width_deg.min() * _CELLS_PER_PIXEL_WIDTH), _MOST_CELLS)
    centres_deg = ((np.arange(n_cells) + 0.5) / n_cells * 2 - 1) * radius_deg
    cells = np.stack(np.meshgrid(centres_deg, centres_deg, indexing="ij"), axis=-1)
    reach_deg = camera.pixel_width_deg * _CORNER_PER_WIDTH[camera.pixel_shape]
    pixels = KDTree(np.column_stack([camera.fov_lat_deg, camera.fov_lon_deg]))
    distance, pixel = pixels.query(cells, distance_upper_bound=reach_deg.max())
    return np.where(distance <= np.append(reach_deg, 0)[pixel], pixel, camera.n_pixels).astype(np.uint16)
