"""What the formats that descend from sim_telarray share: shower numbers, directions and thrown counts."""

from collections.abc import Callable

import numpy as np

from iact_assets.science.arrays import Columns
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.directions import to_telescope_frame
from iact_assets.science.file_facts import Production

_EVENT_IDS_PER_SHOWER = 100


def with_derived_truth(columns: Columns) -> Columns:
    """Adds the shower's number and its direction in the telescope frame, for rows with a true energy."""
    if "true_energy" not in columns:
        return columns
    is_shower = np.isfinite(columns["true_energy"])
    derived = {"shower_id": np.where(is_shower, columns["event_id"] // _EVENT_IDS_PER_SHOWER, UNKNOWN)}
    angles = [columns.get(name) for name in ("true_alt", "true_az", "pointing_alt", "pointing_az")]
    if all(angle is not None for angle in angles):
        derived["true_fov_lon"], derived["true_fov_lat"] = to_telescope_frame(*np.array(angles))
    return columns | derived


def production_from(obs_id: int, value_in: Callable[[str, str], float]) -> Production:
    """`value_in(field, unit)` reads ctapipe's simulation configuration. The primary is filled in from the events."""
    return Production(
        obs_id=int(obs_id),
        primary_id=UNKNOWN,
        n_thrown=int(value_in("n_showers", "")) * max(1, int(value_in("shower_reuse", ""))),
        energy_min_tev=value_in("energy_range_min", "TeV"),
        energy_max_tev=value_in("energy_range_max", "TeV"),
        spectral_index=value_in("spectral_index", ""),
        max_impact_m=value_in("max_scatter_range", "m"),
        viewcone_min_deg=value_in("min_viewcone_radius", "deg"),
        viewcone_max_deg=value_in("max_viewcone_radius", "deg"),
    )
