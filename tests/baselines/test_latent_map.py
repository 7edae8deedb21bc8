import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval

from regimebench import Query, Trajectories, UsageError
from regimebench.baselines import LatentMap
from regimebench.baselines.numerics.shadowing import HiddenMap, Shadow

RATES = np.array([1.7, 1.75, 1.8, 1.85]) + 0.12


def series(view, noise, seed, rates=RATES, steps=600):
    """The map z → 1 − a z², which no task uses, seen through `view`. Also returns the states."""
    rng = np.random.default_rng(seed)
    z = [rng.uniform(-0.5, 0.5, len(rates))]
    for _ in range(steps + 99):
        z.append(1 - rates * z[-1] ** 2)
    z = np.array(z[100:]).T[..., None]
    parameters = np.broadcast_to(rates[:, None, None], z.shape)
    return Trajectories(view(z) + rng.normal(0, noise, z.shape), parameters), z


def fitted(view, noise, **settings):
    model = LatentMap(**settings)
    model.fit(series(view, noise, 0)[0], series(view, noise, 1)[0], np.random.default_rng(0))
    return model


def forecast(model, context, rate, steps):
    query = Query(context, np.full((len(context.values), steps, 1), rate), sample=False)
    return model.forecast(query, np.random.default_rng(0))[..., 0]


def test_it_undoes_a_distortion_and_extrapolates_in_the_parameter():
    context, z = series(np.exp, 0, 2)
    ahead = forecast(fitted(np.exp, 0), context, 1.4, 2)
    assert ahead[:, 1] == pytest.approx(np.exp(1 - 1.4 * (1 - 1.4 * z[:, -1, 0] ** 2) ** 2), 1e-5)


def test_noise_biases_it_far_less_than_it_does_a_regression():
    model = fitted(np.positive, 0.04, degrees=(2, 4), view_degrees=(1, 4))
    data = series(np.positive, 0.04, 0)[0]
    x = forecast(model, data, RATES[1], 500)[0]
    regressed = -np.polyfit(data.values[1, :-1, 0], data.values[1, 1:, 0], 2)[0]
    # 1 + 4a is the discriminant of the fixed points, which no affine change of coordinates moves.
    c2, c1, c0 = np.polyfit(x[:-1], x[1:], 2)
    error = abs(((c1 - 1) ** 2 - 4 * c2 * c0 - 1) / 4 - RATES[1])
    assert error < abs(regressed - RATES[1]) / 3


@pytest.mark.parametrize("bends", [0, 3])
def test_a_step_of_the_fit_is_the_dense_damped_gauss_newton_step(bends):
    rng = np.random.default_rng(0)
    seen, parameters = rng.uniform(-0.9, 0.9, (2, 7)), rng.standard_normal((2, 7, 1))
    start = rng.uniform(-0.5, 0.5, 6 + bends + 14)

    def unpacked(x):
        return x[:6].reshape(3, 2), x[6:-14], x[-14:].reshape(2, 7)

    def errors(x):
        dynamics, bent, z = unpacked(x)
        shapes = [chebval(z, np.eye(5)[k] - np.eye(5)[k % 2]) for k in range(2, 2 + bends)]
        plain, driven = chebval(z[:, :-1], dynamics)
        steps = plain + parameters[:, 1:, 0] * driven - z[:, 1:]
        return np.append(z + sum(map(np.multiply, bent, shapes)) - seen, 3 * steps)

    jacobian = np.transpose([errors(start + 1e-30j * e).imag / 1e-30 for e in np.eye(len(start))])
    gram = jacobian.T @ jacobian + 0.1 * np.eye(len(start))
    expected = start - np.linalg.solve(gram, jacobian.T @ errors(start))
    dynamics, bent, states = unpacked(start)
    shadow = Shadow(seen, parameters, HiddenMap(dynamics, bent), states, stiffness=3.0)
    moved = shadow._step(0.1)
    assert shadow.misfit() == pytest.approx(np.sum(errors(start) ** 2) / 14)
    found = np.concatenate([moved.map.dynamics.ravel(), moved.map.bends, moved.states.ravel()])
    assert found == pytest.approx(expected, abs=1e-10)


def test_it_refuses_several_channels_and_degrees_that_are_no_counts():
    pair = Trajectories(np.zeros((2, 50, 2)), np.zeros((2, 50, 0)))
    assert not LatentMap().supports(pair)
    assert LatentMap().supports(Trajectories(pair.values[..., :1], pair.parameters))
    with pytest.raises(UsageError, match="one channel"):
        LatentMap().fit(pair, pair, np.random.default_rng(0))
    with pytest.raises(UsageError, match="degrees must be a whole number"):
        LatentMap(degrees=(2, 0))
