import numpy as np
import pytest

from iact_assets.science.sources import is_point_like


@pytest.mark.parametrize(("share", "expected"), [(0, False), (0.05, True), (0.42, True), (1, True)])
def test_a_few_point_like_gammas_among_diffuse_ones_are_noticed(rng, share, expected):
    places = 2.4 * np.sqrt(rng.random(3000)) * np.exp(2j * np.pi * rng.random(3000))
    places[: round(share * 3000)] = 1.2
    assert is_point_like(np.column_stack([places.real, places.imag])) == expected
