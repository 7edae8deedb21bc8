import numpy as np
import pytest

from regimebench.tasks.logistic.sweep import lyapunov_exponents


def test_exponents_match_the_closed_forms_and_known_values():
    """A fixed point has ln |2 − μ|, and a 2-cycle half of ln |4 + 2μ − μ²|."""
    mu = np.array([[0.5, 2.5, 3.2], [3.7, 3.99, 4.0]])
    expected = np.array([np.log([0.5, 0.5, 0.16**0.5]), [0.355, 0.640, np.log(2)]])
    assert lyapunov_exponents(mu, steps=200_003) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("steps", [5, 16, 21])
def test_short_orbits_match_the_plain_sum(steps):
    mu = np.linspace(2.1, 3.6, 300)
    x, total = np.full(300, 0.3), 0
    for _ in range(steps):
        total, x = total + np.log(abs(mu * (1 - 2 * x))), mu * x * (1 - x)
    assert lyapunov_exponents(mu, steps, burn_in=0) == pytest.approx(total / steps, abs=1e-9)


def test_a_superstable_orbit_is_strongly_negative():
    assert lyapunov_exponents(2.0) < -30
