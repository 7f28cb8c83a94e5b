"""Cuts on gammaness and theta that keep a fixed share of the gammas at every reconstructed energy."""

from dataclasses import dataclass

import numpy as np
from astropy import units as u
from pyirf.cuts import calculate_percentile_cut

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.settings import AnalysisSettings, refuse_overlap, touching_radius_deg
from iact_assets.analysis.thrown import Sample, true_offset_deg
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.columns import VALIDATION

MIN_GAMMAS_PER_BIN = 10
_POINTING_MARGIN = 0.95


@dataclass(frozen=True)
class Cuts:
    """One value for each bin of reconstructed energy. Events outside the bins fail.

    `min_gammaness` is NaN for a model that does not separate gammas from hadrons.
    """

    energy_edges_tev: FloatArray
    min_gammaness: FloatArray
    max_theta_deg: FloatArray
    wobble_offset_deg: float
    n_off_regions: int

    def bin_of(self, reco_energy: FloatArray) -> IntArray:
        """-1 outside the bins."""
        bins = np.searchsorted(self.energy_edges_tev, reco_energy, side="right") - 1
        return np.where(bins < len(self.max_theta_deg), bins, -1)

    def is_gamma_like(self, columns: Columns) -> BoolArray:
        bins = self.bin_of(columns["reco_energy"])
        if np.isnan(self.min_gammaness).all():
            return bins >= 0
        return (bins >= 0) & (columns["gammaness"] >= self.min_gammaness[bins])

    def theta_cut_deg(self, reco_energy: FloatArray) -> FloatArray:
        """0 outside the bins."""
        return np.append(self.max_theta_deg, 0)[self.bin_of(reco_energy)]

    def selects(self, simulated: Columns) -> BoolArray:
        """Both cuts, with theta measured from the true direction."""
        return self.is_gamma_like(simulated) & (theta_deg(simulated) < self.theta_cut_deg(simulated["reco_energy"]))


def choose_cuts(gammas: Sample, settings: AnalysisSettings, wobble_offset_deg: float) -> Cuts:
    """From the validation gammas in the central field. A bin with too few takes its nearest neighbour's cut."""
    largest_theta = settings.max_theta_deg or _POINTING_MARGIN * touching_radius_deg(
        settings.n_off_regions, wobble_offset_deg
    )
    refuse_overlap(settings.n_off_regions, largest_theta, wobble_offset_deg)
    if not len(gammas):
        raise MissingInputError("no cuts: there are no simulated gammas of known energy and direction")
    columns = gammas.take((gammas.columns["split"] == VALIDATION) & in_central_field(gammas, wobble_offset_deg)).columns
    for name, what in (("reco_energy", "energies"), ("reco_fov_lon", "directions")):
        if name not in columns or np.isnan(gammas.columns[name]).all():
            raise MissingInputError(f"no cuts: the model does not reconstruct {what}")

    per_decade = settings.energy_bins_per_decade
    low, high = np.log10(gammas.energy_range_tev) * per_decade
    edges = 10 ** (np.arange(np.floor(low + 1e-6), max(np.ceil(high - 1e-6), np.floor(low) + 1) + 1) / per_decade)
    energy, gammaness = columns["reco_energy"], columns.get("gammaness")
    min_gammaness = np.full(len(edges) - 1, np.nan)
    if gammaness is not None and np.isfinite(gammaness).any():
        min_gammaness = _quantile_per_bin(gammaness, energy, edges, 1 - settings.gamma_efficiency)
    unlimited = np.full(len(edges) - 1, np.inf)
    passed = Cuts(edges, min_gammaness, unlimited, wobble_offset_deg, settings.n_off_regions).is_gamma_like(columns)
    max_theta = _quantile_per_bin(theta_deg(columns)[passed], energy[passed], edges, settings.theta_efficiency)
    return Cuts(edges, min_gammaness, np.minimum(max_theta, largest_theta), wobble_offset_deg, settings.n_off_regions)


def in_central_field(gammas: Sample, wobble_offset_deg: float) -> BoolArray:
    """What stands in for a source at the wobble offset: diffuse gammas within twice that, or all point-like ones."""
    central = true_offset_deg(gammas.columns) < 2 * wobble_offset_deg
    return central if gammas.is_diffuse or central.any() else np.ones(len(gammas), bool)


def theta_deg(simulated: Columns) -> FloatArray:
    return np.hypot(*(simulated[f"reco_fov_{axis}"] - simulated[f"true_fov_{axis}"] for axis in ("lon", "lat")))


def nearest_filled(is_filled: BoolArray) -> IntArray:
    """For each position, the nearest one that is filled. At least one must be."""
    filled = np.flatnonzero(is_filled)
    return filled[np.abs(np.arange(len(is_filled))[:, None] - filled).argmin(axis=1)]


def _quantile_per_bin(values: FloatArray, energy_tev: FloatArray, edges_tev: FloatArray, share: float) -> FloatArray:
    if np.histogram(energy_tev, edges_tev)[0].max() < MIN_GAMMAS_PER_BIN:
        raise MissingInputError(
            f"no cuts: no energy bin has {MIN_GAMMAS_PER_BIN} validation gammas near the camera centre; add gammas"
        )
    table = calculate_percentile_cut(
        values.astype(np.float64),
        energy_tev * u.TeV,
        edges_tev * u.TeV,
        fill_value=np.nan,
        percentile=100 * share,
        min_events=MIN_GAMMAS_PER_BIN,
    )
    cuts = np.asarray(table["cut"])
    return cuts[nearest_filled(np.isfinite(cuts))]
