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
from iact_assets.analysis.thrown import Sample, diffuse_sample, gamma_sample
from iact_assets.science.arrays import Columns
from iact_assets.science.columns import HELIUM, PROTON, VALIDATION
from iact_assets.science.file_facts import Production

TRUTH_COLUMNS = (
    "shower_uid",
    "split",
    "true_shower_primary_id",
    "true_energy",
    "true_fov_lon",
    "true_fov_lat",
)


@dataclass(frozen=True)
class Irfs:
    """`notes` say what could not be made. All simulated pointings are pooled, so no run is analysed with these."""

    cuts: Cuts
    performance: Columns
    response: Response | None
    notes: tuple[str, ...]

    def to_bytes(self) -> bytes:
        """As an .npz file."""
        parts = {"cuts": asdict(self.cuts), "performance": self.performance}
        parts |= {"response": asdict(self.response)} if self.response else {}
        arrays: dict[str, Any] = {f"{part}.{name}": value for part in parts for name, value in parts[part].items()}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, notes=np.array(self.notes, str), **arrays)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> Irfs:
        with np.load(path) as file:
            arrays = {name: values if values.ndim else values.item() for name, values in file.items()}

        def part(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}

        response = Response(**part("response.")) if part("response.") else None
        return cls(Cuts(**part("cuts.")), part("performance."), response, tuple(arrays["notes"].tolist()))


def measure_irfs(
    columns: Columns, productions: Sequence[Production], settings: AnalysisSettings, wobble_offset_deg: float
) -> Irfs:
    """From validation and test rows with TRUTH_COLUMNS, scores, and `production`, an index into `productions`.

    Raises MissingInputError if not even cuts can be chosen.
    """
    gammas = gamma_sample(columns, productions, wobble_offset_deg)
    protons, helium = (diffuse_sample(columns, productions, primary) for primary in (PROTON, HELIUM))
    # A production that is kept for testing has no validation gammas, and one kept for training has no weights.
    has_validation = (gammas.columns["split"] == VALIDATION).any()
    for_cuts = gammas if has_validation else Sample(gamma_sample(columns, [], 0).columns, gammas.productions)
    return irfs_from_samples(gammas, protons, helium, choose_cuts(for_cuts, settings, wobble_offset_deg), settings)


def irfs_from_samples(gammas: Sample, protons: Sample, helium: Sample, cuts: Cuts, settings: AnalysisSettings) -> Irfs:
    notes, response = [], None
    if np.isnan(cuts.min_gammaness).all():
        notes.append("no gammaness cut: the model was trained without hadrons")
    try:
        response = measure_response(gammas, cuts)
    except MissingInputError as missing:
        notes.append(str(missing))
    performance = measure_performance(gammas, protons, helium, cuts, settings.sensitivity_hours)
    if not protons.productions:
        notes.append("no sensitivity: there are no diffuse protons with thrown counts")
    elif response and np.isnan(performance["relative_sensitivity"]).all():
        notes.append("no sensitivity: too few test gammas or protons pass the cuts")
    return Irfs(cuts, performance, response, tuple(notes))
