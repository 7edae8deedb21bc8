import numpy as np
import pytest

from regimebench import Autoregressive, ModelError, Query, Trajectories, load_data


class Logistic(Autoregressive):
    window = 3

    def step(self, history, parameters, rng):
        return parameters * history[:, -1] * (1 - history[:, -1])


def test_pairs_and_rollouts_align_each_parameter_with_the_step_it_drove():
    mu = np.random.default_rng(0).uniform(3.5, 4, (2, 12, 1))
    x = np.full((2, 12, 1), 0.3)
    for t in range(1, 12):
        x[:, t] = mu[:, t] * x[:, t - 1] * (1 - x[:, t - 1])
    model = Logistic()
    history, parameters, following = model.pairs(Trajectories(x, mu))
    assert np.array_equal(model.step(history, parameters, None), following)
    query = Query(Trajectories(x[:, :5], mu[:, :5]), mu[:, 5:], sample=False)
    assert np.array_equal(model.forecast(query, np.random.default_rng(0)), x[:, 5:])


def test_a_step_of_the_wrong_shape_is_named_and_not_broadcast():
    class Flat(Autoregressive):
        def step(self, history, parameters, rng):
            return history[0, -1]

    train, _ = load_data("logistic-clean")
    with pytest.raises(ModelError, match=r"Flat.step returned shape \(1,\); expected \(4, 1\)"):
        Flat().forecast(Query(train, train.parameters[:, :2], False), np.random.default_rng(0))
