import numpy as np
import pytest
from scipy.integrate import solve_ivp

from regimebench.systems import rules
from regimebench.systems.attractors import NotChaotic, explore
from regimebench.systems.flows import Flow, first_flow
from regimebench.systems.maps import Map


def rule_of(function, start):
    return rules.from_function(function, np.array(start, float), np.ones(1))


def flow_of(function, start, interval):
    size = np.ones(len(start))
    return Flow(rule_of(function, start), interval, np.stack([1e-12 * size, size]), effort=1e4)


def lorenz(state, rho):
    x, y, z = state.T
    return 10 * (y - x), x * (rho - z) - y, x * y - 8 * z / 3


def test_samples_match_the_reference(reference):
    known = reference("chaos")["lorenz"]
    flow = flow_of(lorenz, known["start"], known["interval"])
    run = flow.run(np.array([[known["start"]]]), np.full((1, 10), known["test"]))
    # The reference has the error of five fixed steps a sample.
    np.testing.assert_allclose(run[0, 0], known["samples"], atol=2e-3)


def test_a_parameter_drives_its_own_step_and_lanes_are_independent():
    parameters = np.array([[-1.0, 2, 2, -30], [0.5, 0.5, 0.5, 0.5]])
    flow = flow_of(lambda state, rate: state * rate[:, None], [1], 0.5)
    run = flow.run(np.ones((2, 1, 1)), parameters)
    np.testing.assert_allclose(run[:, 0, :, 0], np.exp(0.5 * parameters.cumsum(axis=1)), 1e-5)
    assert (flow.run(np.ones((1, 1, 1)), parameters[1:]) == run[1]).all()


def test_a_stiff_oscillator_matches_an_implicit_method():
    def van_der_pol(state, mu):
        x, v = state.T
        return v, mu * (1 - x**2) * v - x

    times = np.arange(1.0, 41)
    exact = solve_ivp(
        lambda _, y: van_der_pol(y, 20), (0, 40), [2, 0], "LSODA", times, rtol=1e-11, atol=1e-11
    )
    run = flow_of(van_der_pol, [2, 0], 1.0).run(np.array([[[2.0, 0]]]), np.full((1, 40), 20.0))
    np.testing.assert_allclose(run[0, 0], exact.y.T, rtol=1e-5, atol=1e-5)


def test_a_lane_that_blows_up_leaves_the_others_alone():
    flow = flow_of(lambda state, _: state**2, [1], 0.3)
    run = flow.run(np.array([[[1.0]], [[-1.0]]]), np.zeros((2, 5)))[:, 0, :, 0]
    assert np.isfinite(run[0]).tolist() == [True] * 3 + [False] * 2
    np.testing.assert_allclose(run[1], -1 / (1 + 0.3 * np.arange(1, 6)), 1e-6)


def test_compiled_equations_match_numpy():
    sides = {
        "x": "abs(y)**1.5 - tanh(x)/3 + 999**9*p",
        "y": "exp(1002.0 - 1000*z - x)*pi + x**-2",
        "z": "1",
    }
    x, y, _ = (states := np.array([[0.5, -2, 1], [-3, 0.25, 1]])).T
    expected = [abs(y) ** 1.5 - np.tanh(x) / 3 + 999.0**9 * 1e-27, np.exp(2 - x) * np.pi + x**-2]
    found = rules.evaluate(rules.from_equations(sides, "p", {})(), states, 1e-27)
    np.testing.assert_allclose(found.T, [*expected, [1, 1]], 1e-12)


def test_the_lorenz_exponent_is_found_in_any_units():
    units, second = np.array([1e-9, 1, 1e12]), 1e-6
    rule = rule_of(lambda s, p: np.transpose(lorenz(s / units, p)) * units / second, units)
    found = explore(first_flow(rule, units, 28), units, 28, np.random.default_rng(0))
    assert found.exponent * second == pytest.approx(0.9056, rel=0.01)
    interval = found.system.natural_interval(found.seeds.states, 28)
    assert interval / second == pytest.approx(0.045, rel=0.1)


def test_the_stretching_at_a_jump_of_the_rate_counts():
    sides = {"x": "y", "y": "-x - y*z/abs(z)", "z": "y**2 - exp(-x**2)"}
    rule, start = rules.from_equations(sides, None, {})(), np.array([0.5, 1.5, 0.3])
    found = explore(first_flow(rule, start, 0), start, 0, np.random.default_rng(0))
    # A tangent vector gives this if tanh(100 z) stands for the sign, and nearly 0 if it does not.
    assert found.exponent == pytest.approx(0.225, rel=0.1)


def test_the_ulam_map_has_the_exponent_ln_2():
    start = np.array([0.3])
    found = explore(
        Map(rule_of(lambda x, _: 4 * x * (1 - x), start)), start, 0, np.random.default_rng(0)
    )
    assert found.exponent == pytest.approx(np.log(2), rel=0.01)


def test_a_few_lanes_that_escape_slowly_are_not_taken_for_a_drift():
    def leaky(state, _):
        x, far = state.T
        leaks = (np.abs(x - 0.3) < 2e-5) | (far > 2)
        return 3.99 * x * (1 - x), np.where(leaks, far + 3, x)

    start = np.array([0.2, 0.2])
    found = explore(Map(rule_of(leaky, start)), start, 0, np.random.default_rng(0))
    assert (found.drifting.any(), found.scale[1] < 0.5) == (False, True)


@pytest.mark.parametrize(
    ("function", "start", "cause"),
    [
        (lambda s, _: lorenz(s, 10), [1, 1, 1], "settles at a fixed point"),
        (lambda s, _: lorenz(s, 28), [0, 0, 0], "settles at a fixed point"),
        (lambda s, _: -s, [1], "settles at a fixed point"),
        (lambda s, _: s, [1], "escapes"),
        (lambda s, _: s**2, [1], "escapes"),
        (lambda s, _: (s[:, 1], -s[:, 0]), [1, 0], "periodic"),
        (lambda s, _: (s[:, 1], -np.sign(s[:, 1]) - s[:, 0] / 2), [1, 1], "discontinuity"),
    ],
)
def test_a_flow_without_a_chaotic_attractor_is_refused(function, start, cause):
    rule, start = rule_of(function, start), np.array(start, float)
    with pytest.raises(NotChaotic, match=cause):
        explore(first_flow(rule, start, 0), start, 0, np.random.default_rng(0))


@pytest.fixture(scope="module")
def squaring():
    return rules.from_equations({"x": "rate*x**2"}, "rate", {})()


@pytest.mark.parametrize(("lanes", "members"), [(200, 1), (40, 5), (3, 65)])
def test_lanes_that_take_turns_follow_the_closed_form_even_after_one_is_lost(
    squaring, lanes, members
):
    flow = Flow(squaring, 0.3, np.array([[1e-12], [1.0]]), effort=1e4)
    starts = -np.linspace(0.1, 3, lanes * members).reshape(lanes, members, 1)
    starts[0], rates = 2, np.linspace(1, 2, lanes)[:, None].repeat(4, axis=1)
    runs = flow.run(starts, rates)[..., 0]
    exact = starts / (1 - starts * (0.3 * rates.cumsum(axis=1))[:, None])
    np.testing.assert_allclose(runs[1:], exact[1:], 1e-6)
    assert np.isinf(runs[0, :, 1:]).all()
    assert (flow.run(starts[-1:], rates[-1:])[..., 0] == runs[-1]).all()
