"""The table that the Hillas baselines learn from."""

import numpy as np

from iact_assets.science.arrays import Columns, FloatArray, IntArray
from iact_assets.science.columns import PARAMETER_COLUMNS

PLACE_FEATURES = ("hillas_fov_lon", "hillas_fov_lat", "hillas_r", "hillas_phi", "hillas_psi", "along_deg", "miss_deg")
"""Those that say where in the camera an image lies."""
ANGLE_FEATURES = ("hillas_fov_lon", "hillas_fov_lat", "hillas_phi", "hillas_psi")
"""Those of them that change with a turn about the camera's centre, and so tell the ON region from the OFF regions."""


def main_axis(columns: Columns, rows: IntArray) -> FloatArray:
    """Unit vectors in (lon, lat) towards each image's skewed end, shape (n, 2)."""
    psi = np.radians(np.nan_to_num(columns["hillas_psi"][rows], nan=0, posinf=0, neginf=0))
    return _skew_sign(columns, rows)[:, None] * np.column_stack([np.cos(psi), np.sin(psi)])


def centroid_deg(columns: Columns, rows: IntArray) -> FloatArray:
    return np.nan_to_num(np.column_stack([columns["hillas_fov_lon"][rows], columns["hillas_fov_lat"][rows]]))


def feature_table(columns: Columns, rows: IntArray) -> Columns:
    """All PARAMETER_COLUMNS, their usual combinations and the altitude, as float32. Unknown or infinite is NaN."""
    table = {
        name: np.asarray(columns[name][rows] if name in columns else np.full(len(rows), np.nan), np.float32)
        for name in (*PARAMETER_COLUMNS, "pointing_alt")
    }
    size, length, width = table["hillas_intensity"], table["hillas_length"], table["hillas_width"]
    (cos, sin), (lon, lat) = main_axis(columns, rows).T, centroid_deg(columns, rows).T
    with np.errstate(all="ignore"):
        table |= {
            "width_over_length": width / length,
            "area_deg2": width * length,
            "density": size / (width * length),
            "length_over_size": length / size,
            "scaled_width": width / np.log(size),
            "scaled_length": length / np.log(size),
            "absolute_skewness": np.abs(table["hillas_skewness"]),
            "absolute_slope": np.abs(table["timing_slope"]),
            "slope_towards_skew": table["timing_slope"] * _skew_sign(columns, rows),
            "peak_time_range": table["peak_time_max"] - table["peak_time_min"],
            "along_deg": lon * cos + lat * sin,
            "miss_deg": np.abs(lat * cos - lon * sin),
        }
        return {
            name: np.where(np.abs(values) < 1e30, values, np.nan).astype(np.float32) for name, values in table.items()
        }


def _skew_sign(columns: Columns, rows: IntArray) -> FloatArray:
    return np.where(columns["hillas_skewness"][rows] < 0, -1.0, 1.0)
