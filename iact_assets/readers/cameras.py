"""A camera from a geometry file, or from any event file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from iact_assets.readers.formats import FITS, read_head
from iact_assets.readers.limits import check_whole_array
from iact_assets.readers.opening import open_events, refusing
from iact_assets.readers.telescopes import CameraBuilder
from iact_assets.science.camera import MAX_PIXELS, Camera
from iact_assets.science.file_facts import FileInfo
from iact_assets.science.known_cameras import known_type_of, taiga_camera

# Geometry files hold no optics. These are the nominal lengths of the telescopes that carry the cameras.
_FOCAL_LENGTHS_M = {
    "LSTCam": 28.0, "NectarCam": 16.0, "FlashCam": 16.0, "CHEC": 2.15, "ASTRICam": 2.15, "DigiCam": 5.6,
    "SCTCam": 5.586, "MAGICCam": 16.97, "FACT": 4.889, "HESS-I": 15.0, "HESS-II": 36.0, "VERITAS": 12.0,
}  # fmt: skip
_TAIGA_FIELDS = 5


def read_camera(path: Path | str, focal_length_m: float | None = None) -> Camera:
    """From ctapipe's geometry FITS, TAIGA's pixel list, or the first event of an event file.

    `focal_length_m` replaces the file's own, or the known one. Raises BadFileError.
    """
    path = Path(path)
    with refusing(path):
        head, _ = read_head(path)
        if head.startswith(FITS) and (camera := _from_fits(path, focal_length_m)):
            return camera
        if re.match(rb"\s*(\S+[ \t]+){%d}\S+[ \t]*\r?\n" % (_TAIGA_FIELDS - 1), head) and b"\0" not in head:
            x_cm, y_cm = np.loadtxt(path, usecols=(3, 4), max_rows=MAX_PIXELS + 1, ndmin=2, encoding="utf-8-sig").T
            length_m = taiga_camera().equivalent_focal_length_m if focal_length_m is None else focal_length_m
            camera = Camera.from_positions(f"TAIGA-{len(x_cm)}", x_cm / 100, y_cm / 100, length_m)
            return replace(camera, name=known.name) if (known := known_type_of(camera)) else camera
        with open_events(path) as source:
            batch = next(source.batches(), None)
        if batch is None:
            raise ValueError("holds no images to take a camera from")
        if focal_length_m is None:
            return batch.camera
        return replace(batch.camera, equivalent_focal_length_m=focal_length_m, effective_focal_length_m=focal_length_m)


def _from_fits(path: Path, focal_length_m: float | None) -> Camera | None:
    """None for other FITS files, which a plug-in may read."""
    from astropy.io import fits
    from astropy.table import Table

    with fits.open(path) as hdus:
        if "pix_x" not in getattr(getattr(hdus[1], "columns", None), "names", ()):
            return None
        check_whole_array(hdus[1].size, "its table")
        table = Table.read(hdus[1])
        name = str(table.meta.get("CAM_ID", "camera"))
        if focal_length_m is None and name not in _FOCAL_LENGTHS_M:
            raise ValueError(f"holds no focal length, and none is known for {name}; give one")
        return CameraBuilder(FileInfo("")).build(
            name,
            np.array([table[column].quantity.to_value("m") for column in ("pix_x", "pix_y")], np.float64),
            table["pix_area"].quantity.to_value("m2").astype(np.float64),
            table.meta.get("PIX_TYPE"),
            float(table.meta.get("CAM_ROT", 0)),
            *((_FOCAL_LENGTHS_M[name], np.nan) if focal_length_m is None else (focal_length_m, focal_length_m)),
        )
