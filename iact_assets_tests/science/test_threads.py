import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from iact_assets.science.cleaning_settings import default_cleaning
from iact_assets.science.events import EventBatch
from iact_assets.science.known_cameras import taiga_camera
from iact_assets.science.processing import process_batch


@pytest.mark.parametrize("method", ["tailcuts", "lstchain"])
def test_results_do_not_depend_on_the_number_of_threads(method, shower_images, monkeypatch):
    batch = EventBatch(taiga_camera(), {"event_id": np.arange(1001)}, *shower_images(taiga_camera(), 1001))
    results = []
    for n_threads in (1, 3):
        monkeypatch.setattr(numba, "get_num_threads", lambda n_threads=n_threads: n_threads)
        kept = process_batch(batch, default_cleaning("TAIGA", method)).kept
        results.append(kept.columns | vars(kept.images))
    assert len(kept) > 900
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(("given", "spins"), [({}, "1000"), ({"OMP_WAIT_POLICY": "passive"}, "0")])
def test_pytorchs_threads_hardly_spin_unless_the_user_decides(given, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment |= given | {"OMP_DISPLAY_ENV": "verbose"}
    command = [sys.executable, "-c", "import iact_assets, torch"]
    shown = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown
