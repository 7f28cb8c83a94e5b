import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest

from iact_assets.readers.errors import BadFileError
from iact_assets.readers.hdf5_tables import tables_in
from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import concatenate_rows, take_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import process_batch


@dataclass
class Contents:
    info: object
    batches: list

    def column(self, name):
        return np.concatenate([batch.event_columns()[name] for batch in self.batches])

    @property
    def charge_pe(self):
        return np.concatenate([batch.charge_pe for batch in self.batches])

    def features(self, cleaning=Cleaning()):  # noqa: B008  (frozen)
        """The surviving images, by event and telescope."""
        columns = concatenate_rows([process_batch(batch, cleaning).kept.columns for batch in self.batches])
        return take_rows(columns, np.lexsort((columns["tel_id"], columns["event_id"])))


@pytest.fixture(scope="session")
def read():
    def read_all(path, particle=None):
        with open_events(path, particle) as source:
            return Contents(source.info, list(source.batches()))

    return read_all


@pytest.fixture(scope="session")
def refusal(read):
    """The cause for which a file is refused."""

    def cause_of(path, particle=None):
        with pytest.raises(BadFileError) as raised:
            read(path, particle)
        assert str(raised.value).startswith(str(path))
        return raised.value.cause

    return cause_of


@pytest.fixture
def without_images(tmp_path):
    """Makes a parameters-only copy of a DL1 file."""

    def strip(path):
        copy = shutil.copyfile(path, tmp_path / "parameters.h5")
        with h5py.File(copy, "a") as file:
            telescope = file["dl1/event/telescope"]
            del telescope["images" if "images" in telescope else "image"]
        return copy

    return strip


@pytest.fixture(scope="session")
def stored_rows():
    """All rows of a DL1 file's images or parameters, by event and telescope."""

    def rows_of(path, group):
        with h5py.File(path) as file:
            tables = tables_in(file, f"dl1/event/telescope/{group}").values()
            rows = np.concatenate([table.read() for table in tables])
        return rows[np.lexsort((rows["tel_id"], rows["event_id"]))]

    return rows_of


class MadeFile(h5py.File):
    """A DL1 file put together table by table. It starts with three TAIGA telescopes, described as in data model 1."""

    def __init__(self, path):
        super().__init__(path, "w")
        camera, root = taiga_camera(), "configuration/instrument"
        self.table(f"{root}/subarray/layout", tel_id=[1, 2, 3], camera_type=b"Cam", tel_description=b"SST_Cam")
        self.table(f"{root}/telescope/optics", description=[b"LST", b"SST_Cam"], equivalent_focal_length=[28, 4.75])
        pixels = {"pix_x": camera.pix_x_m, "pix_y": camera.pix_y_m, "pix_area": camera.pix_area_m2}
        self.table(f"{root}/telescope/camera/geometry_Cam", **pixels)

    def table(self, path, storage=None, **columns):
        arrays = {name: np.atleast_1d(values) for name, values in columns.items()}
        dtype = [(name, values.dtype, values.shape[1:]) for name, values in arrays.items()]
        rows = np.zeros(max(map(len, arrays.values())), dtype)
        for name, values in arrays.items():
            rows[name] = values
        self.pop(path, None)
        return self.create_dataset(path, data=rows, **(storage or {}))

    def images(self, name="tel_001", **columns):
        defaults = {"obs_id": 1, "event_id": 100, "tel_id": 1, "image": np.ones((1, 560), np.float32)}
        return self.table(f"dl1/event/telescope/images/{name}", **(defaults | columns))


@pytest.fixture
def made(tmp_path):
    """Close it with `with`, then read `made.path`."""
    with MadeFile(tmp_path / "made.h5") as file:
        file.path = tmp_path / "made.h5"
        yield file
