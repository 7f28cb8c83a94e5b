"""The loop over thrown showers: develop each once, look at it from each position and telescope, keep what triggers.

Numba checks only this file before it reuses the compiled loop, so a change to any kernel must raise VERSION.
"""

import numpy as np
from numba import njit
from numpy.random import Generator

from iact_assets.science.arrays import FloatArray, IntArray
from iact_assets.simulation.atmosphere import depth_at
from iact_assets.simulation.electronics import read_out, trigger
from iact_assets.simulation.emitters import Axis, empty_emitters
from iact_assets.simulation.focal_plane import View
from iact_assets.simulation.instrument import Electronics, Optics
from iact_assets.simulation.light_tables import LightTables
from iact_assets.simulation.shower import develop_shower
from iact_assets.simulation.slice_light import OUTLINE_ROWS, bound_slices, draw_slices, expect_slices, outline_slices
from iact_assets.simulation.track_light import draw_tracks, find_tracks

VERSION = "1.3"

_RESOLVED_GEV_M2 = 80.0  # a cascade of this energy times collecting area gives a few photoelectrons


@njit(cache=True, nogil=True, fastmath=True)
def expose(
    kind: int,
    energy_tev: FloatArray,
    cos_zenith: float,
    views: FloatArray,
    stations_m: FloatArray,
    min_telescopes: int,
    optics: Optics,
    electronics: Electronics,
    tables: LightTables,
    rng: Generator,
) -> tuple[IntArray, FloatArray]:
    """`views` holds the fields of View at the array's centre, shape (n_showers, reuse, 4).

    `stations_m` places each telescope from there: along the field's latitude, its longitude, and forwards.
    Returns the recorded images' places in an array of shape (n_showers, reuse, n_telescopes), flattened, and their
    charges and times, shape (n, 2, n_pixels).
    """
    n_pixels, reuse, n_telescopes = len(electronics.alive), views.shape[1], len(stations_m)
    axis = Axis(optics.site_height_m, cos_zenith, depth_at(optics.site_height_m) / cos_zenith)
    resolved_gev = _RESOLVED_GEV_M2 / (np.pi * optics.mirror_radius_m**2 * optics.efficiency)
    # An upward fluctuation from below this triggers too rarely to be worth drawing.
    faintest_pe = max(0.9 * electronics.trigger_pe * electronics.trigger_pixels, 0.6 * electronics.min_signal_pe)
    emitters = empty_emitters()
    slice_pe = np.empty(len(emitters.slices), np.float32)
    outline = np.empty((OUTLINE_ROWS, len(emitters.slices)), np.float32)
    seen_tracks = np.empty_like(emitters.tracks)
    pixels = np.empty((n_pixels + 1, 2))
    places = np.empty(256, np.int64)
    images = np.empty((len(places), 2, n_pixels), np.float32)
    n_images = 0
    for shower in range(len(views)):
        develop_shower(emitters, axis, kind, 1e3 * energy_tev[shower], resolved_gev, tables.radiating_share, rng)
        outline_slices(emitters, tables.envelope, outline)
        for use in range(reuse):
            x, y, lat, lon = views[shower, use, 0], views[shower, use, 1], views[shower, use, 2], views[shower, use, 3]
            first_image = n_images
            for telescope in range(n_telescopes):
                if n_images - first_image + n_telescopes - telescope < min_telescopes:
                    break
                up, right, forwards = stations_m[telescope, 0], stations_m[telescope, 1], stations_m[telescope, 2]
                view = View(x + up - lat * forwards, y + right - lon * forwards, lat, lon)
                n_seen, tracks_pe = find_tracks(emitters, view, optics, seen_tracks)
                if tracks_pe + bound_slices(outline, emitters.counts[1], view, optics) < faintest_pe:
                    continue
                if tracks_pe + expect_slices(emitters, view, optics, tables.density, slice_pe) < faintest_pe:
                    continue
                pixels[:] = 0
                draw_tracks(seen_tracks[:n_seen], view, optics, pixels, rng)
                draw_slices(emitters, view, optics, tables, slice_pe, pixels, rng)
                if n_images == len(images):
                    places, images = np.concatenate((places, places)), np.concatenate((images, images))
                if trigger(pixels, electronics, images[n_images, 0], rng):
                    read_out(pixels, electronics, images[n_images, 0], images[n_images, 1], rng)
                    places[n_images] = (shower * reuse + use) * n_telescopes + telescope
                    n_images += 1
            if n_images - first_image < min_telescopes:
                n_images = first_image
    return places[:n_images], images[:n_images]


@njit(cache=True, nogil=True)
def pedestal_images(n_images: int, electronics: Electronics, rng: Generator) -> FloatArray:
    """Sky noise alone, in the shape that `expose` returns."""
    n_pixels = len(electronics.alive)
    images, dark = np.empty((n_images, 2, n_pixels), np.float32), np.zeros((n_pixels + 1, 2))
    for image in images:
        read_out(dark, electronics, image[0], image[1], rng)
    return images
