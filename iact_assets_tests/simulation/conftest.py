import numpy as np
import pytest

from iact_assets.science.arrays import concatenate_rows
from iact_assets.simulation.run import simulate
from iact_assets.simulation.settings import SimulationSettings


@pytest.fixture(scope="session")
def simulated():
    """Gives a finished run, and one table of its columns, truth and charges."""

    def finish(camera, particle, n_events, **options):
        run = simulate(camera, SimulationSettings(particle, n_events, **options))
        parts = [{**batch.columns, **truth, "charge_pe": batch.charge_pe} for batch, truth in run.batches_with_truth()]
        events = concatenate_rows(parts)
        return run, events | {"total_pe": events["charge_pe"].sum(axis=1, dtype=np.float64)}

    return finish
