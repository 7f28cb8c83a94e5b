"""What a run looked like, gathered as its batches go by: rate, noise, dead pixels and image shapes."""

import numpy as np

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.columns import GAMMA
from iact_assets.science.dark_pixels import DarkLevel, dark_level
from iact_assets.science.events import SHOWER_EVENT_TYPES, EventBatch
from iact_assets.science.file_facts import RunSummary
from iact_assets.science.processing import ProcessedBatch

INTENSITY_EDGES_PE = np.logspace(1, 5, 21)
SHAPE_BAND_PE = (200, 2000)
"""Shapes are compared in one band of intensity, so that the simulated spectrum matters little."""
_SHAPE_EDGES_DEG = np.geomspace(0.03, 1.5, 21)
_IMAGES_SAMPLED = 64
_DARK_PIXELS_SAMPLED, _BATCHES_PER_DARK_LEVEL = 60_000, 16
_NORMAL_MAD = 0.6745


class RunStatistics:
    def __init__(self) -> None:
        self._histograms = {name: np.zeros(20, np.int64) for name in ("intensity", "hillas_width", "hillas_length")}
        self._n_showers = self._n_timed = self._n_pointed = 0
        self._first_time, self._last_time, self._zenith_sum = np.inf, -np.inf, 0.0
        self._telescopes: set[int] = set()
        self._noise_pe: float | None = None
        self._n_dead: int | None = None
        self._n_pixels = self._n_batches = 0
        self._dark_levels: list[DarkLevel] = []
        self._quantiles_pe: list[float] = []

    def add(self, batch: EventBatch, processed: ProcessedBatch) -> None:
        events, kept = processed.events, processed.kept.columns
        is_shower = np.isin(events["event_type"], SHOWER_EVENT_TYPES)
        times, altitudes = (_finite(events[name][is_shower]) for name in ("trigger_time", "pointing_alt"))
        self._n_showers += int(is_shower.sum())
        self._n_timed += len(times)
        self._first_time = float(times.min(initial=self._first_time))
        self._last_time = float(times.max(initial=self._last_time))
        self._n_pointed += len(altitudes)
        self._zenith_sum += float(np.sum(90 - altitudes))
        self._telescopes.update(np.unique(events["tel_id"]).tolist())

        self._histograms["intensity"] += _histogram(kept["hillas_intensity"], INTENSITY_EDGES_PE)
        for name, counts in shape_histograms(kept, kept["true_shower_primary_id"] != GAMMA).items():
            self._histograms[name] += counts
        if self._noise_pe is None and batch.charge_pe is not None and not batch.already_cleaned:
            self._measure_pixels(batch, batch.charge_pe, is_shower)
        if batch.charge_pe is not None and not batch.already_cleaned and is_shower.any():
            self._measure_dark_level(batch, batch.charge_pe, np.flatnonzero(is_shower))

    def _measure_dark_level(self, batch: EventBatch, charge_pe: FloatArray, rows: IntArray) -> None:
        """Ever more seldom, so that it costs little and yet a flash at the file's start does not decide."""
        self._n_batches += 1
        if self._n_batches > 3 and self._n_batches % _BATCHES_PER_DARK_LEVEL:
            return
        sample = charge_pe[rows[:: 1 + len(rows) * self._n_pixels // _DARK_PIXELS_SAMPLED]]
        dead = batch.pedestals.dead if batch.pedestals else ~sample.any(axis=0)
        if level := dark_level(sample, batch.camera.neighbors, dead):
            self._dark_levels.append(level)
        if batch.pedestals:
            self._quantiles_pe.append(batch.pedestals.quantile95_pe)

    def _measure_pixels(self, batch: EventBatch, charge_pe: FloatArray, is_shower: BoolArray) -> None:
        self._n_pixels = batch.camera.n_pixels
        is_read = np.isfinite(charge_pe) & (charge_pe != 0)
        if batch.pedestals is not None:
            self._n_dead = int(batch.pedestals.dead.sum())
        elif len(batch) >= _IMAGES_SAMPLED:
            self._n_dead = int(np.sum(~is_read.any(axis=0)))
        # From the shower images, so that runs and simulations without pedestal events compare like with like.
        # Few pixels see the shower, so the median deviation is that of the sky and electronics.
        rows = np.flatnonzero(is_shower)[:_IMAGES_SAMPLED]
        if len(rows) and is_read[rows].mean() > 0.5:
            sample = charge_pe[rows][is_read[rows]]
            self._noise_pe = float(np.median(np.abs(sample - np.median(sample)))) / _NORMAL_MAD
        elif len(rows):
            self._noise_pe = np.nan  # noise pixels were removed

    def summary(self) -> RunSummary:
        duration_s = float(self._last_time - self._first_time)
        has_rate = self._n_timed > 1 and duration_s > 0
        return {
            "rate_hz": (self._n_timed - 1) / duration_s / len(self._telescopes) if has_rate else None,
            "zenith_deg": self._zenith_sum / self._n_pointed if self._n_pointed else None,
            "pedestal_noise_pe": self._noise_pe if self._noise_pe and self._noise_pe > 0 else None,
            "dark_level": np.median(self._dark_levels, axis=0).tolist() if self._dark_levels else None,
            "pedestal_quantile95_pe": float(np.median(self._quantiles_pe)) if self._quantiles_pe else None,
            "n_dead_pixels": self._n_dead,
            "n_pixels": self._n_pixels,
            "n_showers": self._n_showers,
            "intensity": self._histograms["intensity"].tolist(),
            "hillas_width": self._histograms["hillas_width"].tolist(),
            "hillas_length": self._histograms["hillas_length"].tolist(),
        }


def shape_histograms(images: Columns, is_wanted: BoolArray | bool = True) -> dict[str, list[int]]:
    intensity = images["hillas_intensity"]
    rows = (intensity >= SHAPE_BAND_PE[0]) & (intensity < SHAPE_BAND_PE[1]) & is_wanted
    return {
        name: _histogram(images[name][rows], _SHAPE_EDGES_DEG).tolist() for name in ("hillas_width", "hillas_length")
    }


def _finite(values: FloatArray) -> FloatArray:
    return values[np.isfinite(values)]


def _histogram(values: FloatArray, edges: FloatArray) -> np.ndarray:
    """The outer bins take what lies beyond them."""
    return np.bincount(np.searchsorted(edges[1:-1], values, side="right"), minlength=len(edges) - 1)
