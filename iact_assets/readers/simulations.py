"""What the formats that descend from sim_telarray share: shower numbers and directions."""

import numpy as np

from iact_assets.science.arrays import Columns
from iact_assets.science.columns import UNKNOWN
from iact_assets.science.directions import to_telescope_frame

EVENT_IDS_PER_SHOWER = 100


def with_derived_truth(columns: Columns) -> Columns:
    """Adds the shower's number and its direction in the telescope frame, for rows with a true energy."""
    if "true_energy" not in columns:
        return columns
    is_shower = np.isfinite(columns["true_energy"])
    shower_id = np.where(is_shower, columns["event_id"] // EVENT_IDS_PER_SHOWER, UNKNOWN)
    return with_true_field_position(columns | {"shower_id": shower_id})


def with_true_field_position(columns: Columns) -> Columns:
    """Adds the direction in the telescope frame, if it is missing and follows from the horizontal one."""
    angles = [columns.get(name) for name in ("true_alt", "true_az", "pointing_alt", "pointing_az")]
    if "true_fov_lon" in columns or any(angle is None for angle in angles):
        return columns
    lon, lat = to_telescope_frame(*np.array(angles))
    return columns | {"true_fov_lon": lon, "true_fov_lat": lat}
