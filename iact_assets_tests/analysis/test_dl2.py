import numpy as np
import pytest
from ctapipe.io import TableLoader

from iact_assets.exports.dl2 import DL2_COLUMNS, write_dl2
from iact_assets.science.arrays import take_rows
from iact_assets.science.events import complete_columns
from iact_assets.science.file_facts import FileInfo, Production, Site
from iact_assets.science.known_cameras import lst_camera


@pytest.mark.parametrize("kind", ["simulated", "observed"])
def test_table_loader_gives_one_row_for_each_image(rng, tmp_path, kind):
    event, telescope = np.nonzero(rng.random((40, 3)) < 0.6)
    given = {"obs_id": event // 20, "event_id": event % 20, "tel_id": np.array([1, 2, 14])[telescope]}
    given |= {name: rng.random(len(event)) for name in ("gammaness", "reco_energy", "reco_alt", "hillas_width")}
    given |= {"true_energy": event + 1.0} if kind == "simulated" else {"trigger_time": 1.7e9 + event}
    images = complete_columns(given, DL2_COLUMNS)
    chunks = [take_rows(images, slice(start, start + 17)) for start in range(0, len(event), 17)]
    info = FileInfo("test", [Production(0, 0, 1000, 0.1, 10, -2, 500, 0, 3)], Site(-17.9, 28.8, 2200))
    write_dl2(tmp_path / "out.h5", dict.fromkeys([14, 1, 2], lst_camera()), info, chunks, {})

    with TableLoader(tmp_path / "out.h5") as loader:
        table = loader.read_telescope_events(instrument=True)
        assert len(loader) == len(np.unique(event))
        assert sum(len(chunk.data) for chunk in loader.read_telescope_events_chunked(15)) == len(event)
        assert loader.subarray.tel[14].camera.geometry.n_pixels == 1855
        assert loader.read_simulation_configuration()["n_showers"].tolist() == [1000]
    np.testing.assert_array_equal(table["tel_id"], images["tel_id"])
    np.testing.assert_array_equal(table["IactAssets_tel_prediction"], images["gammaness"])
    np.testing.assert_array_equal(table["IactAssets_tel_energy"].quantity.to_value("TeV"), images["reco_energy"])
    np.testing.assert_array_equal(table["hillas_width"].quantity.to_value("deg"), images["hillas_width"])
    if kind == "simulated":
        np.testing.assert_array_equal(table["true_energy"], images["true_energy"])
    else:
        np.testing.assert_allclose(table["time"].unix, images["trigger_time"], rtol=0, atol=1e-5)
        assert "true_energy" not in table.colnames
