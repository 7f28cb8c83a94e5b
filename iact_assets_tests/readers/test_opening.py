import gzip
import os
import pickle
import shutil
import subprocess
import sys
import threading

import h5py
import hdf5plugin
import numpy as np
import pytest

from iact_assets.readers import limits
from iact_assets.readers.errors import BadFileError
from iact_assets.readers.opening import open_events

IMAGES = "dl1/event/telescope/images/tel_001"
ROW = np.dtype([("obs_id", "i4"), ("event_id", "i8"), ("tel_id", "i2"), ("image", "f4", 560)])
SAMPLES = {
    "ctapipe/gamma_diffuse.v7.6.dl1.h5": "ctapipe DL1",
    "lstchain/gamma_old.dl1.h5": "lstchain DL1",
    "simtel/muon.simtel.zst": "sim_telarray",
    "taiga/observed_2017-10-28.npz": "npz",
    "taiga/gamma_clean_iact01_14_7.txt": "TAIGA text",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_formats_are_known_by_content_and_refused_when_cut(name, read, refusal, real_file, tmp_path):
    path = shutil.copyfile(real_file(name), tmp_path / "events.jpg")
    assert read(path).info.format.startswith(SAMPLES[name])
    assert path.read_bytes() == real_file(name).read_bytes()
    os.truncate(path, path.stat().st_size // 2)
    assert "cut short" in refusal(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "is not ctapipe or lstchain DL1"),
        (b"size,width\n1,2\n", "line 1"),
        (gzip.compress(b"1 2 3\n"), "unpack it first"),
        (gzip.compress(bytes(10**6)), "is not ctapipe or lstchain DL1"),
        (b"PK\x05\x06" + bytes(18), "no array `image`"),
    ],
    ids=range(6),
)
def test_foreign_files(content, cause, refusal, tmp_path):
    (tmp_path / "events.h5").write_bytes(content)
    assert cause in refusal(tmp_path / "events.h5")


def test_paths_that_are_no_files(refusal, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert refusal(tmp_path / "gone") == "does not exist"
    assert refusal(tmp_path) == refusal(tmp_path / "pipe") == "is not a regular file"


def test_hdf5_of_something_else(made, refusal):
    made.close()
    assert "neither ctapipe's DL1 nor lstchain's" in refusal(made.path)


@pytest.mark.parametrize(
    ("storage", "cause"),
    [
        ({"shape": (10**12,), "chunks": (10,)}, "the limit is 100,000,000"),
        ({"shape": (10**7,), "chunks": (10,)}, "not all written"),
        ({"shape": (10**7,)}, "not all written"),
        ({"shape": (10**6,), "chunks": (10**6,)}, "the limit is 256 MiB"),
        ({"shape": (1,), "dtype": [("image", "f4", 10**8)]}, "the limit is 4 MiB"),
        ({"shape": (5, 560), "dtype": "f4"}, "is not a table"),
        ({"shape": (1,), "external": "elsewhere.bin"}, "stored in other files"),
    ],
)
def test_absurd_hdf5_headers(storage, cause, made, refusal):
    with made:
        made.create_dataset(IMAGES, **({"dtype": ROW} | storage))
    assert cause in refusal(made.path)


@pytest.mark.parametrize("is_virtual", [False, True])
def test_hdf5_is_not_followed_into_other_files(is_virtual, made, refusal, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["images/tel_001"] = np.zeros(1, ROW)
    with made:
        if is_virtual:
            layout = h5py.VirtualLayout((1,), ROW)
            layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "images/tel_001", (1,), ROW)
            made.create_virtual_dataset(IMAGES, layout)
        else:
            made["dl1/event/telescope/images"] = h5py.ExternalLink(tmp_path / "other.h5", "images")
    assert "only data stored in the file itself" in refusal(made.path)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"tel_id": 9}, "telescope 9"), ({"image": np.ones((1, 1855))}, "1855 pixels but Cam has 560")],
)
def test_images_that_fit_no_camera(columns, cause, made, refusal):
    with made:
        made.images(**columns)
    assert cause in refusal(made.path)


def test_a_missing_column_is_named(made, refusal):
    with made:
        made.table(IMAGES, obs_id=1, event_id=1, tel_id=1, charge=np.ones((1, 560)))
    assert "no column `image`" in refusal(made.path)


def test_one_flipped_bit_is_noticed(made, refusal, rng):
    with made:
        storage = {"chunks": (4,), "fletcher32": True, **hdf5plugin.Blosc("zstd")}
        chunk = made.images(image=rng.random((8, 560), np.float32), storage=storage).id.get_chunk_info(1)
    content = bytearray(made.path.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    made.path.write_bytes(content)
    assert "damaged from row 4" in refusal(made.path)


def test_leaving_early_closes_the_file_and_its_threads(made, monkeypatch):
    monkeypatch.setattr(limits, "_MAX_ROWS_PER_BATCH", 2)
    with made:
        made.table("simulation/event/subarray/shower", obs_id=1, event_id=100, true_energy=1, true_shower_primary_id=0)
        made.images(image=np.ones((40, 560)))
    n_threads = threading.active_count()
    with pytest.raises(ZeroDivisionError), open_events(made.path) as source:
        len(next(source.batches())) / 0
    assert threading.active_count() == n_threads
    h5py.File(made.path, "w").close()


def test_dl1_is_read_without_pytables_which_would_unpickle(real_file):
    script = (
        "import sys; from iact_assets.readers.opening import open_events\n"
        "with open_events(sys.argv[1]) as source: assert list(source.batches())\n"
        "assert not {'tables', 'ctapipe', 'astropy'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script, real_file(next(iter(SAMPLES)))], check=False).returncode == 0


def test_the_error_survives_a_trip_between_processes():
    assert pickle.loads(pickle.dumps(BadFileError("a.h5", "is empty"))).cause == "is empty"
