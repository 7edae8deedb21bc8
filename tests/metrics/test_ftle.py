import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from regimebench import UsageError, metrics
from regimebench.systems.logistic import Warp, orbits


@pytest.fixture(scope="module")
def ulam():
    return orbits(4.0, 64, 8000, np.random.default_rng(0))


def henon(state):
    x, y = state.T
    return np.column_stack([1 - 1.4 * x**2 + y, 0.3 * x])


def lorenz(state, h=0.02):
    def flow(s):
        x, y, z = s.T
        return np.column_stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    a = flow(state)
    b = flow(state + h / 2 * a)
    c = flow(state + h / 2 * b)
    return state + h / 6 * (a + 2 * b + 2 * c + flow(state + h * c))


def trajectory(step, size, steps):
    states = [np.random.default_rng(0).uniform(0, 0.1, (32, size))]
    for _ in range(steps + 1000):
        states.append(step(states[-1]))
    return np.stack(states[1000:], axis=1)


@pytest.fixture(scope="module")
def ulam_stretches():
    # Rare visits to x = ½ dominate the variance, so fixing it to 2% takes millions of steps.
    return metrics.ftle_from_1d_map_series(orbits(4.0, 256, 8000, np.random.default_rng(0)), 1)


@pytest.mark.parametrize("n", [1, 2, 3, 10, 30])
def test_mean_and_variance_at_the_ulam_point_match_the_closed_forms(ulam_stretches, n):
    exponents = metrics.window_means(ulam_stretches, n)
    assert exponents.mean() == pytest.approx(np.log(2), abs=5e-4)
    assert exponents.var() == pytest.approx(np.pi**2 * (1 - 2.0**-n) / (6 * n**2), rel=0.02)


def test_the_one_step_distribution_at_the_ulam_point_matches_the_closed_form(ulam):
    # The density (2/π) e^λ / √(16 − e^{2λ}) has the distribution function (2/π) asin(e^λ / 4).
    exact = np.log(4 * np.sin(np.pi / 2 * (np.arange(100_000) + 0.5) / 100_000))
    assert (
        metrics.kolmogorov_smirnov_distance(metrics.ftle_from_1d_map_series(ulam, 1), exact) < 3e-3
    )


@pytest.mark.parametrize(
    ("n", "spikes"), [(2, [0.73562, 1.38629]), (3, [0.69972, 0.75586, 0.89518, 1.38629])]
)
def test_the_density_at_the_ulam_point_has_its_spikes(ulam, n, spikes):
    exponents = metrics.ftle_from_1d_map_series(ulam, n)
    for spike in spikes:
        below, at, above = np.histogram(exponents, spike + 1e-3 * np.arange(-2, 2) + 1e-5)[0]
        assert at > 1.3 * max(below, above)


@pytest.mark.parametrize(("mu", "exponent"), [(3.7, 0.355), (3.99, 0.640)])
def test_a_smooth_distortion_leaves_the_exponent_alone(mu, exponent):
    series = Warp(0.6, 0.3)(orbits(mu, 32, 4000, np.random.default_rng(0)))
    assert metrics.ftle_from_1d_map_series(series).mean() == pytest.approx(exponent, abs=3e-3)


def test_series_tangents_and_twins_agree_step_by_step(ulam):
    series = ulam[:, :1000]
    by_tangents = metrics.ftle_from_tangents((4 - 8 * series[:, :-1])[..., None, None], warm_up=0)
    by_twins = metrics.ftle_from_twins(lambda x: 4 * x * (1 - x), series[:, :1], 999, warm_up=0)
    for other in metrics.ftle_from_1d_map_series(series), by_twins:
        assert np.quantile(abs(other - by_tangents), 0.95) < 1e-4


def test_henon_has_its_known_exponent():
    states = trajectory(henon, 2, 3000)
    jacobians = np.tile([[0, 1], [0.3, 0]], (*states.shape[:2], 1, 1))
    jacobians[..., 0, 0] = -2.8 * states[..., 0]
    assert metrics.ftle_from_tangents(jacobians).mean() == pytest.approx(0.419, abs=4e-3)
    assert metrics.ftle_from_twins(henon, states[:, 0], 3000).mean() == pytest.approx(
        0.419, abs=4e-3
    )


def test_lorenz_has_its_known_exponent_per_unit_time():
    start = trajectory(lorenz, 3, 0)[:, 0]
    exponents = metrics.ftle_from_twins(lorenz, start, 6000, time_step=0.02, warm_up=500)
    assert exponents.mean() == pytest.approx(0.906, abs=0.015)


def test_the_series_estimator_refuses_whatever_is_not_a_clean_map(ulam):
    noise = np.random.default_rng(0).normal(0, 0.01, ulam.shape)
    others = [trajectory(henon, 2, 500)[..., 0], trajectory(lorenz, 3, 500)[..., 0]]
    for series in [*others, ulam + noise, noise[0, :512]]:
        with pytest.raises(UsageError, match="not a noise-free one-dimensional map"):
            metrics.ftle_from_1d_map_series(series)
    with pytest.raises(UsageError, match="repeats a few values"):
        metrics.ftle_from_1d_map_series(np.tile([0.15, 0.49, 0.96], 400))


def test_a_finely_sampled_flow_is_not_mistaken_for_a_map_near_the_diagonal():
    with pytest.raises(UsageError, match="not a noise-free one-dimensional map"):
        metrics.ftle_from_1d_map_series(np.sin(np.arange(20_000) / 997))


def ricker(r):
    return lambda x: x * np.exp(r * (1 - x)), lambda x: (1 - r * x) * np.exp(r * (1 - x))


MAPS = {
    "ricker": ricker(4),
    "ricker over 25 decades": ricker(5.1),
    "hassell": (lambda x: 500 * x / (1 + x) ** 12, lambda x: 500 * (1 - 11 * x) / (1 + x) ** 13),
    "angle": (lambda x: (x + 2 + 4 * np.sin(x)) % (2 * np.pi), lambda x: 1 + 4 * np.cos(x)),
    "intermittent": (lambda x: (x + x**1.8) % 1, lambda x: 1 + 1.8 * x**0.8),
    "tent": (lambda x: 1.9 * np.minimum(x, 1 - x), lambda x: 1.9 + 0 * x),
}


def series_and_stretches(name):
    step, slope = MAPS[name]
    series = trajectory(step, 1, 300)[..., 0]
    return series, np.log(np.abs(slope(series[:, :-1])))


@pytest.mark.parametrize("name", MAPS)
def test_a_series_gives_the_derivative_where_it_crowds_wraps_or_turns_a_corner(name):
    series, exact = series_and_stretches(name)
    errors = np.abs(metrics.ftle_from_1d_map_series(series, 1) - exact)
    assert errors.mean() < 1e-4
    assert errors.max() < 0.05


@pytest.fixture(scope="module")
def crowded():
    return series_and_stretches("ricker")


@given(st.integers(-250, 250), st.floats(-1e3, 1e3), st.sampled_from([-1, 1]))
def test_a_series_exponent_does_not_depend_on_unit_or_offset(crowded, decade, offset, sign):
    series, exact = crowded
    exponents = metrics.ftle_from_1d_map_series((series + offset) * sign * 10.0**decade, 1)
    assert exponents.mean() == pytest.approx(exact.mean(), abs=1e-3)


def test_a_rounded_series_is_right_until_rounding_has_erased_its_slope(crowded):
    series, exact = crowded
    exponents = metrics.ftle_from_1d_map_series(series.astype("f4"), 1)
    assert exponents.mean() == pytest.approx(exact.mean(), abs=1e-3)
    with pytest.raises(UsageError, match="noise or rounding"):
        metrics.ftle_from_1d_map_series(
            series_and_stretches("ricker over 25 decades")[0].astype("f2")
        )


@given(arrays(float, (3, 12), elements=st.floats(-10, 10)), st.integers(1, 12))
def test_window_means_are_the_means_of_each_lanes_own_windows(stretches, window):
    expected = np.lib.stride_tricks.sliding_window_view(stretches, window, axis=1).mean(axis=2)
    assert metrics.window_means(stretches, window) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("rate", [2.0, 11.0])
def test_the_tail_exponent_is_the_rate_of_an_exponential(rate):
    values = -np.log((np.arange(200_000) + 0.5) / 200_000) / rate
    assert metrics.tail_exponent(values) == pytest.approx(rate, rel=1e-3)


@given(st.floats(0.102, 0.298))
def test_the_tail_exponent_gives_the_density_the_mean_of_the_sample(mean):
    rate, grid = metrics.tail_exponent(np.full(100, mean)), (np.arange(10**4) + 0.5) / 10**4 * 0.2
    assert 0.1 + np.average(grid, weights=np.exp(-rate * grid)) == pytest.approx(mean, abs=1e-7)
