"""What a learned forecaster reads at each step, and what it predicts."""

from dataclasses import dataclass

import numpy as np

from regimebench.contract import Array, Trajectories


def spread_of(values: Array) -> Array:
    """The standard deviation of each channel of `[trajectory, time, channel]`; 1 if constant."""
    return np.where(np.ptp(values, axis=(0, 1)) > 0, values.std(axis=(0, 1)), 1.0)


def unit_gain(train: Trajectories) -> Array:
    """What makes each parameter's training range 2 wide. It is 0 for one that never changes."""
    span = np.ptp(train.parameters, axis=(0, 1))
    return np.asarray(np.divide(2.0, span, out=np.zeros(len(span)), where=span > 0))


def time_scale(values: Array) -> float:
    """The steps in which a typical channel moves by its standard deviation."""
    moving = np.ptp(values, axis=(0, 1)) > 0
    ratios = spread_of(values) / spread_of(np.diff(values, axis=1))
    return float(np.mean(ratios[moving])) if moving.any() else 1.0


def distinct(context: Trajectories) -> tuple[Trajectories, np.ndarray]:
    """Each different row once, and every row's place among them. Ensembles repeat their rows."""
    firsts: dict[bytes, int] = {}
    rows = enumerate(zip(context.values, context.parameters, strict=True))
    same = [firsts.setdefault(x.tobytes() + p.tobytes(), row) for row, (x, p) in rows]
    kept, places = np.unique(np.array(same, int), return_inverse=True)
    return Trajectories(context.values[kept], context.parameters[kept]), places


@dataclass(frozen=True)
class Encoding:
    """Inputs are the value, perhaps its last increment, and the parameters of the coming step.

    With `increments` the target is the next increment, which suits finely sampled series;
    otherwise it is the next value. The defaults leave everything in physical units.
    """

    increments: bool = False
    mean: Array | float = 0.0
    spread: Array | float = 1.0
    increment_spread: Array | float = 1.0
    parameter_offset: Array | float = 0.0
    parameter_gain: Array | float = 1.0

    @classmethod
    def standardising(
        cls, train: Trajectories, increments: bool, parameter_gain: Array | float
    ) -> "Encoding":
        """Unit variance for values and increments. Parameters are centred before their gain."""
        spread, increment_spread = map(spread_of, (train.values, np.diff(train.values, axis=1)))
        mean, offset = train.values.mean(axis=(0, 1)), train.parameters.mean(axis=(0, 1))
        return cls(increments, mean, spread, increment_spread, offset, parameter_gain)

    def scaled(self, values: Array, parameters: Array) -> tuple[Array, Array]:
        """Both in the model's units."""
        driving = (parameters - self.parameter_offset) * self.parameter_gain
        return (values - self.mean) / self.spread, driving

    def _inputs(self, previous: Array, value: Array, parameters: Array) -> Array:
        parts = list(self.scaled(value, parameters))
        if self.increments:
            parts.insert(1, (value - previous) / self.increment_spread)
        return np.concatenate(parts, axis=-1)

    def examples(self, data: Trajectories) -> tuple[Array, Array]:
        """Inputs and targets for every step of `data`, each `[trajectory, time - 1, ...]`."""
        values, following = data.values[:, :-1], data.values[:, 1:]
        previous = np.concatenate([values[:, :1], values[:, :-1]], axis=1)
        inputs = self._inputs(previous, values, data.parameters[:, 1:])
        if self.increments:
            return inputs, (following - values) / self.increment_spread
        return inputs, (following - self.mean) / self.spread

    def encode(self, history: Array, parameters: Array) -> Array:
        """The input for the step after `history`, which holds at least two values."""
        return self._inputs(history[:, -2], history[:, -1], parameters)

    def decode(self, history: Array, target: Array) -> Array:
        """The next value, in physical units."""
        if self.increments:
            return history[:, -1] + target * self.increment_spread
        return self.mean + target * self.spread
