"""What the simulator's checks share: cleaned samples, weighted quantiles, and a line for each target."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from iact_assets.science.arrays import Columns, FloatArray
from iact_assets.science.camera import Camera
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.images import ImageSet
from iact_assets.science.processing import HALO_RINGS, image_set_from
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

SPREAD = (0.16, 0.5, 0.84)


@dataclass(frozen=True)
class Check:
    """Met if ours is within `tolerance` of the real value: as a share of it, as a factor, or as a difference."""

    name: str
    real: float
    ours: float
    tolerance: float | None = None
    kind: str = "share"

    @property
    def is_met(self) -> bool:
        if self.tolerance is None:
            return True
        if self.kind == "factor":
            return 1 / self.tolerance <= self.ours / self.real <= self.tolerance
        return abs(self.ours - self.real) <= self.tolerance * (self.real if self.kind == "share" else 1)

    @property
    def verdict(self) -> str:
        if self.tolerance is None:
            return ""
        target = {"share": "{:.0%}", "factor": "factor {:g}", "difference": "{:g}"}[self.kind].format(self.tolerance)
        return f"within {target}: {'met' if self.is_met else 'MISSED'}"


def print_checks(checks: list[Check]) -> None:
    print("| Quantity | Real | Simulator | Target |\n|---|---|---|---|")
    for check in checks:
        real = f"{check.real:.4g}" if np.isfinite(check.real) else ""
        print(f"| {check.name} | {real} | {float(f'{check.ours:.3g}'):g} | {check.verdict} |")
    print(flush=True)


def simulated(
    camera: Camera, cleaning: Cleaning, settings: SimulationSettings, halo_rings: int = HALO_RINGS
) -> ImageSet:
    return image_set_from(simulate(camera, settings).batches(), cleaning, halo_rings)


def quantiles(values: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """16%, 50% and 84% of the finite values."""
    known = np.isfinite(values)
    return np.quantile(
        values[known], SPREAD, weights=None if weights is None else weights[known], method="inverted_cdf"
    )


def along_axis(columns: Columns, lon_deg: FloatArray | float, lat_deg: FloatArray | float) -> FloatArray:
    """How far that point lies from the centroid, along the image's main axis."""
    psi = np.radians(columns["hillas_psi"])
    return (lon_deg - columns["hillas_fov_lon"]) * np.cos(psi) + (lat_deg - columns["hillas_fov_lat"]) * np.sin(psi)


def save(figure: Figure, folder: Path | None, name: str) -> None:
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(folder / f"simulator_{name}.png", dpi=80)
