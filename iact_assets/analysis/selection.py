"""Cuts on gammaness and theta that keep a fixed share of the gammas at every reconstructed energy."""

from dataclasses import dataclass

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.settings import AnalysisSettings, refuse_overlap, touching_radius_deg
from iact_assets.analysis.thrown import Sample, true_offset_deg
from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray
from iact_assets.science.columns import VALIDATION

MIN_GAMMAS_PER_BIN = 10
_POINTING_MARGIN = 0.95
_TOO_FEW = f"no cuts: no energy bin has {MIN_GAMMAS_PER_BIN} held-out gammas near the camera centre; add gammas"


@dataclass(frozen=True)
class Cuts:
    """One value for each bin of reconstructed energy. Events outside the bins fail.

    `min_gammaness` is NaN for a model that does not separate gammas from hadrons. A run's cuts also have a threshold,
    and a factor for the model's energies, which is applied before the cuts are.
    """

    energy_edges_tev: FloatArray
    min_gammaness: FloatArray
    max_theta_deg: FloatArray
    wobble_offset_deg: float
    n_off_regions: int
    min_intensity_pe: float = 0.0
    energy_scale: float = 1.0

    def bin_of(self, reco_energy: FloatArray) -> IntArray:
        """-1 outside the bins."""
        bins = np.searchsorted(self.energy_edges_tev, reco_energy, side="right") - 1
        return np.where(bins < len(self.max_theta_deg), bins, -1)

    def is_gamma_like(self, columns: Columns) -> BoolArray:
        bins = self.bin_of(columns["reco_energy"])
        if self.min_intensity_pe:
            bins[columns["hillas_intensity"] < self.min_intensity_pe] = -1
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
    """From the validation gammas in the central field."""
    if not len(gammas):
        raise MissingInputError("no cuts: there are no simulated gammas of known energy and direction")
    for name, what in (("reco_energy", "energies"), ("reco_fov_lon", "directions")):
        if name not in gammas.columns or np.isnan(gammas.columns[name]).all():
            raise MissingInputError(f"no cuts: the model does not reconstruct {what}")
    chosen = gammas.take((gammas.columns["split"] == VALIDATION) & in_central_field(gammas, wobble_offset_deg))
    return cuts_keeping(chosen, settings, wobble_offset_deg, np.ones(len(chosen)))


def cuts_keeping(gammas: Sample, settings: AnalysisSettings, wobble_offset_deg: float, weights: FloatArray) -> Cuts:
    """The settings' shares of these gammas. A bin with too few takes its nearest neighbour's cut."""
    largest_theta = settings.max_theta_deg or _POINTING_MARGIN * touching_radius_deg(
        settings.n_off_regions, wobble_offset_deg
    )
    refuse_overlap(settings.n_off_regions, largest_theta, wobble_offset_deg)
    if len(gammas) < MIN_GAMMAS_PER_BIN:
        raise MissingInputError(_TOO_FEW)
    columns = gammas.columns
    per_decade = settings.energy_bins_per_decade
    low, high = np.log10(gammas.energy_range_tev) * per_decade
    edges = 10 ** (np.arange(np.floor(low + 1e-6), max(np.ceil(high - 1e-6), np.floor(low) + 1) + 1) / per_decade)
    energy, gammaness = columns["reco_energy"], columns.get("gammaness")
    min_gammaness = np.full(len(edges) - 1, np.nan)
    if gammaness is not None and np.isfinite(gammaness).any():
        min_gammaness = _quantile_per_bin(gammaness, weights, energy, edges, 1 - settings.gamma_efficiency)
    unlimited = np.full(len(edges) - 1, np.inf)
    passed = Cuts(edges, min_gammaness, unlimited, wobble_offset_deg, settings.n_off_regions).is_gamma_like(columns)
    theta = theta_deg(columns)[passed]
    max_theta = _quantile_per_bin(theta, weights[passed], energy[passed], edges, settings.theta_efficiency)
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


def _quantile_per_bin(
    values: FloatArray, weights: FloatArray, energy_tev: FloatArray, edges_tev: FloatArray, share: float
) -> FloatArray:
    bins, cuts = np.digitize(energy_tev, edges_tev) - 1, np.full(len(edges_tev) - 1, np.nan)
    for number in range(len(cuts)):
        rows = np.flatnonzero((bins == number) & (weights > 0))
        if len(rows) >= MIN_GAMMAS_PER_BIN:
            rows = rows[np.argsort(values[rows])]
            # Each value stands in the middle of its weight, so that the cut falls between two gammas.
            places = np.cumsum(weights[rows]) - weights[rows] / 2
            cuts[number] = np.interp(share * weights[rows].sum(), places, values[rows])
    if np.isnan(cuts).all():
        raise MissingInputError(_TOO_FEW)
    return cuts[nearest_filled(np.isfinite(cuts))]
