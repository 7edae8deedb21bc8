import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from regimebench import UsageError, metrics

SAMPLES = st.lists(st.floats(-100, 100) | st.integers(-2, 2).map(float), min_size=1, max_size=40)


@given(SAMPLES, SAMPLES)
def test_wasserstein_matches_scipy(a, b):
    assert metrics.wasserstein_distance(a, b) == pytest.approx(
        stats.wasserstein_distance(a, b), abs=1e-10
    )


@given(SAMPLES, SAMPLES)
def test_kolmogorov_smirnov_matches_its_definition(a, b):
    gap = max(abs(np.mean(np.array(a) <= x) - np.mean(np.array(b) <= x)) for x in a + b)
    assert metrics.kolmogorov_smirnov_distance(a, b) == pytest.approx(gap)


def test_wasserstein_keeps_its_digits_on_large_samples_far_from_zero():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1e6, 1, 10_007), rng.normal(1e6, 1, 100_000)
    assert metrics.wasserstein_distance(a, b) == pytest.approx(
        stats.wasserstein_distance(a, b), rel=1e-8
    )


def test_jensen_shannon_matches_its_entropies_and_spans_zero_to_one():
    a, b = [0, 0, 0, 1], [0, 1, 1, 1, 1]
    p, q, mean = (-x * np.log2(x) - (1 - x) * np.log2(1 - x) for x in (0.25, 0.8, 0.525))
    assert metrics.jensen_shannon_distance(a, b) ** 2 == pytest.approx(mean - (p + q) / 2)
    assert metrics.jensen_shannon_distance([5], [5, 5]) == 0
    assert metrics.jensen_shannon_distance([0], [1]) == 1


@given(*[st.lists(st.integers(0, 7), max_size=30)] * 2)
def test_jensen_shannon_matches_scipy(a, b):
    a, b = [0, *a], [*b, 7]
    expected = jensenshannon(*(np.bincount(x, minlength=8) for x in (a, b)), base=2)
    found = metrics.jensen_shannon_distance(a, b, 8)
    assert found**2 == pytest.approx(np.nan_to_num(expected) ** 2, abs=1e-14)


@pytest.mark.parametrize("count", range(20_000, 20_008))
def test_jensen_shannon_of_nearly_equal_histograms_is_not_nan(count):
    a, b = (np.repeat([0, 1], [k, k + 1]) for k in (count, count + 1))
    assert 0 <= metrics.jensen_shannon_distance(a, b) < 1e-7


@given(st.integers(1, 30), st.integers(1, 30))
def test_midpoint_quantiles_of_a_uniform_sample_are_midpoints(count, each):
    values = (np.arange(count * (2 * each + 1)) + 0.5) / (count * (2 * each + 1))
    assert metrics.midpoint_quantiles(values[::-1], count) == pytest.approx(
        (np.arange(count) + 0.5) / count
    )


@pytest.mark.parametrize(("sample", "message"), [([], "empty"), ([1, np.nan], "1 NaN")])
def test_bad_samples_are_refused(sample, message):
    with pytest.raises(UsageError, match=message):
        metrics.wasserstein_distance(sample, [1])
