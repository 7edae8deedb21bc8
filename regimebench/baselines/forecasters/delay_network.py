"""A small network on a few delayed values, trained by a second-order method."""

from copy import copy
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.batch_descent import descent
from regimebench.baselines.numerics.encoding import Encoding, unit_gain
from regimebench.baselines.numerics.rehearsal import Rehearsal, thinned
from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.contract import Array, Autoregressive, Trajectories, UsageError, require_count

_MOST_CHANNELS, _MOST_INPUTS = 8, 24
# The network, the steps and the samples with which windows are compared.
_PILOT_WIDTHS, _PILOT_ITERATIONS, _PILOT_POINTS = (12, 12), 40, 6000
_LANES = 256
# Small, so that the network starts out nearly linear in the parameters.
_PARAMETER_GAIN = 0.3
# The sizes of the kicks, in standard deviations of a step.
_KICKS = 0.02, 0.2


@dataclass(kw_only=True)
class DelayNetwork(Autoregressive):
    """Predicts the next value from the last few, which stand in for channels that are not seen.

    Levenberg–Marquardt steps make a network of about a thousand weights precise enough for a
    sharply folded attractor. Some training histories are kicked off the attractor and keep their
    targets, which teaches a rollout to return to it. Samples add a validation error to each step.

    Attributes:
        windows: The numbers of past values that are tried, by rollouts of a smaller network.
        widths: Those of the hidden layers.
        iterations: Training steps. The network that does best on the validation series is kept.
        kicked: The share of the training histories that are kicked.
        max_points: Longer data is thinned to about this many steps.
    """

    windows: tuple[int, ...] = (1, 2, 3, 5, 8, 16)
    widths: tuple[int, ...] = (20, 20, 20)
    iterations: int = 80
    kicked: float = 0.1
    max_points: int = 24_000

    def __post_init__(self) -> None:
        for name in ("windows", "widths"):
            setattr(self, name, tuple(np.ravel(getattr(self, name)).tolist()))
            for count in getattr(self, name) or [None]:
                require_count(name, count)
        require_count("iterations", self.iterations)
        require_count("max_points", self.max_points, 100)
        if not (isinstance(self.kicked, int | float) and 0 <= self.kicked <= 1):
            raise UsageError(f"kicked must be a share between 0 and 1; got {self.kicked!r}.")

    def supports(self, train: Trajectories) -> bool:
        """Whether there are at most eight channels."""
        return bool(train.values.shape[2] <= _MOST_CHANNELS)

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        channels = train.values.shape[2]
        if not self.supports(train):
            raise UsageError(
                f"DelayNetwork takes at most {_MOST_CHANNELS} channels; got {channels}. "
                "Use fewer, or the Reservoir."
            )
        self._encoding = Encoding.standardising(train, False, _PARAMETER_GAIN * unit_gain(train))
        shortest = min(train.values.shape[1], validation.values.shape[1])
        room = max(min(_MOST_INPUTS // channels, shortest // 4), min(self.windows))
        windows = sorted(window for window in self.windows if window <= room)
        self.window = windows[0]
        if len(windows) > 1:
            rehearsal = Rehearsal.of(train, validation, _LANES, windows[-1])
            few = [thinned(part, _PILOT_POINTS) for part in (train, validation)]
            losses = [
                rehearsal.loss(self._pilot(window, few[0], few[1], rng)) for window in windows
            ]
            self.window = windows[int(np.argmin(losses))]
        train, validation = (thinned(part, self.max_points) for part in (train, validation))
        self._train(train, validation, rng)

    def _pilot(
        self, window: int, train: Trajectories, validation: Trajectories, rng: Generator
    ) -> Self:
        pilot = copy(self)
        pilot.window, pilot.widths = window, _PILOT_WIDTHS
        pilot.iterations = min(self.iterations, _PILOT_ITERATIONS)
        pilot._train(train, validation, rng)
        return pilot

    def _inputs(self, history: Array, parameters: Array) -> Array:
        values, drivers = self._encoding.scaled(history, parameters)
        return np.hstack([values.reshape(len(values), -1), drivers])

    def _examples(self, data: Trajectories, kicked: float, rng: Generator) -> tuple[Array, Array]:
        history, parameters, following = self.pairs(data)
        shape = len(history), 1, 1
        sizes = (rng.random(shape) < kicked) * np.exp(
            rng.uniform(np.log(_KICKS[0]), np.log(_KICKS[1]), shape)
        )
        kicks = sizes * self._encoding.increment_spread * rng.standard_normal(history.shape)
        targets = self._encoding.scaled(following, parameters)[0]
        return self._inputs(history + kicks, parameters), targets

    def _train(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        inputs, targets = self._examples(train, self.kicked, rng)
        held_inputs, held_targets = self._examples(validation, 0, rng)
        self._network = network = TanhNetwork((inputs.shape[1], *self.widths, targets.shape[1]))
        self._weights = min(
            islice(descent(network, _start(network, rng), inputs, targets, rng), self.iterations),
            key=lambda weights: np.abs(held_targets - network(weights, held_inputs)).mean(),
        ).astype(float)
        self._errors = held_targets - network(self._weights, held_inputs)

    def step(self, history: Array, parameters: Array, rng: Generator | None) -> Array:
        value = self._network(self._weights, self._inputs(history, parameters))
        if rng:
            value += self._errors[rng.integers(len(self._errors), size=len(value))]
        return self._encoding.decode(history, value)


def _start(network: TanhNetwork, rng: Generator) -> Array:
    """Random weights whose answers are near 0."""
    layers = [rng.standard_normal((m + 1, n)) / np.sqrt(m + 1) for m, n in pairwise(network.sizes)]
    layers[-1] /= 100
    # Each bias is drawn first, and stored last.
    return np.concatenate([np.roll(layer, -1, axis=0).ravel() for layer in layers])
