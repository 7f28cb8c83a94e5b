import subprocess
import sys

import pytest

from iact_assets.readers.naming import is_event_file


@pytest.mark.parametrize(
    "name", ["a.dl1.h5", "run7", "x.simtel.gz", "LST-1.1.Run02008.0000.fits.fz", "bpe_cb0.txt", "notes_gamma.txt"]
)
def test_files_worth_trying(name):
    assert is_event_file(f"/home/.hidden/{name}")


@pytest.mark.parametrize(
    "name", [".a.h5.Xy3", "a.h5.part", "a.h5.truth.npz", "README", "ReadMe.txt", "hillas.csv", "a.h5~"]
)
def test_files_to_pass_over(name):
    assert not is_event_file(name)


def test_naming_and_errors_import_no_libraries():
    script = "import sys, iact_assets.readers.naming, iact_assets.readers.errors; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
