import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regimebench import UsageError
from regimebench.metrics.binned_map import binned_stretches
from regimebench.systems.logistic import orbits


@settings(max_examples=20, deadline=None)
@given(st.floats(3.4, 4), st.sampled_from([3, 40, 2000]), st.sampled_from([0, 1e-9, 1e-3]))
def test_stretches_match_a_least_squares_cubic_in_each_bin(mu, steps, noise):
    rng = np.random.default_rng(0)
    series = orbits(mu, 4, steps, rng) + rng.normal(0, noise, (4, steps))
    x, y = series[:, :-1], series[:, 1:]
    width = np.ptp(x) / 192
    position = (x - x.min()) / width
    bins, slopes = np.minimum(position.astype(int), 191), np.empty(x.shape)
    for k in np.unique(bins):
        u, near = position - (k + 0.5), abs(bins - k) <= 1
        cubic = np.linalg.lstsq(np.vander(u[near], 4), y[near], rcond=1e-8)[0]
        slopes[bins == k] = np.polyval(np.polyder(cubic), u[bins == k]) / width
    expected = np.abs(slopes).clip(1e-3, 1e3)
    assert np.exp(binned_stretches(series)) == pytest.approx(expected, rel=1e-5)


def test_the_logistic_maps_stretches_are_its_slopes():
    series = orbits(3.9, 16, 2000, np.random.default_rng(0))
    slopes = np.abs(3.9 * (1 - 2 * series[:, :-1])).clip(1e-3)
    assert binned_stretches(series) == pytest.approx(np.log(slopes), abs=1e-8)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_series_that_is_not_finite_is_refused(value):
    with pytest.raises(UsageError, match="finite"):
        binned_stretches(np.array([[0.1, value, 0.3, 0.4]]))
