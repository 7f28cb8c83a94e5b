"""Counting events around a source and in reflected OFF regions."""

from dataclasses import dataclass

import numpy as np
from pyirf.statistics import li_ma_significance

from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.settings import touching_radius_deg
from iact_assets.analysis.sky import unit_vectors
from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.file_facts import Target

THETA2_BINS = 20


@dataclass(frozen=True)
class RegionCounts:
    """ON counts, then counts summed over the OFF regions.

    `in_regions` has shape (2,), after the theta cut. `theta2` has shape (2, THETA2_BINS), before it.
    """

    in_regions: IntArray
    theta2: IntArray
    n_events: int
    """Gamma-like, anywhere in the field."""

    @classmethod
    def empty(cls, n_events: int = 0) -> RegionCounts:
        return cls(np.zeros(2, np.int64), np.zeros((2, THETA2_BINS), np.int64), n_events)

    def __add__(self, other: RegionCounts) -> RegionCounts:
        return RegionCounts(
            self.in_regions + other.in_regions, self.theta2 + other.theta2, self.n_events + other.n_events
        )


def signed_significance(n_on: np.ndarray | int, n_off: np.ndarray | int, alpha: float) -> FloatArray:
    """Li & Ma (1983), equation 17, negative for a deficit: that is an excess of OFF over ON."""
    with np.errstate(invalid="ignore"):
        excess, deficit = li_ma_significance(n_on, n_off, alpha), li_ma_significance(n_off, n_on, 1 / alpha)
    # With no excess at all, rounding can put a tiny negative number under the root.
    return np.nan_to_num(excess) - np.nan_to_num(deficit)


def theta2_edges_deg2(cuts: Cuts) -> FloatArray:
    """Out to where the regions touch, so that no event counts twice."""
    return np.linspace(0, touching_radius_deg(cuts.n_off_regions, cuts.wobble_offset_deg) ** 2, THETA2_BINS + 1)


def count_regions(events: Columns, source: Target, cuts: Cuts) -> RegionCounts:
    """For gamma-like events with reco_ra/dec, pointing_ra/dec and reco_energy.

    The OFF regions are the ON region turned about each event's own pointing, so they follow a wobbling telescope.
    Events are left out while the source is so near the camera centre that the regions overlap.
    """
    directions = unit_vectors(events["reco_ra"], events["reco_dec"])
    axis = unit_vectors(events["pointing_ra"], events["pointing_dec"])
    centre = unit_vectors(source.ra_deg, source.dec_deg)[:, None]
    offset_deg, radius_deg = separation_deg(axis, centre), float(cuts.max_theta_deg.max())
    apart = offset_deg * touching_radius_deg(cuts.n_off_regions, 1) >= radius_deg

    along = axis * np.sum(axis * centre, axis=0)
    outwards, sideways = centre - along, np.cross(axis, centre, axis=0)
    theta_cut, edges = cuts.theta_cut_deg(events["reco_energy"]), theta2_edges_deg2(cuts)
    counts = RegionCounts.empty(len(theta_cut))
    for region, turn in enumerate(np.linspace(0, 2 * np.pi, cuts.n_off_regions + 1, endpoint=False)):
        theta = separation_deg(directions, along + outwards * np.cos(turn) + sideways * np.sin(turn))
        counts.in_regions[min(region, 1)] += np.sum(apart & (theta < theta_cut))
        counts.theta2[min(region, 1)] += np.histogram(theta[apart] ** 2, THETA2_BINS, (0, edges[-1]))[0]
    return counts


def separation_deg(first: FloatArray, second: FloatArray) -> FloatArray:
    """Between unit vectors of shape (3, ...)."""
    return np.degrees(2 * np.arcsin(np.minimum(np.linalg.norm(first - second, axis=0) / 2, 1)))
