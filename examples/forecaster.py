"""A forecaster: regimebench run examples/forecaster.py:Quadratic --tasks paper"""

import numpy as np

from regimebench import Autoregressive


class Quadratic(Autoregressive):
    """Linear in the recent past and in the last value's square, each also times the parameters."""

    presets = {"holstein-*": {"window": 40}}

    def __init__(self, window=1):
        self.window = window

    def features(self, history, parameters):
        past = history[:, :, 0]
        terms = np.column_stack([np.ones(len(past)), past, past[:, -1] ** 2])
        return np.hstack([terms, *(terms * p[:, None] for p in parameters.T)])

    def fit(self, train, validation, rng):
        history, parameters, following = self.pairs(train)
        features = self.features(history, parameters)
        self.weights = np.linalg.lstsq(features, following)[0]
        self.noise = np.std(features @ self.weights - following)

    def step(self, history, parameters, rng):
        mean = self.features(history, parameters) @ self.weights
        return mean if rng is None else rng.normal(mean, self.noise)  # rng: a sample is wanted
