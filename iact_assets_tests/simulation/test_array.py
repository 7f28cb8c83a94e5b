from dataclasses import replace

import numpy as np
import pytest
from ctapipe.core import run_tool
from ctapipe.io import EventSource, TableLoader
from ctapipe.tools.process import ProcessorTool

from iact_assets.readers.opening import open_events
from iact_assets.science.arrays import concatenate_rows, take_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.directions import to_telescope_frame
from iact_assets.science.identity import identify
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.science.processing import image_set_from
from iact_assets.simulation.dl1_writer import truth_path, write_simulation
from iact_assets.simulation.layouts import FOUR_LSTS, ONE_TELESCOPE, Station
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")

BRIGHT = {"energy_tev": (0.15, 0.6), "max_impact_m": 200, "array": FOUR_LSTS}
RUNS = {
    "gamma": SimulationSettings("gamma", 40, viewcone_deg=1, zenith_deg=30, **BRIGHT),
    "proton": SimulationSettings("proton", 15, array=FOUR_LSTS[:0:-1]),
    "observed": SimulationSettings("observed", 30, zenith_deg=45, gamma_fraction=0.7, pedestal_fraction=0.1, **BRIGHT),
}


@pytest.fixture(scope="module", params=RUNS)
def written(request, tmp_path_factory):
    """A file, what the writer said of it, and the same run in memory with its truth."""
    path, settings = tmp_path_factory.mktemp("array") / "run.dl1.h5", RUNS[request.param]
    ((batch, truth),) = simulate(lst_camera(), settings).batches_with_truth()
    return path, write_simulation(path, lst_camera(), settings), batch, truth


def test_our_reader_gives_back_the_array_and_its_events(written):
    path, info, batch, _ = written
    with open_events(path) as source:
        read = concatenate_rows([each.event_columns() | {"charge_pe": each.charge_pe} for each in source.batches()])
    read = take_rows(read, np.lexsort((read["tel_id"], read["event_id"])))
    for name, values in (batch.event_columns() | {"charge_pe": batch.charge_pe}).items():
        np.testing.assert_allclose(read[name], values, rtol=0, atol=1e-4, err_msg=name)
    assert (source.info.telescopes, source.info.productions) == (info.telescopes, info.productions)
    _, multiplicity = np.unique(identify(read, None)["event_uid"][read["event_type"] == 32], return_counts=True)
    assert len(multiplicity) in (15, 30, 40)
    assert 2 <= multiplicity.min() <= multiplicity.max() == len(info.telescopes)


def test_ctapipe_finds_the_true_directions_and_cores(written, tmp_path):
    path, info, batch, truth = written
    event_ids, first, n_images = np.unique(batch.columns["event_id"], return_index=True, return_counts=True)
    with EventSource(path) as source:
        seen = [(list(event.trigger.tels_with_trigger), list(event.dl1.tel)) for event in source]
    assert [triggered for triggered, _ in seen] == [tel_ids for _, tel_ids in seen]
    assert [tel_id for _, tel_ids in seen for tel_id in tel_ids] == batch.columns["tel_id"].tolist()

    options = [f"--input={path}", f"--output={tmp_path / 'out.h5'}", "--recompute-dl1", "--write-showers"]
    assert run_tool(ProcessorTool(), options, cwd=tmp_path) == 0
    with TableLoader(tmp_path / "out.h5") as loader:
        table = loader.read_subarray_events()
    assert table["event_id"].tolist() == event_ids.tolist()
    truth = take_rows(truth, first)
    reco = {name: np.array(table[f"HillasReconstructor_{name}"]) for name in ("alt", "az", "core_x", "core_y")}
    assert np.isfinite(reco["alt"]).sum() > 5
    if not (is_judged := (truth["true_shower_primary_id"] == 0) & (n_images > 2)).any():
        return
    error_deg = np.hypot(*to_telescope_frame(reco["alt"], reco["az"], truth["true_alt"], truth["true_az"]))
    assert np.median(error_deg[is_judged]) < 0.1
    if info.productions:  # on a tracked run ctapipe lacks the array's altitude, and gives no cores
        error_m = np.hypot(reco["core_x"] - truth["true_core_x"], reco["core_y"] - truth["true_core_y"])
        assert np.median(error_m[is_judged]) < 15
    else:
        with np.load(truth_path(path)) as side:
            np.testing.assert_array_equal(side["true_energy"], truth["true_energy"])


@pytest.mark.parametrize("array", [ONE_TELESCOPE, (Station(1, -70, 50, 45), Station(2, 120, 0, 0))])
def test_an_image_lies_where_the_true_axis_appears_from_its_telescope(array):
    """Near the zenith, where a shower's own azimuth is far from the telescope's."""
    settings = SimulationSettings("gamma", 150, zenith_deg=5, energy_tev=(20, 40), max_impact_m=250, array=array)
    images = image_set_from(simulate(taiga_camera(), settings).batches(), Cleaning()).columns
    alt, az = np.radians([images["true_alt"], images["true_az"]])
    seen_m = 6000 * np.array([np.cos(alt) * np.cos(az), -np.cos(alt) * np.sin(az), np.sin(alt)])
    seen_m[:2] += [images["true_core_x"], images["true_core_y"]]
    north, west, up = seen_m - np.array(array)[images["tel_id"] - 1, 1:].T
    seen_deg = np.degrees([np.arctan2(up, np.hypot(north, west)), np.arctan2(-west, north)])
    lon, lat = to_telescope_frame(*seen_deg, images["pointing_alt"], images["pointing_az"])
    source, centroid = (images[f"{kind}_fov_lon"] + 1j * images[f"{kind}_fov_lat"] for kind in ("true", "hillas"))
    turn_deg = np.angle((centroid - source) / (lon + 1j * lat - source), deg=True)
    assert np.median(np.abs(turn_deg[images["leakage_intensity_width_2"] == 0])) < 1.5


def test_each_telescope_of_an_array_triggers_as_it_would_alone():
    alone = SimulationSettings("gamma", 1500, energy_tev=(3, 30), point_like=True, max_impact_m=1000, reuse=5)
    pair = replace(alone, array=(Station(4, 500, 100), Station(9, 500, 300)), min_telescopes=1)
    chances = []
    for settings in (alone, pair):
        run = simulate(taiga_camera(), settings)
        _, counts = np.unique(np.concatenate([batch.columns["tel_id"] for batch in run.batches()]), return_counts=True)
        chances += list(counts / run.info.productions[0].n_thrown)
    assert chances[1:] == pytest.approx([chances[0]] * 2, rel=0.15)


def test_a_seed_of_one_telescope_keeps_its_events(simulated):
    run, events = simulated(taiga_camera(), "gamma", 400, seed=3)
    assert (run.obs_id, events["event_id"][-1]) == (954000921, 110008)
    assert events["total_pe"].sum() == pytest.approx(349103.0, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"array": ()}, "from 1 to"),
        ({"array": (Station(1, 0, 0), Station(1, 0, 90))}, "listed twice"),
        ({"array": (Station(1, 0, 0), Station(2, 0, 0.09))}, "give positions in m"),
        ({"array": (Station(1, 0, 0), Station(2, 0, 9000))}, "give positions in m"),
        ({"array": (Station(1, 0, np.nan),)}, "finite position"),
        ({"array": FOUR_LSTS, "min_telescopes": 5}, "the array has 4"),
    ],
)
def test_impossible_arrays_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        SimulationSettings(**options)
