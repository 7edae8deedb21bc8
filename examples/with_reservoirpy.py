"""A reservoirpy network (pip install reservoirpy).

regimebench run examples/with_reservoirpy.py:EchoState --tasks holstein-quench
"""

import numpy as np
from reservoirpy.nodes import Reservoir, Ridge


class EchoState:
    def __init__(self, units=100, training_runs=64):
        self.units, self.training_runs = units, training_runs

    def inputs(self, values, next_parameters):
        return np.concatenate([values / self.scale, next_parameters], axis=-1)

    def fit(self, train, validation, rng):
        self.scale, seed = train.values.std(), int(rng.integers(2**31))
        self.reservoir = Reservoir(
            self.units,
            sr=0.9,
            input_scaling=0.1,
            input_connectivity=1,
            rc_connectivity=1,
            seed=seed,
        )
        runs = rng.permutation(len(train.values))[: self.training_runs]
        values, parameters = train.values[runs], train.parameters[runs]
        states = self.reservoir.run(self.inputs(values[:, :-1], parameters[:, 1:]))[:, 100:]
        self.readout = Ridge(ridge=1e-6).fit(states, values[:, 101:])
        self.noise = np.std(self.readout.run(states) - values[:, 101:])

    def forecast(self, query, rng):
        past = query.context
        future = rng.normal(0, self.noise * query.sample, (len(past.values), query.steps, 1))
        for row, values in enumerate(past.values):
            self.reservoir.reset()  # A row must not see the one before it.
            self.reservoir.run(self.inputs(values[:-1], past.parameters[row, 1:]))
            value = values[-1]
            for t in range(query.steps):
                state = self.reservoir.step(self.inputs(value, query.parameters[row, t]))
                future[row, t] += self.readout.step(state)
                value = future[row, t]
        return future
