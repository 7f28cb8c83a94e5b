import numpy as np
import pytest
from ctapipe.core import run_tool
from ctapipe.io import EventSource, TableLoader
from ctapipe.tools.process import ProcessorTool

from iact_assets.readers.opening import open_events
from iact_assets.science.known_cameras import lst_camera, taiga_camera
from iact_assets.simulation.dl1_writer import truth_path, write_run, write_simulation
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")


@pytest.fixture(
    scope="module", params=[(taiga_camera(), "gamma"), (lst_camera(), "proton"), (lst_camera(), "observed")]
)
def written(request, tmp_path_factory):
    """A file, what the writer said of it, and the same run in memory."""
    camera, particle = request.param
    path, settings = tmp_path_factory.mktemp("simulated") / "run.dl1.h5", SimulationSettings(particle, 30)
    ((batch, truth),) = simulate(camera, settings).batches_with_truth()
    return path, write_simulation(path, camera, settings), batch, truth


def test_our_reader_gives_back_the_run(written):
    path, info, batch, _ = written
    with open_events(path) as source:
        (read,) = source.batches()
    np.testing.assert_array_equal(read.charge_pe, batch.charge_pe)
    np.testing.assert_array_equal(read.peak_time_ns, batch.peak_time_ns)
    np.testing.assert_array_equal(read.camera.fov_lon_deg, batch.camera.fov_lon_deg)
    for name, values in batch.event_columns().items():
        np.testing.assert_allclose(read.event_columns()[name], values, rtol=0, atol=1e-4, err_msg=name)
    assert (source.info.productions, source.info.target) == (info.productions, info.target)
    assert source.info.from_our_simulator


def test_ctapipe_reads_the_events(written):
    path, info, batch, _ = written
    with EventSource(path) as source:
        events = list(source)
        assert source.subarray.reference_location.lat.deg == pytest.approx(info.site.latitude_deg)
        assert source.subarray.reference_location.height.value == pytest.approx(info.site.height_m)
        thrown = [config.n_showers * config.shower_reuse for config in source.simulation_config.values()]
    assert thrown == [production.n_thrown for production in info.productions]
    np.testing.assert_array_equal([event.dl1.tel[1].image for event in events], batch.charge_pe)
    assert [event.trigger.event_type.value for event in events] == list(batch.columns["event_type"])

    with TableLoader(path) as loader:
        table = loader.read_telescope_events()
    azimuth_deg = table["telescope_pointing_azimuth"].quantity.to_value("deg")
    np.testing.assert_allclose(azimuth_deg, batch.columns["pointing_az"], rtol=0, atol=1e-4)
    if info.productions:
        np.testing.assert_array_equal(table["true_energy"], batch.columns["true_energy"])
    else:
        np.testing.assert_allclose(table["time"].utc.unix, batch.columns["trigger_time"], rtol=0, atol=1e-6)


def test_ctapipe_process_computes_parameters(written, tmp_path):
    path, _, batch, _ = written
    options = [f"--input={path}", f"--output={tmp_path / 'out.h5'}", "--recompute-dl1", "--write-parameters"]
    assert run_tool(ProcessorTool(), options, cwd=tmp_path) == 0
    with TableLoader(tmp_path / "out.h5") as loader:
        intensity = loader.read_telescope_events()["hillas_intensity"]
    assert len(intensity) == len(batch)
    assert np.isfinite(intensity).sum() > 5
    with open_events(tmp_path / "out.h5") as source:  # it writes an observed run's block, and not its track
        (read,) = source.batches()
    for name in ("pointing_alt", "pointing_az"):
        np.testing.assert_allclose(read.columns[name], batch.columns[name], atol=1e-3)


def test_only_an_observed_run_has_its_truth_in_a_side_file(written):
    path, info, batch, truth = written
    assert sorted(path.parent.iterdir()) == ([path] if info.productions else [path, truth_path(path)])
    if not info.productions:
        with np.load(truth_path(path)) as side:
            np.testing.assert_array_equal(side["event_id"], batch.columns["event_id"])
            np.testing.assert_array_equal(side["true_energy"], truth["true_energy"])
            assert side["flux_crab"] == 1


def test_batches_append(tmp_path, monkeypatch):
    monkeypatch.setattr("iact_assets.simulation.run._PIXELS_PER_BATCH", 1)
    run, sizes = simulate(taiga_camera(), SimulationSettings(n_events=900)), []
    write_run(tmp_path / "run.h5", run, sizes.append)
    assert len(sizes) > 1
    with open_events(tmp_path / "run.h5") as source:
        read = np.concatenate([batch.charge_pe for batch in source.batches()])
    np.testing.assert_array_equal(read, np.concatenate([batch.charge_pe for batch in run.batches()]))


def test_an_interrupted_or_empty_run_leaves_nothing(tmp_path):
    def interrupt(n_showers):
        assert [path.name[0] for path in tmp_path.iterdir()] == ["."]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_run(tmp_path / "run.h5", simulate(taiga_camera(), SimulationSettings(n_events=10)), interrupt)
    empty = SimulationSettings("observed", duration_s=0.001, pedestal_fraction=0)
    with pytest.raises(ValueError, match="nothing triggered"):
        write_simulation(tmp_path / "run.h5", taiga_camera(), empty)
    assert not list(tmp_path.iterdir())
