"""Builds the cameras of one file, whatever its format."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from iact_assets.science.arrays import FloatArray
from iact_assets.science.camera import SAME_FOCAL_LENGTH, Camera
from iact_assets.science.file_facts import ArrayTelescope, FileInfo, Site
from iact_assets.science.known_cameras import known_type_of


class CameraBuilder:
    """Telescopes with the same geometry and optics get the same Camera object."""

    def __init__(self, info: FileInfo) -> None:
        self._info = info
        self._built: dict[tuple, Camera] = {}

    def build(
        self,
        name: str,
        positions_m: FloatArray,
        pix_area_m2: FloatArray,
        pixel_type: str | None,
        turn_deg: float,
        equivalent_focal_length_m: float,
        effective_focal_length_m: float = np.nan,
    ) -> Camera:
        """`positions_m` has the shape (2, n_pixels). `pixel_type` and `turn_deg` are ctapipe's PIX_TYPE and CAM_ROT."""
        numbers = np.array([turn_deg, equivalent_focal_length_m, effective_focal_length_m])
        key = (positions_m.tobytes(), pix_area_m2.tobytes(), pixel_type, numbers.tobytes())
        if key not in self._built:
            x_m, y_m = unturned(positions_m[0], positions_m[1], turn_deg)
            camera = Camera.from_positions(name, x_m, y_m, equivalent_focal_length_m)
            camera = self._with_focal_lengths(camera, float(effective_focal_length_m))
            kind = (pixel_type or camera.pixel_shape).lower()
            self._built[key] = replace(
                camera,
                pix_area_m2=pix_area_m2 if (pix_area_m2 > 0).all() else camera.pix_area_m2,
                pixel_shape="square" if kind.startswith(("rect", "square")) else "hexagon",
                round_pixels=kind.startswith("circ"),
            )
        return self._built[key]

    def _with_focal_lengths(self, camera: Camera, effective_m: float) -> Camera:
        if effective_m > 0:
            return replace(camera, effective_focal_length_m=effective_m)
        given_m = camera.equivalent_focal_length_m
        origin = "the equivalent length"
        if known := known_type_of(camera):
            if abs(given_m / known.equivalent_focal_length_m - 1) <= SAME_FOCAL_LENGTH:
                camera = replace(camera, effective_focal_length_m=known.effective_focal_length_m)
                origin = f"the known value for {known.name}"
            else:
                # Data model 3 has one column, and fills it with the effective length where there is one.
                camera = replace(camera, equivalent_focal_length_m=known.equivalent_focal_length_m)
                origin = f"the one length given, which is {known.name}'s effective one"
        length_m = camera.effective_focal_length_m
        self._info.note(
            f"{camera.name} has no effective focal length in the file; angles use {origin}, {length_m:.7g} m."
        )
        return camera


def list_telescopes(positions_m: Mapping[int, FloatArray], camera_of: Callable[[int], Camera]) -> list[ArrayTelescope]:
    """From each telescope's (north, west, up). One whose camera cannot be built had no events, and is its own type."""
    type_ids: dict[Camera, int] = {}
    telescopes = []
    for tel_id, position_m in sorted(positions_m.items()):
        name, type_id = "", tel_id
        with suppress(ValueError):
            camera = camera_of(tel_id)
            if camera not in type_ids:
                alike = (type_ids[other] for other in type_ids if camera.pixel_order_in(other) is not None)
                type_ids[camera] = next(alike, tel_id)
            name, type_id = camera.name, type_ids[camera]
        x_m, y_m, z_m = (round(float(metres), 3) if np.isfinite(metres) else None for metres in position_m)
        telescopes.append(ArrayTelescope(tel_id, name, type_id, x_m, y_m, z_m))
    return telescopes


def unturned(x_m: FloatArray, y_m: FloatArray, turn_deg: float) -> tuple[FloatArray, FloatArray]:
    """Positions in a camera that is mounted at an angle, in ctapipe's camera frame."""
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    return cos * x_m + sin * y_m, cos * y_m - sin * x_m


def site_at(itrs_m: FloatArray) -> Site | None:
    """From geocentric coordinates. None for the (0, 0) that ctapipe gives a simulation with no site."""
    import erfa

    if not (np.isfinite(itrs_m).all() and np.abs(itrs_m[1:]).max() > 1):
        return None
    longitude, latitude, height_m = erfa.gc2gd(erfa.WGS84, itrs_m)
    return Site(float(np.degrees(longitude)), float(np.degrees(latitude)), float(height_m))
