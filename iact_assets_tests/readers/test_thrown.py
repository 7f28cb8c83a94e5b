import shutil
import struct
from dataclasses import asdict

import h5py
import msgspec
import numpy as np
import pytest
import zstandard
from ctapipe.instrument import SubarrayDescription

from iact_assets.readers.hdf5_tables import find_table
from iact_assets.science.file_facts import FileInfo, n_telescopes_like

CTAPIPE, LSTCHAIN = "ctapipe/gamma_diffuse.v7.6.dl1.h5", "lstchain/gamma.dl1.h5"


@pytest.fixture(scope="module")
def simtel_blocks(real_file):
    """Each top-level block's type and bytes."""
    with zstandard.open(real_file("simtel/gamma_lst_40deg.simtel.zst")) as stream:
        data, blocks = stream.read(), []
    while data:
        _, kind, _, length = struct.unpack_from("<4I", data)
        end = 16 + (length & 2**30 - 1) + 4 * (kind >> 17 & 1)
        blocks.append((kind & 0xFFFF, data[:end]))
        data = data[end:]
    return blocks


@pytest.mark.parametrize(
    ("name", "header", "n_thrown"),
    [(CTAPIPE, "configuration/simulation/run", 1000), (LSTCHAIN, "simulation/run_config", 100)],
)
def test_a_run_that_stopped_early_counts_what_its_histogram_holds(name, header, n_thrown, read, real_file, tmp_path):
    path = shutil.copyfile(real_file(name), tmp_path / "run.h5")
    with h5py.File(path, "a") as file:
        table = find_table(file, header)
        rows = table.read()
        rows["n_showers"] *= 5
        table.dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, rows, mtype=table.dataset.id.get_type())
    info = read(path).info
    assert [run.n_thrown for run in info.productions] == [n_thrown]
    assert "what the file shows is counted" in info.notes[0]


def test_so_does_a_sim_telarray_run(simtel_blocks, read, tmp_path):
    def asking_for_more(header):
        """The run header of the simulation holds the count of showers, 10, beside that of reuses, 1."""
        counts = struct.pack("<2i", 10, 1)
        assert header.count(counts) == 1
        return header.replace(counts, struct.pack("<2i", 50, 1))

    path = tmp_path / "run.simtel"
    path.write_bytes(b"".join(asking_for_more(data) if kind == 2001 else data for kind, data in simtel_blocks))
    info = read(path).info
    assert [(run.n_thrown, run.pointing_alt_deg) for run in info.productions] == [(10, 50)]
    assert "what the file shows is counted" in info.notes[0]


@pytest.mark.parametrize("n_showers", [0, 4])
def test_a_sim_telarray_job_that_was_killed_counts_the_showers_it_reached(n_showers, simtel_blocks, read, tmp_path):
    end = [place for place, (kind, _) in enumerate(simtel_blocks) if kind == 2020][n_showers]
    (tmp_path / "run.simtel").write_bytes(b"".join(data for _, data in simtel_blocks[:end]))
    assert [run.n_thrown for run in read(tmp_path / "run.simtel").info.productions] == [n_showers]


@pytest.mark.parametrize(
    ("event_id", "n_thrown"),
    [
        (100 * np.arange(10, 401, 10) + 3, 4000),  # as after --max-events
        (100 * np.arange(20, 961, 20), 10_000),
        (np.array([300, 901]), 10_000),  # too few to tell
        (np.arange(1, 3000), 10_000),  # not sim_telarray's numbers
    ],
)
def test_with_no_histogram_a_run_ends_where_its_events_clearly_do(event_id, n_thrown, made, read):
    fields = (
        "energy_range_min energy_range_max spectral_index max_scatter_range min_viewcone_radius max_viewcone_radius"
    )
    with made:
        made.images(event_id=event_id)
        header = dict.fromkeys(fields.split(), 1.0)
        made.table("configuration/simulation/run", obs_id=1, n_showers=1000, shower_reuse=10, **header)
        truth = {"true_energy": event_id / 100, "true_shower_primary_id": 0}
        made.table("simulation/event/subarray/shower", obs_id=1, event_id=event_id, **truth)
    assert [run.n_thrown for run in read(made.path).info.productions] == [n_thrown]


@pytest.mark.parametrize(
    ("lost", "cause"),
    [
        (2002, "camera settings"),
        (2008, "tracking settings"),
        (2022, "pedestals"),
        (2001, "run header"),
        (2021, "simulated events"),
    ],
)
def test_a_sim_telarray_file_that_ctapipe_cannot_read_says_what_it_lacks(lost, cause, simtel_blocks, refusal, tmp_path):
    (tmp_path / "run.simtel").write_bytes(b"".join(data for kind, data in simtel_blocks if kind != lost))
    assert cause in refusal(tmp_path / "run.simtel").partition("it lacks")[2]


def test_all_simulated_telescopes_are_listed_where_ctapipe_has_them(read, real_file):
    contents, subarray = read(real_file(CTAPIPE)), SubarrayDescription.from_hdf(real_file(CTAPIPE))
    telescopes = contents.info.telescopes
    ours = [(each.x_m, each.y_m, each.z_m) for each in telescopes]
    np.testing.assert_allclose(ours, [subarray.positions[each.tel_id].value for each in telescopes], atol=1e-3)
    assert len(set(contents.column("tel_id"))) < len(telescopes) == 13
    assert (n_telescopes_like(telescopes, [2]), n_telescopes_like(telescopes, [7, 9])) == (4, 9)
    assert n_telescopes_like([], [1, 2]) == 2
    assert telescopes == read(real_file("simtel/gamma_diffuse.simtel.zst")).info.telescopes
    assert contents.info.productions[0].pointing_deg == (70, 0)
    assert msgspec.convert(msgspec.json.decode(msgspec.json.encode(asdict(contents.info))), FileInfo) == contents.info


@pytest.mark.parametrize("name", ["gamma", "gamma_old", "proton_old"])
def test_telescopes_that_lstchain_passed_over_do_not_count(name, read, real_file, stored_rows):
    contents, stored = read(path := real_file(f"lstchain/{name}.dl1.h5")), stored_rows(path, "parameters")
    (telescope,) = contents.info.telescopes
    assert (telescope.x_m, telescope.y_m) == pytest.approx((stored["tel_pos_x"][0], stored["tel_pos_y"][0]), abs=1e-3)
    assert contents.info.productions[0].pointing_az_deg == 180
    np.testing.assert_allclose(contents.column("true_core_x"), stored["mc_core_x"], 1e-6)
