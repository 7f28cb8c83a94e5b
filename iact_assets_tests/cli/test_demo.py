import pytest

from iact_assets.cli import demo
from iact_assets.simulation.settings import SimulationSettings


@pytest.mark.usefixtures("blank_figures")
def test_a_small_demo_makes_every_asset_once(home, monkeypatch):
    from iact_assets.pipeline.engine.graph import STEPS

    small = {
        "gamma.dl1.h5": SimulationSettings("gamma", 4000),
        "proton.dl1.h5": SimulationSettings("proton", 2000),
        "observed.dl1.h5": SimulationSettings("observed", duration_s=150, flux_crab=500),
    }
    monkeypatch.setattr(demo, "_FILES", small)
    outcome = home.iact("demo")
    assert [step.name for step in STEPS if not home.objects(f"{step.name}-")] == []
    assert "sigma" in outcome.out
    assert (home.root / "report.html").exists()

    objects = home.objects()
    again = home.iact("demo")
    assert (again.out, home.objects()) == (outcome.out, objects)
    assert "nothing was recomputed" in again.err


def test_the_demo_keeps_out_of_a_users_analysis(home):
    home.drop("mine.npz")
    assert "holds your own files" in home.iact("demo", status=1).err
    assert [path.name for path in (home.root / "inbox").iterdir()] == ["mine.npz"]
