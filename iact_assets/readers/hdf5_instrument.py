"""The array description that ctapipe and lstchain write, in all its layouts."""

from collections.abc import Iterator
from functools import cache

import h5py
import numpy as np

from iact_assets.readers.hdf5_tables import Table, find_table
from iact_assets.readers.telescopes import CameraBuilder, list_telescopes, site_at
from iact_assets.science.arrays import Columns, FloatArray, take_rows
from iact_assets.science.camera import Camera
from iact_assets.science.events import EventBatch
from iact_assets.science.file_facts import ArrayTelescope, FileInfo

_ROOTS = ("configuration/instrument", "instrument")


class Instrument:
    """Cameras are built on first use, so a telescope with no events cannot spoil a file."""

    def __init__(self, file: h5py.File, info: FileInfo) -> None:
        self._file, self._builder = file, CameraBuilder(info)
        self._layout, self._optics = self._table("subarray/layout"), self._table("telescope/optics")
        self._layout.require("tel_id")
        self._telescopes = {int(row["tel_id"]): row for row in self._layout.read()}
        self._optics_rows = self._optics.read()
        self.camera = cache(self._camera)
        info.site = site_at(np.array([self._layout.meta(f"reference_itrs_{axis}") for axis in "xyz"], np.float64))

    @property
    def tel_ids(self) -> list[int]:
        return list(self._telescopes)

    def telescopes(self) -> list[ArrayTelescope]:
        rows = self._layout.read()
        positions_m = np.full((len(rows), 3), np.nan)
        for axis, name in enumerate("xyz"):
            if column := self._layout.first_of(f"pos_{name}", f"tel_pos_{name}"):
                positions_m[:, axis] = self._layout.quantity(rows, column, "m")
        return list_telescopes(dict(zip(rows["tel_id"].tolist(), positions_m, strict=True)), self.camera)

    def turn_deg(self, tel_id: int) -> float:
        return float(self._geometry(tel_id).meta("CAM_ROT") or 0)

    def focal_lengths_m(self, tel_id: int) -> tuple[float, float]:
        """The equivalent and the effective one, as recorded; the second may be NaN."""
        telescope, rows = self._telescopes[tel_id], self._optics_rows
        if "optics_index" in self._layout:
            rows = rows[[telescope["optics_index"]]]
        else:
            description = self._optics.require("description", "tel_description")
            rows = rows[rows[description] == telescope[self._layout.require("tel_description")]]
        if not len(rows):
            raise ValueError(f"{self._optics.name} has no row for telescope {tel_id}")
        equivalent_m, effective_m = (
            float(self._optics.quantity(rows, column, "m")[0]) if column else np.nan
            for column in (
                self._optics.require("equivalent_focal_length"),
                self._optics.first_of("effective_focal_length"),
            )
        )
        return equivalent_m, effective_m

    def batches(self, columns: Columns, charge_pe: FloatArray, peak_time_ns: FloatArray | None) -> Iterator[EventBatch]:
        """One for each camera: a table may hold several telescopes."""
        cameras = {tel_id: self.camera(tel_id) for tel_id in np.unique(columns["tel_id"]).tolist()}
        distinct = list(dict.fromkeys(cameras.values()))
        for camera in distinct:
            if charge_pe.shape[1] != camera.n_pixels:
                raise ValueError(f"its images have {charge_pe.shape[1]} pixels but {camera.name} has {camera.n_pixels}")
            tel_ids = [tel_id for tel_id in cameras if cameras[tel_id] is camera]
            rows = slice(None) if len(distinct) == 1 else np.isin(columns["tel_id"], tel_ids)
            yield EventBatch(
                camera, take_rows(columns, rows), charge_pe[rows], None if peak_time_ns is None else peak_time_ns[rows]
            )

    def _camera(self, tel_id: int) -> Camera:
        geometry = self._geometry(tel_id)
        pixels = geometry.read()
        return self._builder.build(
            self._camera_name(tel_id),
            np.array([geometry.quantity(pixels, column, "m") for column in ("pix_x", "pix_y")]),
            geometry.quantity(pixels, "pix_area", "m2"),
            geometry.meta("PIX_TYPE"),
            float(geometry.meta("CAM_ROT") or 0),
            *self.focal_lengths_m(tel_id),
        )

    def _camera_name(self, tel_id: int) -> str:
        return self._telescopes[tel_id][self._layout.require("camera_name", "camera_type")].decode(errors="replace")

    def _geometry(self, tel_id: int) -> Table:
        if tel_id not in self._telescopes:
            raise ValueError(f"it has events of telescope {tel_id}, which {self._layout.name} does not list")
        name = self._camera_name(tel_id)
        key = self._telescopes[tel_id]["camera_index"] if "camera_index" in self._layout else name
        return self._table(
            f"telescope/camera/geometry_{key}", f"telescope/camera/geometry_{name}", f"telescope/camera/{name}"
        )

    def _table(self, *paths: str) -> Table:
        table = find_table(self._file, *(f"{root}/{path}" for root in _ROOTS for path in paths))
        if table is None:
            raise ValueError(f"it has no table /{_ROOTS[0]}/{paths[0]}, so its cameras are unknown")
        return table
