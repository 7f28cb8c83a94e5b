"""Point-like effective area and energy dispersion, from the test gammas that pass the cuts."""

from dataclasses import dataclass

import numpy as np
from pyirf.spectral import CRAB_HEGRA

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.selection import MIN_GAMMAS_PER_BIN, Cuts, nearest_filled
from iact_assets.analysis.settings import touching_radius_deg
from iact_assets.analysis.thrown import Sample, power_law_integral, solid_angle_sr, true_offset_deg
from iact_assets.science.arrays import BoolArray, Columns, FloatArray
from iact_assets.science.columns import TEST

_MIGRATION_EDGES = np.geomspace(0.05, 20, 79)
_GAMMAS_FOR_FINE_BINS = 2000
_POINT_LIKE_HALF_WIDTH_DEG = 0.1
_GAMMAS_FOR_NARROW_RINGS = 20_000
_MAX_RINGS = 24


@dataclass(frozen=True)
class Response:
    """Arrays run over true energy first and the source's camera offset last.

    `dispersion` is a density in reco / true, with the migration bins on its middle axis.
    """

    true_edges_tev: FloatArray
    migration_edges: FloatArray
    offset_edges_deg: FloatArray
    area_m2: FloatArray
    area_uncert_m2: FloatArray
    dispersion: FloatArray

    def area_columns(self) -> Columns:
        """One row for each bin, as in the `effective_area` view."""
        energy, offset = np.indices(self.area_m2.shape).reshape(2, -1)
        return {
            "true_energy_low": self.true_edges_tev[energy],
            "true_energy_high": self.true_edges_tev[energy + 1],
            "fov_offset_low": self.offset_edges_deg[offset],
            "fov_offset_high": self.offset_edges_deg[offset + 1],
            "effective_area": self.area_m2.ravel(),
            "effective_area_uncert": self.area_uncert_m2.ravel(),
        }


def measure_response(gammas: Sample, cuts: Cuts) -> Response:
    """Of the excess: a gamma that lands in an OFF region is subtracted, as it will be from the counts.

    Within each bin, the gammas are weighted to the Crab's spectrum.
    """
    if not gammas.productions:
        raise MissingInputError("no effective area: the gamma files do not say how many showers were thrown")
    tested = gammas.take((gammas.columns["split"] == TEST) & cuts.is_gamma_like(gammas.columns))
    excess = cuts.selects(tested.columns) - _in_off_regions(tested.columns, cuts) / cuts.n_off_regions
    kept, excess = tested.take(excess != 0), excess[excess != 0]
    if np.sum(excess > 0) < MIN_GAMMAS_PER_BIN:
        raise MissingInputError(f"no effective area: only {np.sum(excess > 0)} test gammas pass the cuts")
    energy, offset = kept.columns["true_energy"], true_offset_deg(kept.columns)
    low, high = gammas.energy_range_tev
    per_decade = 10 if len(kept) >= _GAMMAS_FOR_FINE_BINS else 5
    true_edges = np.geomspace(low, high, max(2, round(np.log10(high / low) * per_decade)) + 1)
    offset_edges = _offset_edges(gammas, offset, cuts.wobble_offset_deg)

    inside = (energy >= low) & (energy < high) & (offset >= offset_edges[0]) & (offset < offset_edges[-1])
    shape = (len(true_edges) - 1, len(offset_edges) - 1)
    places = (np.digitize(energy[inside], true_edges) - 1, np.digitize(offset[inside], offset_edges) - 1)
    weights = excess * kept.exposures() * energy**CRAB_HEGRA.index
    thrown = power_law_integral(true_edges[:-1], true_edges[1:], CRAB_HEGRA.index)[:, None]
    if gammas.is_diffuse:
        # Readers take a ring's value to hold at its middle, but more gammas fall on its outer side. So they are
        # weighted to be even in offset, except in the innermost ring, where a few would get all the weight.
        weights = weights / np.maximum(offset, offset_edges[1])
        middles = np.maximum((offset_edges[:-1] + offset_edges[1:]) / 2, offset_edges[1])
        thrown = thrown * np.diff(solid_angle_sr(offset_edges)) / middles
    sums = shower_sums(
        np.ravel_multi_index(places, shape), weights[inside], kept.columns["shower_uid"][inside], np.prod(shape)
    )
    area, area_uncert = sums.reshape(2, *shape) / thrown

    migration = np.clip(kept.columns["reco_energy"] / energy, *_MIGRATION_EDGES[[0, -1]])
    edges = (true_edges, _MIGRATION_EDGES, offset_edges)
    counts = np.histogramdd((energy, migration, offset), edges, weights=weights)[0].clip(0)
    totals = counts.sum(axis=1, keepdims=True) * np.diff(_MIGRATION_EDGES)[:, None]
    dispersion = _fill_empty_bins(np.divide(counts, totals, out=np.zeros_like(counts), where=totals > 0))
    return Response(true_edges, _MIGRATION_EDGES, offset_edges, area.clip(0), area_uncert, dispersion)


def shower_sums(bins: np.ndarray, weights: FloatArray, shower_uid: np.ndarray, n_bins: int | np.integer) -> FloatArray:
    """The sum of the weights in each bin and its error, shape (2, n_bins). A shower's images fluctuate together."""
    groups, group_of_row = np.unique(np.unique(shower_uid, return_inverse=True)[1] * n_bins + bins, return_inverse=True)
    per_group = np.bincount(group_of_row, weights, len(groups))
    total, variance = (np.bincount(groups % n_bins, values, int(n_bins)) for values in (per_group, per_group**2))
    return np.array([total, np.sqrt(variance)])


def _in_off_regions(gammas: Columns, cuts: Cuts) -> BoolArray:
    """False for a gamma so near the camera centre that its regions would overlap."""
    true, reco = (gammas[f"{kind}_fov_lon"] + 1j * gammas[f"{kind}_fov_lat"] for kind in ("true", "reco"))
    radius_deg, turn = cuts.theta_cut_deg(gammas["reco_energy"]), np.exp(2j * np.pi / (cuts.n_off_regions + 1))
    is_off = np.any([np.abs(reco - true * turn ** (n + 1)) < radius_deg for n in range(cuts.n_off_regions)], axis=0)
    return is_off & (np.abs(true) * touching_radius_deg(cuts.n_off_regions, 1) >= radius_deg)


def _offset_edges(gammas: Sample, offset_deg: FloatArray, wobble_offset_deg: float) -> FloatArray:
    """Rings with one centred on the wobble offset, and as wide as that; a large sample gets narrower ones."""
    if not gammas.is_diffuse:
        centre = float(np.median(offset_deg))
        return np.array([max(0, centre - _POINT_LIKE_HALF_WIDTH_DEG), centre + _POINT_LIKE_HALF_WIDTH_DEG])
    inner, outer = gammas.viewcone_deg
    outer = min(outer, float(offset_deg.max()) * 1.001)
    is_large = np.sum(np.abs(offset_deg / wobble_offset_deg - 1) < 0.5) >= _GAMMAS_FOR_NARROW_RINGS
    width = wobble_offset_deg / (2 if is_large else 1)
    edges, margin = width * (np.arange(_MAX_RINGS) + 0.5), width / 4
    return np.r_[inner, edges[(edges > inner + margin) & (edges < outer - margin)], outer]


def _fill_empty_bins(dispersion: FloatArray) -> FloatArray:
    """Readers interpolate between bins, and an empty neighbour would leave the result unnormalised."""
    filled = dispersion.copy()
    for at_energy in filled:
        if at_energy.any():
            at_energy[:] = at_energy[:, nearest_filled(at_energy.any(axis=0))]
    return filled[nearest_filled(filled.sum(axis=(1, 2)) > 0)] if filled.any() else filled
