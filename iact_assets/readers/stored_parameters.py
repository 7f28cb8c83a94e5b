"""Image parameters that a file brings instead of images, turned into our columns and the telescope frame."""

import numpy as np

from iact_assets.readers.hdf5_instrument import Instrument
from iact_assets.readers.hdf5_tables import Table
from iact_assets.readers.telescopes import unturned
from iact_assets.science.arrays import Columns
from iact_assets.science.camera import Camera
from iact_assets.science.columns import PARAMETER_COLUMNS, UNKNOWN

NO_IMAGES_NOTE = "The file holds no images. Its own parameters are used, whatever the cleaning settings."
_LENGTHS = (
    "hillas_length", "hillas_width", "hillas_length_uncertainty", "hillas_width_uncertainty",
    "hillas_transverse_cog_uncertainty", "hillas_fov_lon", "hillas_fov_lat", "hillas_r",
)  # fmt: skip
_ANGLES = ("hillas_phi", "hillas_psi", "hillas_psi_uncertainty")


def ctapipe_column_names(table: Table) -> dict[str, str]:
    """The table's name for each of our columns that it has, and for `hillas_x` and `hillas_y`."""
    table.require("hillas_intensity", "camera_frame_hillas_intensity")
    names = {
        name: table.first_of(name, f"camera_frame_{name}", name.replace("_n_", "_num_"))
        for name in (*PARAMETER_COLUMNS, "hillas_x", "hillas_y")
    }
    return {name: column for name, column in names.items() if column}


def stored_parameters(
    table: Table, rows: np.ndarray, names: dict[str, str], instrument: Instrument, is_lstchain: bool = False
) -> Columns:
    """For rows of one telescope. Angles are rescaled if the file made them with another focal length than ours.

    Where the table records no units, lstchain has position angles in rad and lengths in deg, and ctapipe deg and m.
    """
    for name in ("hillas_length", "hillas_width", "hillas_psi"):
        table.require(names.get(name, name))
    tel_id = int(rows["tel_id"][0])
    camera, (equivalent_m, effective_m) = instrument.camera(tel_id), instrument.focal_lengths_m(tel_id)
    their_focal_length_m = effective_m if effective_m > 0 and not is_lstchain else equivalent_m
    rescale = their_focal_length_m / camera.effective_focal_length_m
    in_camera_frame = "hillas_x" in names
    length_unit = "m" if in_camera_frame and not is_lstchain else "deg"

    columns: Columns = {name: rows[names[name]].astype(np.float64) for name in names.keys() & PARAMETER_COLUMNS}
    for name in names.keys() & _ANGLES:
        columns[name] = table.quantity(rows, names[name], "deg", assumed="rad" if is_lstchain else "deg")
    for name in names.keys() & _LENGTHS:
        if (table.column_attribute(names[name], "UNIT") or length_unit).endswith("m"):
            columns[name] = table.quantity(rows, names[name], "m") * camera.deg_per_m
        else:
            angle_deg = table.quantity(rows, names[name], "deg")
            columns[name] = rescale * (np.degrees(np.tan(np.radians(angle_deg))) if is_lstchain else angle_deg)
    if in_camera_frame:
        x_m, y_m = (table.quantity(rows, names.get(name, name), "m") for name in ("hillas_x", "hillas_y"))
        turn_deg = instrument.turn_deg(tel_id)
        _to_telescope_frame(columns, *unturned(x_m, y_m, turn_deg), camera, turn_deg)
    elif "timing_slope" in columns:
        columns["timing_slope"] /= rescale
    for name in columns.keys() & PARAMETER_COLUMNS:
        if PARAMETER_COLUMNS[name].dtype.startswith("int"):
            columns[name] = np.nan_to_num(columns[name], nan=UNKNOWN)
    _leakage_as_share_of_image(columns, camera)
    return columns


def _to_telescope_frame(columns: Columns, x_m: np.ndarray, y_m: np.ndarray, camera: Camera, turn_deg: float) -> None:
    lon, lat = y_m * camera.deg_per_m, x_m * camera.deg_per_m
    columns["hillas_fov_lon"], columns["hillas_fov_lat"] = lon, lat
    columns["hillas_r"], columns["hillas_phi"] = np.hypot(lon, lat), np.degrees(np.arctan2(lat, lon))
    # The frames are mirror images. Bringing psi back within 90 degrees can reverse the axis.
    psi = 90 - (columns["hillas_psi"] - turn_deg)
    half_turns = np.rint(psi / 180)
    columns["hillas_psi"], sign = psi - 180 * half_turns, 1 - 2 * (half_turns % 2)
    for name, factor in (("hillas_skewness", sign), ("timing_slope", sign / camera.deg_per_m)):
        if name in columns:
            columns[name] = columns[name] * factor


def _leakage_as_share_of_image(columns: Columns, camera: Camera) -> None:
    """Older ctapipe divided by the camera's pixels. The right divisor is the one that gives back a whole count."""
    if "morphology_n_pixels" not in columns:
        return
    n_pixels = np.maximum(columns["morphology_n_pixels"], 1)
    for name in columns.keys() & {"leakage_pixels_width_1", "leakage_pixels_width_2"}:
        of_image, of_camera = columns[name] * n_pixels, columns[name] * camera.n_pixels
        is_old = np.abs(of_camera - np.rint(of_camera)) + 1e-4 < np.abs(of_image - np.rint(of_image))
        columns[name] = np.where(is_old, np.rint(of_camera) / n_pixels, columns[name])
