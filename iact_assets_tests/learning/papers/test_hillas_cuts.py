import numpy as np
import pytest

from iact_assets.learning.papers.hillas_cuts import passes_hillas_cuts
from iact_assets.learning.papers.measures import q_factor


@pytest.fixture
def columns(rng):
    """Gammas fill a quarter of the hadrons' range of width, and a ninth of their range of alpha."""
    is_gamma = np.arange(8000) % 2 == 0
    size_pe, phi_deg = 10 ** rng.uniform(2, 4, 8000), rng.uniform(-180, 180, 8000)
    return {
        "true_shower_primary_id": np.where(is_gamma, 0, 101),
        "true_fov_lon": np.full(8000, 1.2),
        "true_fov_lat": np.zeros(8000),
        "hillas_intensity": size_pe,
        "hillas_width": 0.1 * np.log10(size_pe) + rng.random(8000) * np.where(is_gamma, 0.05, 0.2),
        "hillas_length": rng.uniform(0.3, 0.6, 8000),
        "hillas_fov_lon": 1.2 + np.cos(np.radians(phi_deg)),
        "hillas_fov_lat": np.sin(np.radians(phi_deg)),
        "hillas_psi": (phi_deg + rng.uniform(-1, 1, 8000) * np.where(is_gamma, 10, 90) + 90) % 180 - 90,
    }


@pytest.mark.parametrize(("with_orientation", "best_q"), [(False, 2), (True, 6)])
def test_the_cuts_reach_the_known_best_q_on_other_images(columns, with_orientation, best_q):
    passes = passes_hillas_cuts(columns, np.arange(4000), with_orientation, seed=0)
    assert q_factor(columns["true_shower_primary_id"][4000:] == 0, passes[4000:]) == pytest.approx(best_q, rel=0.15)
