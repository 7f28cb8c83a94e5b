"""One run's cuts, energy scale and response, from the simulated gammas of the nodes around it.

Each node's gammas are first moved to the run's energy scale, so that what is left to interpolate is small and
thresholds do not smear. They are then pooled with the nodes' weights, which interpolates every figure linearly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from pyirf.spectral import CRAB_HEGRA

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.grid import Corner, Sky, log_airmass
from iact_assets.analysis.light import intensity_counts, safe_threshold_pe
from iact_assets.analysis.response import Response, measure_response
from iact_assets.analysis.selection import Cuts, cuts_keeping, in_central_field
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.analysis.thrown import Sample
from iact_assets.science.arrays import Columns, FloatArray, concatenate_rows, take_rows
from iact_assets.science.columns import GAMMA, TEST
from iact_assets.science.file_facts import Production

NODE_COLUMNS = (
    *("shower_uid", "true_energy", "true_fov_lon", "true_fov_lat", "hillas_intensity"),
    *("gammaness", "reco_energy", "reco_fov_lon", "reco_fov_lat"),
)
PROBED_ZENITHS_DEG = np.arange(0.0, 76.0, 5.0)
MIN_GAMMAS = 30
# How the energy that gives one image, and the light pool's area, grow with the airmass. Between two nodes, an error
# in these cancels to first order.
_ENERGY_EXPONENT, _AREA_EXPONENT = 2.6, 2.0
_SHARE_BELOW_SAFE_RANGE = 0.1
_SAFE_BELOW_THROWN_END = 1.3


@dataclass(frozen=True)
class NodeGammas:
    """A node's held-out gammas: NODE_COLUMNS, and `exposure` as in Sample.exposures.

    `log_energies` is the mean logarithm of the model's energy for a few of them, when it is told that they were seen
    at each of PROBED_ZENITHS_DEG.
    """

    columns: Columns
    energy_range_tev: FloatArray
    threshold_pe: float
    log_energies: FloatArray

    @classmethod
    def of(cls, gammas: Sample, log_energies: FloatArray) -> NodeGammas:
        columns = {name: gammas.columns[name] for name in NODE_COLUMNS if name in gammas.columns}
        columns["exposure"] = gammas.exposures()
        threshold_pe = safe_threshold_pe(intensity_counts(columns["hillas_intensity"], _crab_weights(columns)))
        return cls(columns, np.array(gammas.energy_range_tev), threshold_pe, log_energies)

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = self.columns | {name: value for name, value in vars(self).items() if name != "columns"}
        np.savez(path, **arrays)

    @classmethod
    def read(cls, path: Path) -> NodeGammas:
        with np.load(path) as file:
            arrays = dict(file)
        return cls(
            arrays, arrays.pop("energy_range_tev"), float(arrays.pop("threshold_pe")), arrays.pop("log_energies")
        )


@dataclass(frozen=True)
class RunResponse:
    """`safe_range_tev` is in reconstructed energy, after the cuts' `energy_scale`."""

    cuts: Cuts
    response: Response
    safe_range_tev: tuple[float, float]

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = vars(self.cuts) | vars(self.response)
        np.savez(path, safe_range_tev=self.safe_range_tev, **arrays)

    @classmethod
    def read(cls, path: Path) -> RunResponse:
        with np.load(path) as file:
            arrays = {name: values if values.ndim else values.item() for name, values in file.items()}
        cuts, response = ({field.name: arrays[field.name] for field in fields(kind)} for kind in (Cuts, Response))
        return cls(Cuts(**cuts), Response(**response), tuple(arrays["safe_range_tev"].tolist()))


def run_response(
    nodes: Sequence[tuple[Corner, NodeGammas]],
    sky: Sky,
    threshold_pe: float,
    settings: AnalysisSettings,
    wobble_offset_deg: float,
    binned_range_tev: tuple[float, float],
) -> RunResponse:
    """`threshold_pe` is the run's own; the simulations' trigger may ask for more. Raises MissingInputError."""
    threshold_pe = max(threshold_pe, *(gammas.threshold_pe for _, gammas in nodes))
    moved = [_moved(corner, gammas, sky, threshold_pe, wobble_offset_deg) for corner, gammas in nodes]
    weights = np.array([corner.weight for corner, _ in nodes])
    ranges = np.array([sample.energy_range_tev for sample, _ in moved])
    columns = concatenate_rows(
        [sample.columns | {"weight": np.full(len(sample), w)} for w, (sample, _) in zip(weights, moved, strict=True)]
    )
    # Beyond one node's highest energy, the others stand in for it.
    covered = (columns["true_energy"][:, None] <= ranges[:, 1] * 1.001) @ weights
    columns["exposure"] = columns["exposure"] * columns.pop("weight") / np.maximum(covered, weights.min())
    cones = np.array([sample.viewcone_deg for sample, _ in moved])
    pooled = _sample(columns, binned_range_tev, (cones[:, 0].max(), cones[:, 1].min()))

    central = pooled.take(in_central_field(pooled, wobble_offset_deg))
    cuts = cuts_keeping(central, settings, wobble_offset_deg, _crab_weights(central.columns))
    log_bias = weights @ [log_bias for _, log_bias in moved]
    cuts = replace(cuts, min_intensity_pe=threshold_pe, energy_scale=float(np.exp(-log_bias)))
    selected = take_rows(central.columns, cuts.selects(central.columns))
    edges, lowest = cuts.energy_edges_tev, _quantile(selected["reco_energy"], selected, _SHARE_BELOW_SAFE_RANGE)
    low = min(int(np.searchsorted(edges, lowest)), len(edges) - 2)
    high = max(int(np.searchsorted(edges, ranges[:, 1].max() / _SAFE_BELOW_THROWN_END)) - 1, low + 1)
    # A hair outside the edges, so that rounding does not cost a reader the outermost bins.
    return RunResponse(cuts, measure_response(pooled, cuts), (0.999 * float(edges[low]), 1.001 * float(edges[high])))


def _moved(
    corner: Corner, gammas: NodeGammas, sky: Sky, threshold_pe: float, wobble_offset_deg: float
) -> tuple[Sample, float]:
    """The gammas as the run would see them, their energies unbiased; and the log of the model's bias in the run."""
    group = corner.node.group
    airmass = np.exp(log_airmass(sky.zenith_deg) - log_airmass(group.zenith_deg))
    scale = airmass**_ENERGY_EXPONENT * corner.node.light / sky.light
    columns = take_rows(gammas.columns, gammas.columns["hillas_intensity"] >= threshold_pe)
    cone = group.offsets_deg if group.is_diffuse else (0.0, 0.0)
    sample = _sample(columns, tuple(gammas.energy_range_tev * scale), cone)
    central = take_rows(columns, in_central_field(sample, wobble_offset_deg))
    if len(central["true_energy"]) < MIN_GAMMAS:
        raise MissingInputError(
            f"only {len(central['true_energy'])} held-out gammas at {group.zenith_deg:g} deg pass the run's threshold"
        )
    bias = _quantile(central["reco_energy"] / central["true_energy"], central, 0.5)
    columns["true_energy"] = columns["true_energy"] * scale
    columns["reco_energy"] = columns["reco_energy"] * scale / bias
    columns["exposure"] = columns["exposure"] * scale * airmass**_AREA_EXPONENT
    columns["split"] = np.full(len(sample), TEST, np.int8)
    # Between nodes, a model need not follow the zenith angle as the showers do.
    at_run, at_node = np.interp([sky.zenith_deg, group.zenith_deg], PROBED_ZENITHS_DEG, gammas.log_energies)
    return sample, float(np.log(bias / scale) + at_run - at_node)


def _sample(columns: Columns, energies_tev: tuple[float, float], cone_deg: tuple[float, float]) -> Sample:
    """The exposures are in the columns, so the production only says where showers were thrown."""
    return Sample(columns, [Production(0, GAMMA, 0, *energies_tev, np.nan, np.nan, *cone_deg)])


def _crab_weights(columns: Columns) -> FloatArray:
    return columns["exposure"] * columns["true_energy"] ** CRAB_HEGRA.index


def _quantile(values: FloatArray, columns: Columns, share: float) -> float:
    return float(np.quantile(values, share, weights=_crab_weights(columns), method="inverted_cdf"))
