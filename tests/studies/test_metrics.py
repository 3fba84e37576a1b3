import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from catsdk.studies import metrics


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=30))
def test_auc_counts_the_pairs_in_order(cases):
    chances, happened = map(np.array, zip(*cases, strict=True))
    pairs = [(a > b) + (a == b) / 2 for a in chances[happened] for b in chances[~happened]]
    expected = np.mean(pairs) if pairs else math.nan
    assert metrics.auc(chances / 5, happened) == pytest.approx(expected, nan_ok=True)


def test_a_worked_example():
    chances, scores = np.array([[0.2, 0.8], [0.6, 0.4], [0.5, 0.5]]), np.array([1, 1, 0])
    assert metrics.accuracy(chances, scores) == pytest.approx(2 / 3)
    assert metrics.log_loss(chances, scores) == pytest.approx(-math.log(0.8 * 0.4 * 0.5) / 3)
    error = metrics.total_error(chances, scores, np.array([0, 0, 1]))
    assert error == pytest.approx(math.sqrt((0.4**2 + 0.5**2) / 2))


def test_the_margin_is_that_of_a_t_test():
    samples = np.random.default_rng(0).normal(size=(5, 2))
    low, high = stats.ttest_1samp(samples, 0).confidence_interval()
    np.testing.assert_allclose(metrics.margin(samples), (high - low) / 2)
    assert np.isnan(metrics.margin(samples[:1])).all()


@pytest.mark.parametrize(("level", "steps"), [(0.4, 0), (0.65, 1.25), (0.8, 2), (0.9, None)])
def test_steps_to_reach_a_level(level, steps):
    curve = np.array([0.5, 0.6, 0.8, 0.7])
    assert metrics.steps_to_reach(curve, level) == pytest.approx(steps)
