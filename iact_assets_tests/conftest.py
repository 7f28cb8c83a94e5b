import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

pytest_plugins = ["iact_assets_tests.small_analysis"]

SHARED_DATA = Path(os.environ.get("IACT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture(scope="session")
def real_file():
    """Finds a file of the outside test data. Without it a test skips, or fails in CI."""

    def find(relative_path):
        path = SHARED_DATA / relative_path
        if not path.exists():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs the real file {path}")
        return path

    return find
