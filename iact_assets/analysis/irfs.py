"""One model's cuts, response functions and performance, measured and stored together."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iact_assets.analysis.errors import MissingInputError
from iact_assets.analysis.performance import measure_performance
from iact_assets.analysis.response import Response, measure_response
from iact_assets.analysis.selection import Cuts, choose_cuts
from iact_assets.analysis.settings import AnalysisSettings
from iact_assets.analysis.thrown import Sample, gamma_sample, proton_sample
from iact_assets.science.arrays import Columns
from iact_assets.science.file_facts import Production

TRUTH_COLUMNS = (
    "shower_uid",
    "split",
    "true_shower_primary_id",
    "true_energy",
    "true_fov_lon",
    "true_fov_lat",
    "pointing_alt",
)


@dataclass(frozen=True)
class Irfs:
    """`notes` say what could not be made. `altitudes_deg` is the range of the simulated pointings, NaN if unknown."""

    cuts: Cuts
    performance: Columns
    response: Response | None
    altitudes_deg: tuple[float, float]
    notes: tuple[str, ...]

    def to_bytes(self) -> bytes:
        """As an .npz file."""
        parts = {"cuts": asdict(self.cuts), "performance": self.performance}
        parts |= {"response": asdict(self.response)} if self.response else {}
        arrays: dict[str, Any] = {f"{part}.{name}": value for part in parts for name, value in parts[part].items()}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, altitudes_deg=self.altitudes_deg, notes=np.array(self.notes, str), **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> Irfs:
        with np.load(path) as file:
            arrays = {name: values if values.ndim else values.item() for name, values in file.items()}

        def part(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}

        response = Response(**part("response.")) if part("response.") else None
        altitudes, notes = (tuple(arrays[name].tolist()) for name in ("altitudes_deg", "notes"))
        return cls(Cuts(**part("cuts.")), part("performance."), response, altitudes, notes)


def measure_irfs(
    columns: Columns, productions: Sequence[Production], settings: AnalysisSettings, wobble_offset_deg: float
) -> Irfs:
    """From validation and test rows with TRUTH_COLUMNS, scores, and `production`, an index into `productions`.

    Raises MissingInputError if not even cuts can be chosen.
    """
    gammas, protons = gamma_sample(columns, productions, wobble_offset_deg), proton_sample(columns, productions)
    return irfs_from_samples(gammas, protons, settings, wobble_offset_deg)


def irfs_from_samples(gammas: Sample, protons: Sample, settings: AnalysisSettings, wobble_offset_deg: float) -> Irfs:
    cuts = choose_cuts(gammas, settings, wobble_offset_deg)
    notes, response = [], None
    if np.isnan(cuts.min_gammaness).all():
        notes.append("no gammaness cut: the model was trained without hadrons")
    try:
        response = measure_response(gammas, cuts)
    except MissingInputError as missing:
        notes.append(str(missing))
    performance = measure_performance(gammas, protons, cuts, settings.sensitivity_hours)
    if not protons.productions:
        notes.append("no sensitivity: there are no diffuse protons with thrown counts")
    elif response and np.isnan(performance["relative_sensitivity"]).all():
        notes.append("no sensitivity: too few test gammas or protons pass the cuts")
    altitudes = gammas.columns["pointing_alt"]
    return Irfs(cuts, performance, response, (np.fmin.reduce(altitudes), np.fmax.reduce(altitudes)), tuple(notes))
