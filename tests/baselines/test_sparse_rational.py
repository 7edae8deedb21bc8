from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import solve_discrete_are
from scipy.stats import multivariate_normal

from regimebench import Query, Trajectories, UsageError
from regimebench.baselines.forecasters.sparse_rational import SparseRational
from regimebench.baselines.numerics.law_filter import LawFilter
from regimebench.baselines.numerics.noisy_orbits import NoisyOrbits
from regimebench.baselines.numerics.pooling import pooled
from regimebench.baselines.numerics.rational_law import RationalLaw, Terms
from regimebench.baselines.numerics.sensors import Sensors
from regimebench.baselines.numerics.stepwise import stepwise

SPIRAL = np.array([[0.8, 0.4], [-0.4, 0.8]])


def plain(values):
    return Trajectories(values, np.empty((*values.shape[:2], 0)))


def orbits(step, start, parameters, noise, seed, steps=500):
    """Noisy series after a transient, one for each parameter, and their true states."""
    rng, parameters = np.random.default_rng(seed), np.array(parameters)
    states = [np.array(start)[:, None] + rng.normal(0, 0.02, (len(start), len(parameters)))]
    for _ in range(steps + 99):
        states.append(np.array(step(*states[-1], parameters)))
    true = np.array(states[100:]).transpose(2, 0, 1)
    driving = np.broadcast_to(parameters[:, None, None], (*true.shape[:2], 1))
    return Trajectories(true + rng.normal(0, noise, true.shape), driving), true


def fitted(train, validation, **settings):
    model = SparseRational(**settings)
    model.fit(train, validation, np.random.default_rng(0))
    return model


def forecast(model, context, parameter, steps, sample=False):
    future = np.full((len(context.values), steps, context.parameters.shape[2]), parameter)
    return model.forecast(Query(context, future, sample), np.random.default_rng(0))


def random_law(substeps, share=1):
    terms, rng = Terms(channels=2, parameters=1, degree=3), np.random.default_rng(0)
    return RationalLaw(terms, rng.normal(0, 0.1, (5, 26)) * (rng.random((5, 26)) < share), substeps)


def linear_law():
    coefficients = np.zeros((5, 3))
    coefficients[2:4, 1:] = SPIRAL
    return RationalLaw(Terms(channels=2, parameters=0, degree=1), coefficients, 0)


@pytest.mark.parametrize("share", [1, 0.05, 0])
def test_a_flow_agrees_with_an_independent_integrator(share):
    law, start = random_law(8, share), np.array([0.3, -0.5])

    def velocity(_, state):
        rows = law.coefficients @ np.prod(np.append(state, 0.7) ** law.terms.powers, axis=1)
        return rows[:2] + rows[2:4] / (1 + rows[4])

    expected = solve_ivp(velocity, (0, 1), start, rtol=1e-12, atol=1e-12).y[:, -1]
    assert law.advance(start[:, None], np.array([[0.7]]))[:, 0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("share", [1, 0.05, 0])
@pytest.mark.parametrize("substeps", [0, 6])
def test_the_derivatives_of_a_step_match_finite_differences(substeps, share):
    law, rng = random_law(substeps, share), np.random.default_rng(1)
    state, parameters, push = (rng.uniform(-0.6, 0.6, (size, 7)) for size in (2, 1, 2))
    change, step = rng.normal(size=law.coefficients.shape), law.linearised(state, parameters)

    def slope(moved):
        return (moved(1e-6) - moved(-1e-6)) / 2e-6

    def changed(size):
        return replace(law, coefficients=law.coefficients + size * change)

    assert step.following == pytest.approx(law.advance(state, parameters))
    assert np.einsum("ijn,jn->in", step.jacobian, push) == pytest.approx(
        slope(lambda size: law.advance(state + size * push, parameters)), abs=1e-8
    )
    assert np.einsum("qcrn,qkn,rk->cn", step.influence, step.terms, change) == pytest.approx(
        slope(lambda size: changed(size).advance(state, parameters)), abs=1e-3
    )


def test_the_banded_likelihood_and_normal_equations_match_dense_algebra():
    seen, variances = np.random.default_rng(0).normal(size=(3, 6, 2)), np.array([[1, 2], [3, 0.5]])
    found = NoisyOrbits(seen, np.empty((3, 6, 0)), linear_law(), seen, variances)
    difference = np.kron(np.eye(5, 6, 1), np.eye(2)) - np.kron(np.eye(5, 6), SPIRAL)
    covariance = difference * np.tile(variances[0], 6) @ difference.T
    covariance += np.diag(np.tile(variances[1], 5))
    errors = seen.reshape(3, -1) @ difference.T
    density = multivariate_normal(cov=covariance).logpdf(errors).sum()
    assert found.deviance == pytest.approx(-2 * density - errors.size * np.log(2 * np.pi))

    design = np.einsum("ij,stk->stijk", np.eye(2), seen[:, :-1]).reshape(3, 10, 4)
    weighted = np.linalg.solve(covariance, design)
    gram, pull = found.normal_equations(found.law.coefficients != 0)
    assert gram == pytest.approx(np.einsum("sea,seb->ab", design, weighted))
    assert pull == pytest.approx(np.einsum("se,sea->a", errors, weighted))


def test_the_filter_of_a_hidden_channel_settles_at_the_solution_of_the_riccati_equation():
    noise, error = np.array([1e-6]), np.array([2e-7, 5e-7])
    follower = LawFilter(linear_law(), noise, error, np.random.default_rng(0).random((9, 4, 2)))
    *_, (_, covariance) = follower.along(plain(np.zeros((1, 100, 1))))
    ahead = solve_discrete_are(SPIRAL.T, np.eye(2, 1), np.diag(error), noise[None])
    expected = ahead - np.outer(ahead[0], ahead[0]) / (ahead[0, 0] + noise)
    assert covariance[0] == pytest.approx(expected, rel=1e-3)


def test_stepwise_selection_adds_the_true_terms_and_drops_the_false():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(300, 8)) + rng.normal(size=(300, 1))
    target = design[:, 1] - 2 * design[:, 6] + rng.normal(size=300)
    start, groups = np.arange(8) < 4, np.eye(8, dtype=bool)
    kept, values = stepwise(design.T @ design, design.T @ target, start, groups, price=15)
    assert np.flatnonzero(kept).tolist() == [1, 6]
    assert values == pytest.approx(np.linalg.lstsq(design[:, kept], target)[0])


def test_it_finds_the_quadratic_maps_crisis_at_two_through_noise_that_misleads_a_regression():
    def data(seed):
        return orbits(lambda x, a: [1 - a * x**2], [0.1], [1.8, 1.85, 1.9] * 2, 0.04, seed)[0]

    model, context = fitted(data(0), data(1)), data(2)
    assert np.abs(forecast(model, context, 1.99, 2000)[:, 1:]).max() < 1.05
    assert not (np.abs(forecast(model, context, 2.01, 2000)[:, -1]) < 2).any()
    x = context.values[2, :, 0]
    assert abs(np.polyfit(x[:-1], x[1:], 2)[0] + 1.9) > 0.02


def test_it_recovers_a_rational_map_from_clean_data_and_extrapolates_it():
    def step(x, y, a):
        return a / (1 + x**2) + y, 0.1 * x - 2.5

    train, validation = (orbits(step, [0.1, -2.5], [4.2, 4.3, 4.4], 0, seed)[0] for seed in (0, 1))
    ahead = forecast(fitted(train, validation), validation, 5.0, 1)[:, 0]
    assert ahead == pytest.approx(np.transpose(step(*validation.values[:, -1].T, 5.0)), abs=1e-4)


def test_a_sensor_has_the_right_derivatives_and_inverse_within_and_beyond_its_range():
    rng = np.random.default_rng(0)
    bends, change = rng.normal(0, 0.05, (2, 2, 6))
    sensors, state = (
        Sensors(bends, np.array([[-0.9, -1], [1, 0.8]])),
        rng.uniform(-1.5, 1.5, (50, 2)),
    )
    slope = (sensors(state + 1e-6) - sensors(state - 1e-6)) / 2e-6
    moved = replace(sensors, bends=bends + change)(state) - sensors(state)
    assert sensors.slope(state) == pytest.approx(slope, abs=1e-6)
    assert (sensors.by_bends(state) * change).sum(axis=2) == pytest.approx(moved)
    assert sensors.undone(sensors(state)) == pytest.approx(state, abs=1e-6)


def test_it_undoes_a_distortion_of_each_channel_and_extrapolates_in_the_parameter():
    def step(x, y, a):
        return 1 - a * x**2 + y, 0.2 * x

    def view(state):
        return np.stack([np.exp(state[..., 0]), np.tanh(4 * state[..., 1])], axis=-1)

    def data(seed):
        clean, true = orbits(step, [0.1, 0.1], [1.54, 1.57, 1.6], 0, seed)
        noise = np.random.default_rng(seed).normal(0, 0.003, true.shape)
        return Trajectories(view(true) + noise, clean.parameters)

    context = orbits(step, [0.1, 0.1], [1.2] * 100, 0, 2, steps=20)[0]
    expected = view(np.transpose(step(*context.values[:, -1].T, 1.2)))
    context = Trajectories(view(context.values), context.parameters)
    ahead = forecast(fitted(data(0), data(1)), context, 1.2, 1)[:, 0]
    assert np.abs(ahead - expected).max() < 0.01


def test_from_one_noisy_channel_of_the_henon_map_it_extrapolates_in_the_parameter():
    def step(x, y, a):
        return 1 - a * x**2 + y, 0.2 * x

    def data(seed, rates):
        both, true = orbits(step, [0.1, 0.1], rates, 0.007, seed, steps=300)
        return Trajectories(both.values[..., :1], both.parameters), true

    model = fitted(*(data(seed, [1.54, 1.57, 1.6] * 2)[0] for seed in (0, 1)))
    context, true = data(2, [1.45] * 100)
    expected = step(*true[:, -1].T, 1.45)[0]
    assert np.median(np.abs(forecast(model, context, 1.45, 1)[:, 0, 0] - expected)) < 0.01


def test_from_one_noisy_channel_of_a_limit_cycle_it_predicts_better_than_the_noise():
    def velocity(_, state):
        return state[1], (1 - state[0] ** 2) * state[1] - state[0]

    times = np.arange(1200) * 0.25
    true = solve_ivp(velocity, (0, 300), [2, 0], t_eval=times, rtol=1e-9).y[0].reshape(6, 200, 1)
    seen = true + np.random.default_rng(0).normal(0, 0.05, true.shape)
    model = fitted(plain(seen[:2]), plain(seen[2:4]), max_terms=30)
    errors = forecast(model, plain(seen[4:, :150]), 0, 50) - true[4:, 150:]
    assert np.sqrt(np.mean(errors**2)) < 0.03


def test_its_samples_have_the_spread_of_a_known_process():
    rng, x = np.random.default_rng(0), np.zeros((1000, 60, 2))
    for t in range(1, 60):
        x[:, t] = x[:, t - 1] @ SPIRAL.T + rng.normal(0, [0.1, 0.3], (1000, 2))
    model = fitted(plain(x[:30]), plain(x[30:60]))
    guess, sample = (forecast(model, plain(x), 0, 1, sample)[:, 0] for sample in (False, True))
    assert np.std(guess - x[:, -1] @ SPIRAL.T) < 0.03
    assert np.std(sample - guess, axis=0) == pytest.approx([0.1, 0.3], rel=0.12)


@pytest.mark.parametrize("sample", [False, True])
def test_a_lost_row_does_not_disturb_the_others_and_a_constant_stays_constant(sample):
    steady = plain(np.full((3, 20, 2), 7.0))
    context = steady.values.copy()
    context[0, -3] = np.nan
    ahead = forecast(fitted(steady, steady), plain(context), 0, 5, sample)
    assert np.isnan(ahead[0]).all()
    assert ahead[1:] == pytest.approx(7)


def test_it_declines_more_channels_than_its_terms_allow():
    wide = plain(np.random.default_rng(0).random((2, 50, 7)))
    assert not SparseRational().supports(wide)
    assert SparseRational(max_terms=7 * 36).supports(wide)
    with pytest.raises(UsageError, match="252 coefficients, and max_terms is 250"):
        fitted(wide, wide)


@pytest.mark.parametrize(
    ("lengths", "most", "shape"),
    [((2500, 2500), 10**5, (12, 833)), ((400, 150), 10**5, (6, 150)), ((400, 9), 300, (2, 150))],
)
def test_pooling_uses_no_value_twice_and_keeps_values_with_their_parameters(lengths, most, shape):
    parts = [np.random.default_rng(k).random((2, n, 1)) for k, n in enumerate(lengths)]
    data = pooled(*(Trajectories(part, -part) for part in parts), most)
    assert data.values.shape[:2] == shape
    assert len(np.unique(data.values)) == data.values.size
    assert np.array_equal(data.parameters, -data.values)
