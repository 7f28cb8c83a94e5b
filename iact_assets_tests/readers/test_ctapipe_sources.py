import gzip
import subprocess
import sys

import numpy as np
import pytest
import zstandard

from iact_assets.science.arrays import concatenate_rows
from iact_assets.science.cleaning_settings import Cleaning
from iact_assets.science.outcomes import Outcome
from iact_assets.science.processing import process_batch

PLUG_IN = """
import astropy.units as u
import numpy as np
from astropy.time import Time
from ctapipe.containers import ArrayEventContainer, EventType
from ctapipe.instrument import SubarrayDescription
from ctapipe.io import DataLevel, EventSource


class ToySource(EventSource):
    is_simulation, datalevels, observation_blocks, scheduling_blocks = False, (DataLevel.{level},), {{}}, {{}}
    subarray = SubarrayDescription.from_hdf({array!r})

    @staticmethod
    def is_compatible(path):
        return path.read_bytes().startswith(b"toy")

    def _generator(self):
        for number, kind in enumerate([EventType.SUBARRAY, EventType.SKY_PEDESTAL]):
            event = ArrayEventContainer()
            event.index.obs_id, event.index.event_id, event.trigger.event_type = 5, number, kind
            event.trigger.time = Time(1.7e9 + number, format="unix")
            event.monitoring.tel[1].pointing.altitude = 60 * u.deg
            if DataLevel.R1 in self.datalevels:
                event.r1.tel[1].waveform = np.tile(np.float32(np.arange(40) == 20) * 30, (1, 1855, 1))
                event.r1.tel[1].selected_gain_channel = np.zeros(1855, np.int8)
                event.r1.tel[1].pixel_status = np.full(1855, 4, np.uint8)
                event.monitoring.tel[1].camera.coefficients.outlier_mask = np.zeros((2, 1855), bool)
            else:
                event.dl1.tel[1].image = np.full(1855, 30.0)
            yield event
"""
READ_TOY = """
import sys
from iact_assets.readers.opening import open_events
with open_events(sys.argv[1]) as source:
    (batch,) = source.batches()
values = [batch.columns[name].round().tolist() for name in ("event_type", "trigger_time", "pointing_alt")]
print(source.info.format, batch.camera.name, *values, 29 < batch.charge_pe.mean() < 40)
"""


@pytest.mark.parametrize("name", ["gamma_diffuse", "proton_run202"])
def test_a_simtel_file_and_its_dl1_give_the_same_events(name, read, real_file):
    raw, dl1 = read(real_file(f"simtel/{name}.simtel.zst")), read(real_file(f"ctapipe/{name}.v7.6.dl1.h5"))
    assert (raw.info.productions, raw.info.site) == (dl1.info.productions, dl1.info.site)
    assert len({id(batch.camera) for batch in raw.batches}) == 2
    ours, theirs = raw.features(), dl1.features()
    for column in ("image_uid", "shower_uid", "split"):
        np.testing.assert_array_equal(ours[column], theirs[column])
    for column in ours:
        np.testing.assert_allclose(ours[column], theirs[column], 1e-5, 1e-5, err_msg=column)


def test_a_missing_effective_focal_length_falls_back_with_a_note(read, real_file):
    contents = read(real_file("simtel/muon.simtel.zst"))
    assert contents.batches[0].camera.effective_focal_length_m == 29.30565
    assert "no effective focal length" in contents.info.notes[0]
    assert contents.features()["true_shower_primary_id"].tolist() == [2]


def test_calibration_events_alone_are_a_success_with_no_rows(read, real_file):
    results = [
        process_batch(batch, Cleaning()) for batch in read(real_file("simtel/pedestals_only.simtel.zst")).batches
    ]
    assert np.concatenate([result.outcome for result in results]).tolist() == [Outcome.CALIBRATION] * 5
    assert len(concatenate_rows([result.kept.columns for result in results])["image_uid"]) == 0


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1), zstandard.compress])
def test_any_packing_is_read_whole_and_refused_cut(pack, read, refusal, real_file, tmp_path):
    with zstandard.open(real_file("simtel/muon.simtel.zst")) as stream:
        packed = pack(stream.read())
    path = tmp_path / "run.dat"
    path.write_bytes(packed)
    assert len(read(path).charge_pe) == 1
    for length in (30, len(packed) // 3, len(packed) - 2000, len(packed) - 20):
        path.write_bytes(packed[:length])
        assert "cut short" in refusal(path), length


def test_a_block_of_absurd_size_is_refused(refusal, tmp_path):
    header = np.uint32([0xD41F8A37, 2000 | 1 << 17, 0, 2**30 - 1, 0xFFF])
    (tmp_path / "run.simtel").write_bytes(header.tobytes() + bytes(100))
    assert "the limit is" in refusal(tmp_path / "run.simtel")


@pytest.mark.parametrize("level", ["R1", "DL1_IMAGES"])
def test_an_installed_plug_in(level, real_file, tmp_path):
    """In a process of its own, since ctapipe never forgets a source."""
    (tmp_path / "toy_source.py").write_text(PLUG_IN.format(level=level, array=str(real_file("lstchain/gamma.dl1.h5"))))
    (package := tmp_path / "toy_source-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: toy-source\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[ctapipe_io]\nToySource = toy_source:ToySource\n")
    (tmp_path / "run").write_bytes(b"toy events")
    printed = subprocess.check_output([sys.executable, "-c", READ_TOY, "run"], cwd=tmp_path, text=True)
    assert printed == "ctapipe plug-in ToySource LSTCam [32, 5] [1700000000.0, 1700000001.0] [60.0, 60.0] True\n"
