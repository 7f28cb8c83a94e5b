"""The photoelectrons that single tracks give one telescope. Each track leaves a ring of light on the ground."""

import math

import numpy as np
from numba import njit
from numpy.random import Generator
from numpy.typing import NDArray

from iact_assets.science.arrays import FloatArray
from iact_assets.simulation.emitters import Emitters
from iact_assets.simulation.focal_plane import View, arrival_ns, pixel_under, psf_variance
from iact_assets.simulation.instrument import Optics


@njit(cache=True, fastmath=True)
def find_tracks(emitters: Emitters, view: View, optics: Optics, seen: NDArray[np.void]) -> tuple[int, float]:
    """Puts in `seen` the tracks whose ring touches the mirror. Returns their number, and about their photoelectrons."""
    view_r = math.sqrt(view.x**2 + view.y**2)
    n_seen, total_pe = 0, 0.0
    for index in range(emitters.counts[0]):
        track = emitters.tracks[index]
        reach = track["cone"] * (track["z"] + track["length"] / 2) + optics.mirror_radius_m
        if abs(track["ground_r"] - view_r) > reach or (track["copies"] == 1 and not _shines_in(track, view, optics)):
            continue
        first, last = _copies_near(track, view, view_r, reach)
        for copy in range(first, last + 1):
            seen[n_seen] = track
            if copy != 0:
                _turn(seen[n_seen], 2 * np.pi * copy / track["copies"])
            if _shines_in(seen[n_seen], view, optics) and n_seen < len(seen) - 1:
                total_pe += _sector_pe(seen[n_seen], view, optics)
                n_seen += 1
    return n_seen, total_pe


@njit(cache=True, fastmath=True, inline="always")
def _copies_near(track: np.void, view: View, view_r: float, reach: float) -> tuple[int, int]:
    """The first and last copy that can land within `reach` of the telescope."""
    spare = reach**2 - (track["ground_r"] - view_r) ** 2
    diameter = 4 * track["ground_r"] * view_r
    if track["copies"] == 1 or spare >= diameter:
        return 0, track["copies"] - 1
    x, y = track["ground_x"], track["ground_y"]
    towards = math.atan2(x * view.y - y * view.x, x * view.x + y * view.y)
    half_angle, per_rad = 2 * math.asin(math.sqrt(max(spare, 0.0) / diameter)), track["copies"] / (2 * np.pi)
    return math.ceil((towards - half_angle) * per_rad), math.floor((towards + half_angle) * per_rad)


@njit(cache=True, fastmath=True, inline="always")
def _turn(track: np.void, azimuth: float) -> None:
    cos, sin = math.cos(azimuth), math.sin(azimuth)
    x, y, slope_x, slope_y = track["ground_x"], track["ground_y"], track["slope_x"], track["slope_y"]
    track["ground_x"], track["ground_y"] = cos * x - sin * y, sin * x + cos * y
    track["slope_x"], track["slope_y"] = cos * slope_x - sin * slope_y, sin * slope_x + cos * slope_y


@njit(cache=True, fastmath=True, inline="always")
def _shines_in(track: np.void, view: View, optics: Optics) -> bool:
    off_axis = (view.lat - track["slope_x"]) ** 2 + (view.lon - track["slope_y"]) ** 2
    if off_axis > (optics.field_radius + track["cone"]) ** 2:
        return False
    squared = (track["ground_x"] - view.x) ** 2 + (track["ground_y"] - view.y) ** 2
    middle, half = track["cone"] * track["z"], track["cone"] * track["length"] / 2 + optics.mirror_radius_m
    return max(middle - half, 0.0) ** 2 <= squared < (middle + half) ** 2


@njit(cache=True, fastmath=True, inline="always")
def _lit_sector(track: np.void, view: View, optics: Optics) -> tuple[float, float, float]:
    """The part of the ring around the mirror: inner and outer radius, and half its opening angle."""
    distance = math.sqrt((track["ground_x"] - view.x) ** 2 + (track["ground_y"] - view.y) ** 2)
    near = max(track["cone"] * (track["z"] - track["length"] / 2), distance - optics.mirror_radius_m, 0.0)
    far = min(track["cone"] * (track["z"] + track["length"] / 2), distance + optics.mirror_radius_m)
    half_angle = math.asin(optics.mirror_radius_m / distance) if distance > optics.mirror_radius_m else np.pi
    return near, max(far, near), half_angle


@njit(cache=True, fastmath=True, inline="always")
def _sector_pe(track: np.void, view: View, optics: Optics) -> float:
    near, far, half_angle = _lit_sector(track, view, optics)
    return track["photons_per_m"] * optics.efficiency * (far - near) / track["cone"] * half_angle / np.pi


@njit(cache=True, fastmath=True)
def draw_tracks(tracks: NDArray[np.void], view: View, optics: Optics, pixels: FloatArray, rng: Generator) -> None:
    """Photon by photon across the mirror, so a near muon gives a ring and a far one an arc."""
    for track in tracks:
        near, far, half_angle = _lit_sector(track, view, optics)
        dx, dy, cone = view.x - track["ground_x"], view.y - track["ground_y"], track["cone"]
        towards = math.atan2(dy, dx)
        for _ in range(rng.poisson(_sector_pe(track, view, optics))):
            radius, azimuth = near + (far - near) * rng.random(), towards + half_angle * (2 * rng.random() - 1)
            cos, sin = math.cos(azimuth), math.sin(azimuth)
            mirror_x, mirror_y = radius * cos - dx, radius * sin - dy
            if mirror_x**2 + mirror_y**2 > optics.mirror_radius_m**2:
                continue
            slope_x, slope_y = track["slope_x"] + cone * cos, track["slope_y"] + cone * sin
            lat = view.lat - slope_x + mirror_x * optics.per_focus_distance_m
            lon = view.lon - slope_y + mirror_y * optics.per_focus_distance_m
            blur = math.sqrt(psf_variance(lat, lon, optics) + track["scatter"] ** 2)
            lat, lon = lat + blur * rng.standard_normal(), lon + blur * rng.standard_normal()
            pixel = pixel_under(lat, lon, optics, len(pixels) - 1)
            pixels[pixel, 0] += 1
            pixels[pixel, 1] += arrival_ns(track, radius / cone, slope_x**2 + slope_y**2)
