import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regimebench.systems.logistic import Warp, iterate


@settings(max_examples=20, deadline=None)
@given(st.integers(1, 20), st.integers(0, 200))
def test_orbits_are_those_of_plain_floats_to_the_last_bit(lanes, dropped):
    rng = np.random.default_rng(lanes)
    starts, rates = rng.random(lanes), rng.uniform(3.7, 4, (lanes, 200))
    found = iterate(starts, rates, dropped)
    for x, mus, orbit in zip(starts.tolist(), rates.tolist(), found, strict=True):
        assert orbit.tolist() == [x := mu * x * (1 - x) for mu in mus][dropped:]


@pytest.mark.parametrize("warp", [Warp(), Warp(0.6, 0.3), Warp(0.5, -0.4)])
def test_the_map_error_is_the_squared_miss_of_each_step(warp):
    x = np.linspace(-0.01, 1.01, 500)
    misses = np.linspace(-0.1, 0.1, 500)
    series = np.column_stack([warp(x), warp(3.9 * x * (1 - x)) + misses])
    assert np.sqrt(warp.map_error(series, 3.9)) == pytest.approx(abs(misses), abs=1e-5)
