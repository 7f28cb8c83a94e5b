from itertools import combinations

import numpy as np
import pytest
from ctapipe.fitting import lts_linear_regression
from hypothesis import given
from hypothesis import strategies as st

from iact_assets.science.timing_fit import trimmed_line_fit


def fit(x, y):
    return trimmed_line_fit(np.array(x, float), np.array(y, float), np.empty((2, len(x))))


def trimmed_squares(x, y, line):
    return np.sort((y - np.polyval(line, x)) ** 2)[: int(0.85 * len(x))].sum()


def test_agrees_with_ctapipe_about_as_often_as_ctapipe_with_itself(rng):
    samples = []
    for n_points in np.exp(rng.uniform(np.log(4), np.log(200), 600)).astype(int):
        x = rng.normal(0, 0.3, n_points)
        y = np.where(rng.random(n_points) < 0.05, rng.uniform(0, 40, n_points), rng.normal(15 + 5 * x, 0.5))
        lines = [fit(x, y), *(lts_linear_regression(x, y, samples=5, rng=rng)[0] for _ in range(2))]
        samples.append([[line[0], trimmed_squares(x, y, line)] for line in lines])
    (ours, theirs, again), (our_squares, their_squares, _) = np.transpose(samples)
    assert np.mean(abs(ours - theirs) < 1e-5) > max(0.75, np.mean(abs(again - theirs) < 1e-5) - 0.1)
    assert np.mean(our_squares <= 1.05 * their_squares) > 0.95


@given(st.integers(0, 2**32 - 1), st.integers(4, 13))
def test_is_the_best_of_all_subsets_for_few_points(seed, n_points):
    x, y = np.random.default_rng(seed).normal(size=(2, n_points))
    subsets = map(list, combinations(range(n_points), int(0.85 * n_points)))
    best = min(trimmed_squares(x, y, np.polyfit(x[subset], y[subset], 1)) for subset in subsets)
    assert trimmed_squares(x, y, fit(x, y)) == pytest.approx(best, abs=1e-9)


@given(st.integers(0, 2**32 - 1), st.integers(10, 400), st.floats(-30, 30))
def test_a_tenth_of_stray_times_does_not_move_the_line(seed, n_points, slope):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.linspace(-0.5, 0.5, n_points))
    y = 12 + slope * x
    y[: n_points // 10] += rng.choice([-1, 1], n_points // 10) * rng.uniform(10, 20, n_points // 10)
    assert fit(x, y) == pytest.approx((slope, 12), abs=1e-6)


def test_degenerate_points():
    assert fit(np.arange(500), np.full(500, 7)) == pytest.approx((0, 7))
    assert fit([0, 1, 2], [0, 2, 1]) == pytest.approx((0.5, 0.5))
    for n_points in (1, 3, 8, 50):
        assert np.isnan(fit(np.ones(n_points), np.arange(n_points))).all()
