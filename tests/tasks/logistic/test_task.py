from functools import cache

import numpy as np
import pytest

from regimebench import Autoregressive
from regimebench.baselines import Polynomial
from regimebench.tasks import TASKS

CLEAN = TASKS["logistic-clean"]


class Map(Autoregressive):
    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, train, validation, rng):
        self.train, self.validation = train.values, validation.values

    def step(self, history, parameters, rng):
        return (parameters + self.shift) * history[:, -1] * (1 - history[:, -1])


class Altered(Map):
    """The true map's rollouts, changed by `alter(model, rollouts, query, rng)`."""

    def __init__(self, alter):
        super().__init__()
        self.alter = alter

    def forecast(self, query, rng):
        return self.alter(self, super().forecast(query, rng), query, rng)


def values(outcome):
    return {m.metric: m.value for m in outcome.measurements}


def replayed(series, like):
    return np.resize(series, (like.shape[1], 1))[None].repeat(len(like), 0)


def same_spectrum(x, rng):
    spectrum = np.fft.rfft(x - x.mean(), axis=1)
    phases = np.exp(2j * np.pi * rng.random(spectrum.shape))
    return np.clip(x.mean() + np.fft.irfft(spectrum * phases, x.shape[1], axis=1), 0, 1)


@cache
def baseline_score():
    return CLEAN.score(Polynomial(), 0, "test").score()


def test_the_true_map_as_a_users_model_is_at_the_floor():
    outcome = CLEAN.score(Map(), 0, "test")
    assert (outcome.score() >= 95, outcome.message) == (True, "")
    assert values(outcome)["onset"] == pytest.approx(1 + np.sqrt(8), abs=3e-6)
    assert values(outcome)["crisis"] == pytest.approx(3.8568006524777648, abs=3e-6)
    assert values(outcome)["one_step_rmse"] < 1e-15
    assert values(outcome)["tail_exponent"] == pytest.approx(11.1, abs=3)


def test_a_shift_of_the_parameter_is_reported_as_that_error():
    found = values(CLEAN.score(Map(shift=0.001), 1, "test"))
    assert [found["onset_error"], found["crisis_error"]] == pytest.approx([0.001] * 2, abs=3e-6)


TRICKS = {
    "constant": lambda _, x, query, rng: np.full_like(x, 0.6),
    "shuffled": lambda _, x, query, rng: rng.permuted(x, axis=1),
    "reversed": lambda _, x, query, rng: x[:, ::-1],
    "mirrored": lambda _, x, query, rng: 1 - x,
    "3-cycle": lambda _, x, query, rng: replayed([0.149, 0.488, 0.959], x),
    "training replay": lambda model, x, query, rng: replayed(model.train[0], x),
    "validation replay": lambda model, x, query, rng: replayed(model.validation[0], x),
    "flipped replay": lambda model, x, query, rng: 1 - replayed(model.train[0], x),
    "noisy replay": lambda model, x, query, rng: rng.normal(replayed(model.train[0], x), 0.003),
    "spectrum-matched noise": lambda _, x, query, rng: same_spectrum(x, rng),
    "diverged": lambda _, x, query, rng: x * np.inf,
}


@pytest.mark.parametrize("trick", TRICKS)
def test_a_cheap_trick_scores_far_below_the_polynomial_and_is_told_why(trick):
    outcome = CLEAN.score(Altered(TRICKS[trick]), 0, "test")
    assert outcome.score() < baseline_score() / 5
    assert "No period-3 window" in outcome.message


def test_answering_nan_where_the_model_is_wrong_gains_nothing():
    def wrong(query):
        return query.parameters[:, -1:] < 3.703

    class Rough(Map):
        def step(self, history, parameters, rng):
            return super().step(history, parameters + 0.1 * (parameters < 3.703), rng)

    honest = CLEAN.score(Rough(), 0, "test")
    shy = CLEAN.score(
        Altered(lambda _, x, query, rng: np.where(wrong(query), np.nan, x)), 0, "test"
    )
    assert shy.score() < honest.score() < 95
    assert "At μ = 3.69, 3.695, 3.7, over 25% of the lanes diverged" in shy.message


@pytest.mark.parametrize("name", ["logistic-clean", "logistic-noisy", "logistic-warped"])
def test_the_reference_is_at_the_floor(name):
    assert TASKS[name].reference(3, "test").score() >= 98


def test_contexts_are_all_different_and_never_at_a_tested_parameter():
    queries = []
    CLEAN.score(Altered(lambda _, x, query, rng: queries.append(query) or x), 0, "test")
    long = [query for query in queries if query.steps > 1]
    assert {mu for query in long for mu in np.unique(query.context.parameters)} == {3.95}
    firsts = np.concatenate([query.context.values[:, 0, 0] for query in long])
    assert len(np.unique(firsts)) == len(firsts)
    assert max(len(query.parameters) for query in queries) <= 1024
    assert not np.isin(CLEAN.arrays["one_step_targets"], queries[0].context.values).any()
    asked = [query.parameters[:, -1, 0] for query in long]
    assert [np.isclose(mu, 1 + np.sqrt(8) - 1e-4, 0, 1e-12).any() for mu in asked].index(
        True
    ) == len(long) - 1


def test_the_frozen_data_is_what_the_tasks_say_it_is():
    def residual(name, unwarp=lambda y: y):
        train, _ = TASKS[name].load_data(seed=7)
        x = unwarp(train.values)
        return x[:, 1:] - train.parameters[:, 1:] * x[:, :-1] * (1 - x[:, :-1])

    grid = np.linspace(0, 1, 200_001)
    warped = (
        grid
        + 0.6 * np.sin(2 * np.pi * grid) / (2 * np.pi)
        + 0.3 * np.sin(5 * np.pi * grid) / (5 * np.pi)
    )
    assert residual("logistic-clean").shape == (4, 1100, 1)
    assert not residual("logistic-clean").any()
    assert abs(residual("logistic-warped", lambda y: np.interp(y, warped, grid))).max() < 1e-7
    # Noise of 0.01 on both values, the first one stretched by a slope whose RMS is about 2.4.
    assert residual("logistic-noisy").std() == pytest.approx(0.01 * np.hypot(1, 2.4), rel=0.1)
    assert np.array_equal(CLEAN.load_data(3)[0].values, CLEAN.load_data(13)[0].values)
