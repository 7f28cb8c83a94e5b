"""Spectral weights for simulated events, from what was thrown and never from what survived."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import exprel

from iact_assets.science.arrays import BoolArray, Columns, FloatArray, IntArray, take_rows
from iact_assets.science.columns import GAMMA, TEST, UNKNOWN
from iact_assets.science.file_facts import Production
from iact_assets.science.identity import split_of

TEST_SHARE = float(np.mean(split_of(np.arange(100)) == TEST))
_SAME_OFFSET_DEG = 0.05
_NARROWEST_CONE_DEG = 0.1  # as in lstchain, whose test gammas are thrown on a thin ring
_ROUNDING = 1e-4  # Energies and directions are stored in single precision.


@dataclass(frozen=True)
class Sample:
    """Scored images of one kind of primary, and the productions that they came from.

    Without productions there are no weights. The productions are all diffuse, or all at one point.
    """

    columns: Columns
    productions: Sequence[Production]
    test_share: float = TEST_SHARE

    def __len__(self) -> int:
        return len(self.columns["true_energy"])

    def take(self, rows: BoolArray) -> Sample:
        return replace(self, columns=take_rows(self.columns, rows))

    @property
    def is_diffuse(self) -> bool:
        return any(map(is_diffuse, self.productions))

    @property
    def viewcone_deg(self) -> tuple[float, float]:
        return min(p.viewcone_min_deg for p in self.productions), max(p.viewcone_max_deg for p in self.productions)

    @property
    def energy_range_tev(self) -> tuple[float, float]:
        if not self.productions:
            return float(self.columns["true_energy"].min()), float(self.columns["true_energy"].max())
        return min(p.energy_min_tev for p in self.productions), max(p.energy_max_tev for p in self.productions)

    def exposures(self) -> FloatArray:
        """For test rows, 1 / (showers thrown per TeV and m2, and per sr if diffuse). Times a flux, it is a rate.

        Where productions overlap in energy or direction, their densities add. A column `exposure` overrides them.
        """
        if "exposure" in self.columns:
            return self.columns["exposure"]
        energy, offset = self.columns["true_energy"], true_offset_deg(self.columns)
        n_thrown: Counter[Production] = Counter()
        for production in self.productions:
            n_thrown[replace(production, obs_id=0, n_thrown=0)] += production.n_thrown
        density = np.zeros(len(self))
        for kind, count in n_thrown.items():
            low, high, index = kind.energy_min_tev, kind.energy_max_tev, kind.spectral_index
            covered = (energy >= low * (1 - _ROUNDING)) & (energy <= high * (1 + _ROUNDING))
            volume = power_law_integral(low, high, index) * np.pi * kind.max_impact_m**2
            if is_diffuse(kind):
                covered &= (offset >= kind.viewcone_min_deg * 0.99) & (offset <= kind.viewcone_max_deg * 1.01)
                volume *= solid_angle_sr(kind.viewcone_max_deg) - solid_angle_sr(kind.viewcone_min_deg)
            density += covered * count * energy**index / volume
        return np.divide(1, density * self.test_share, out=np.zeros(len(self)), where=density > 0)


def gamma_sample(columns: Columns, productions: Sequence[Production], wobble_offset_deg: float) -> Sample:
    """The gammas to measure the response on. `columns["production"]` indexes `productions`, or is UNKNOWN.

    Diffuse and point-like productions cannot be mixed. Point-like ones at the wobble offset win if they have more
    images near the camera centre. With no thrown counts at all, every gamma is taken, unweighted.
    """
    is_gamma, offset = columns["true_shower_primary_id"] == GAMMA, true_offset_deg(columns)
    usable = usable_productions(productions, GAMMA)
    diffuse = [number for number in usable if is_diffuse(productions[number])]
    point_like, point_offset = _nearest_point_like(
        [number for number in usable if number not in diffuse], columns["production"], offset, wobble_offset_deg
    )
    n_diffuse, n_point = (
        np.sum(np.isin(columns["production"], numbers) & (offset < 2 * wobble_offset_deg))
        for numbers in (diffuse, point_like)
    )
    at_wobble = abs(point_offset - wobble_offset_deg) <= _SAME_OFFSET_DEG
    chosen = point_like if not n_diffuse or (at_wobble and n_point > n_diffuse) else diffuse
    if chosen:
        is_gamma &= np.isin(columns["production"], chosen)
    elif not is_gamma.any():
        is_gamma = columns["true_shower_primary_id"] == UNKNOWN
    is_gamma &= np.isfinite(offset) & (columns["true_energy"] > 0)
    return Sample(take_rows(columns, is_gamma), [productions[number] for number in chosen])


def diffuse_sample(columns: Columns, productions: Sequence[Production], primary_id: int) -> Sample:
    """Those of one primary whose thrown counts are known."""
    chosen = [number for number in usable_productions(productions, primary_id) if is_diffuse(productions[number])]
    rows = np.isin(columns["production"], chosen) & (columns["true_shower_primary_id"] == primary_id)
    return Sample(take_rows(columns, rows), [productions[number] for number in chosen])


def true_offset_deg(columns: Columns) -> FloatArray:
    return np.hypot(columns["true_fov_lon"], columns["true_fov_lat"])


def solid_angle_sr(radius_deg: FloatArray | float) -> FloatArray:
    return 4 * np.pi * np.sin(np.radians(radius_deg) / 2) ** 2


def power_law_integral(low: FloatArray | float, high: FloatArray | float, index: float) -> FloatArray:
    """Of E^index. Unlike pyirf's, it also holds for an index of -1."""
    span = np.log(np.divide(high, low))
    return np.power(low, index + 1) * span * exprel((index + 1) * span)


def is_diffuse(production: Production) -> bool:
    return production.viewcone_max_deg - production.viewcone_min_deg >= _NARROWEST_CONE_DEG


def usable_productions(productions: Sequence[Production], primary_id: int) -> list[int]:
    return [
        number
        for number, p in enumerate(productions)
        if p.primary_id == primary_id
        and p.n_thrown > 0
        and p.max_impact_m > 0
        and 0 < p.energy_min_tev < p.energy_max_tev
        and np.isfinite(p.spectral_index)
    ]


def _nearest_point_like(
    numbers: list[int], production: IntArray, offset_deg: FloatArray, wobble_offset_deg: float
) -> tuple[list[int], float]:
    """Those of the productions that share the offset nearest to the wobble offset, and that offset."""
    known = np.isin(production, numbers) & np.isfinite(offset_deg)
    seen, first_rows = np.unique(production[known], return_index=True)
    if not len(seen):
        return [], np.nan
    offsets = offset_deg[known][first_rows]
    nearest = float(offsets[np.argmin(np.abs(offsets - wobble_offset_deg))])
    is_near = np.abs(offsets - nearest) <= _SAME_OFFSET_DEG
    # A production with no image shows no offset. It still threw showers, so it counts if there is no doubt where.
    return (numbers if is_near.all() else seen[is_near].tolist()), nearest
