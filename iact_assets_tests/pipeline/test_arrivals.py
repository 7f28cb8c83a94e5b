import os
import time

import pytest

from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import arrivals
from iact_assets.store.layout import Layout

pytestmark = pytest.mark.usefixtures("blank_figures")

FEATURES = ("run", "--until", "features")


def test_a_run_leaves_out_a_file_that_grows_while_it_watches(home, monkeypatch):
    """Every version of the file is valid, as a text file is whenever it ends with a whole image."""
    home.drop("complete.npz", rows=slice(100, 110))
    growing, watches_s = home.drop("growing.npz", rows=slice(0, 10)), []

    def grow(watch_s):
        watches_s.append(watch_s)
        home.drop("growing.npz", rows=slice(0, 20))

    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "LONGEST_WATCH_S", 3600)
        patch.setattr(arrivals, "sleep", grow)
        home.configure("[automation]\nsettle_seconds = 3600")
        assert f"{growing}: it is still being written" in home.iact(*FEATURES, status=1).err
    assert watches_s[0] > 0
    assert home.value("SELECT sum(n_read) FROM files") == 10
    home.configure("[automation]\nsettle_seconds = 0")
    home.iact(*FEATURES)
    assert home.rows("SELECT status, n_read FROM files ORDER BY ALL") == [("ok", 10), ("ok", 20)]


def test_training_waits_for_a_delivery_of_simulations_but_not_for_ever(home):
    def are_arriving():
        return arrivals.simulations_are_arriving(Snapshot.take(Layout.open(home.root)))

    home.drop("gammas.npz")
    home.iact(*FEATURES)
    home.configure("")
    assert not are_arriving()
    (home.root / "inbox/.protons.npz.Xy3a9Q").touch()
    assert are_arriving()
    long_ago = time.time() - arrivals.LONGEST_PAUSE_IN_DELIVERY_S - 1
    for name in home.objects("events"):
        os.utime(home.root / "store/objects" / name, (long_ago, long_ago))
    assert not are_arriving()
    home.configure("[automation]\nsettle_seconds = 0\n[cleaning]\npicture_threshold_pe = 20")
    assert are_arriving()
