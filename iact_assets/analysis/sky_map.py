"""Counts around a source, and the background expected if acceptance depends only on the camera offset."""

import numpy as np
from scipy.signal import convolve2d
from scipy.special import xlogy

from iact_assets.analysis.sky import unit_vectors
from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.file_facts import Target

MAP_BINS = 61
HALF_WIDTH_IN_OFFSETS = 2.5
_EXCLUDED_IN_OFFSETS = 0.7
_MIN_BACKGROUND = 0.5


def map_counts(events: Columns, source: Target, wobble_offset_deg: float) -> FloatArray:
    """Counts and background, shape (2, north, east), on the plane tangent at the source. Maps of chunks add up.

    Each event away from the source is spread evenly over the circle through it about its pointing.
    """
    position, pointing = (_on_plane(events[f"{of}_ra"], events[f"{of}_dec"], source) for of in ("reco", "pointing"))
    half_width = HALF_WIDTH_IN_OFFSETS * wobble_offset_deg
    offset = np.maximum(np.abs(pointing), 1e-9)
    excluded = _EXCLUDED_IN_OFFSETS * np.minimum(offset, wobble_offset_deg)
    radius = np.maximum(np.abs(position - pointing), 1e-9)
    cos_half_arc = (radius**2 + offset**2 - excluded**2) / (2 * radius * offset)
    weights = (np.abs(position) > excluded) / (1 - np.arccos(np.clip(cos_half_arc, -1, 1)) / np.pi)

    n_turns = int(np.clip(1e6 // max(len(position), 1), 20, 60))
    # Successive events start at different angles, so that even few turns cover the circles.
    arms = radius * np.exp(2j * np.pi * 0.618034 * np.arange(len(position)))
    turned = (pointing + arms * np.exp(2j * np.pi * turn / n_turns) for turn in range(n_turns))
    background = sum(_histogram(places, weights / n_turns, half_width) for places in turned)
    return np.array([_histogram(position, np.ones(len(position)), half_width), background])


def significance_map(maps: FloatArray, wobble_offset_deg: float, radius_deg: float) -> FloatArray:
    """Signed likelihood-ratio significance within the radius of each bin, taking the background as known."""
    radius_bins = max(1.0, radius_deg * MAP_BINS / (2 * HALF_WIDTH_IN_OFFSETS * wobble_offset_deg))
    steps = np.arange(-int(radius_bins), int(radius_bins) + 1)
    disc = np.hypot(steps[:, None], steps) <= radius_bins
    counts, background = (convolve2d(values, disc, mode="same") for values in maps)
    background = np.where(background > _MIN_BACKGROUND, background, np.nan)
    excess = counts - background
    return np.sign(excess) * np.sqrt(2 * np.abs(xlogy(counts, counts / background) - excess))


def _on_plane(ra_deg: FloatArray, dec_deg: FloatArray, source: Target) -> np.ndarray:
    """East + i north, in degrees from the source; NaN on the far side of the sky."""
    towards, east, up = unit_vectors(ra_deg - source.ra_deg, dec_deg)
    cos, sin = np.cos(np.radians(source.dec_deg)), np.sin(np.radians(source.dec_deg))
    forward = towards * cos + up * sin
    return (east + 1j * (up * cos - towards * sin)) * np.degrees(1 / np.where(forward > 0, forward, np.nan))


def _histogram(places: np.ndarray, weights: FloatArray, half_width_deg: float) -> FloatArray:
    inside = (np.abs(places.real) < half_width_deg) & (np.abs(places.imag) < half_width_deg)
    scaled = (places[inside] / half_width_deg + 1 + 1j) * MAP_BINS / 2
    row, column = (np.minimum(part.astype(np.int64), MAP_BINS - 1) for part in (scaled.imag, scaled.real))
    return np.bincount(row * MAP_BINS + column, weights[inside], MAP_BINS**2).reshape(MAP_BINS, MAP_BINS).astype(float)
