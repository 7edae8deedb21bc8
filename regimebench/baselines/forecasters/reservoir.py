"""A parameter-aware echo state network."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from regimebench.baselines.forecasters.self_tuning import Regressing, most_reliable
from regimebench.baselines.numerics.encoding import Encoding, distinct, unit_gain
from regimebench.baselines.numerics.readout import BLOCK_EXAMPLES, Regression
from regimebench.baselines.numerics.recurrence import FEW_DIAGONALS, Recurrence
from regimebench.baselines.numerics.rehearsal import CONTEXT, Stage, sample_limits
from regimebench.baselines.numerics.search import CHOSEN, Settings, descend
from regimebench.contract import Array, Step, Trajectories, UsageError

# Scaling up a spectral radius below this share of the largest weight would saturate the units.
_LEAST_RADIUS = 0.1

_LADDERS = {
    "input_scale": (0.003, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4),
    "spectral_radius": (0.0001, 0.01, 0.1, 0.3, 0.6, 0.8, 0.95, 1.1),
    "leak_rate": (0.1, 0.2, 0.4, 0.7, 1.0),
    "bias": (0.2, 0.5, 1.0, 2.0),
}
# Little memory suits clean states, and more of it noisy or partly observed ones.
_STARTS = [
    dict(zip(_LADDERS, start, strict=True))
    for start in [
        (0.2, 0.01, 1.0, 1.0),
        (0.8, 0.1, 1.0, 1.0),
        (0.2, 0.6, 1.0, 1.0),
        (0.4, 0.8, 0.4, 1.0),
        (0.05, 0.8, 1.0, 0.5),
    ]
]
_FANS = 4, 8
_TRIALS = 24
# Training samples and validation lanes for the search, and for its finalists at 400 units.
_BRIEF, _FULL = (5000, 32), (60_000, 64)
# A parameter's half-range drives the units this much less than a channel's spread does.
_PARAMETER_SHARE = 0.01

_PAPER = {
    "units": 400,
    "leak_rate": 0.86,
    "input_scale": 2.13,
    "parameter_scale": 1.15,
    "parameter_offset": 0.3,
    "bias": 0.0,
    "density": 0.526,
    "spectral_radius": 0.9,
    "signed": False,
    "standardise": False,
    "increments": False,
    "ridge": 1e-10,
    "washout": 100,
}


class _Draw(NamedTuple):
    """The random numbers of a reservoir, before they are scaled."""

    links: Array
    radius: float
    drive: Array


def _radius(matrix: Array) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


@dataclass(kw_only=True)
class Reservoir(Regressing):
    """A reservoir computer: a fixed random recurrent network, with a trained linear readout.

    Its state r follows the input u and the system's parameter ε as
    r ← (1 − α) r + α tanh(A r + W_in u + k_b W_b (ε − ε_b) + bias).

    Settings left as None are chosen in `fit`. The recipe `paper` is the reservoir paper's for the
    logistic map, which gives no ridge or washout.

    Attributes:
        units: The size of the state (the paper's m).
        leak_rate: The share of the state that each step replaces (α).
        input_scale: The input weights W_in are uniform within ± this (b).
        parameter_scale: k_b W_b is uniform within ± this (k_b c). If None, it is set for each
            parameter from its training range, low enough for the response to be nearly linear.
        parameter_offset: What is subtracted from the parameter (ε_b). If None, and always with
            `increments`, it is the training mean.
        bias: Each unit's bias is uniform within ± this.
        fan_in: Each unit reads this many channels, which are neighbours on a ring. If None, it
            reads them all, unless there are many and a search finds that fewer do better.
        density: The share of the recurrent weights A that are not zero (σ). If None, each unit
            reads eight others, at distances around a ring that are drawn once for all units. That
            makes a run three to five times as fast, but scores less on some data.
        spectral_radius: The largest size of an eigenvalue of A (ρ), which sets how long the state
            remembers. A sparse draw with no cycle, or only faint ones, cannot be scaled to it, and
            is first given one link from a unit to itself.
        signed: Draw A's entries from U(−1, 1) and not U(0, 1).
        standardise: Give each channel mean 0 and variance 1.
        increments: Standardise the series, also read its increment, and predict the next one.
        ridge: The penalty on the readout, beside the summed squared error.
        washout: Steps dropped at the start of each training series.
        deterministic: Never add noise, even when a sample is asked for.
    """

    units: int = CHOSEN
    leak_rate: float = CHOSEN
    input_scale: float = CHOSEN
    parameter_scale: float | None = None
    parameter_offset: float = CHOSEN
    bias: float = CHOSEN
    fan_in: int | None = None
    density: float | None = 0.526
    spectral_radius: float = CHOSEN
    signed: bool = True
    standardise: bool = True
    increments: bool = False
    ridge: float = CHOSEN
    washout: int = CHOSEN
    deterministic: bool = False

    _recurrence: Recurrence = field(init=False, repr=False, compare=False)

    window = 2
    presets = {
        "holstein-[qt]*": {
            **_PAPER,
            "units": 500,
            "leak_rate": 1.0,
            "input_scale": 0.03,
            "density": None,
            "spectral_radius": 0.98,
            "signed": True,
            "increments": True,
            "ridge": 1e-5,
        },
        "holstein-transfer": {"parameter_scale": 0.1},
        "logistic-*": _PAPER,
        # With little memory and a gentle tanh, the readout is nearly linear in the parameter.
        "logistic-clean": {
            "units": 100,
            "leak_rate": 1.0,
            "input_scale": 1.0,
            "parameter_scale": 0.3,
            "spectral_radius": 0.1,
            "ridge": 1e-16,
        },
        "logistic-noisy": {
            "units": 100,
            "leak_rate": 1.0,
            "parameter_scale": 0.1,
            "spectral_radius": 0.5,
            "ridge": 1e-6,
        },
        "logistic-warped": {
            "units": 200,
            "leak_rate": 1.0,
            "input_scale": 30.0,
            "parameter_scale": 2.5,
            "parameter_offset": -4.0,
            "spectral_radius": 0.05,
            "ridge": 1e-8,
        },
    }
    recipes = {"paper": _PAPER}

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        self._reopen()
        self._encoding = Encoding.standardising(train, self.increments, parameter_gain=1.0)
        if not self.increments:
            offset = self._encoding.parameter_offset
            self._encoding = replace(
                self._encoding if self.standardise else Encoding(),
                parameter_offset=offset if self.parameter_offset is None else self.parameter_offset,
            )
        _, times, channels = train.values.shape
        units = int(np.clip(20 * channels, 400, 800))
        sized = self._with({"units": units, "washout": min(CONTEXT - 2, times // 8)})
        draw = sized._draw(train, rng)
        if all(getattr(self, name) is not None for name in (*_LADDERS, "ridge")):
            model = sized._wired({}, train, draw)
            model._readout = model.regression(train).solve(self.ridge)
            self._become(model)
        else:
            self._become(sized._tuned(train, validation, draw, rng))

    def _tuned(
        self, train: Trajectories, validation: Trajectories, draw: _Draw, rng: Generator
    ) -> Self:
        """Settings are searched with half the units on part of the data, and the best retried."""
        self._limits = sample_limits(train, validation)
        small = self._with({})
        small.units = min(self.units, max(200, self.units // 2))
        small_draw = small._draw(train, rng)
        samples, lanes = _FULL
        sizes = _BRIEF, (int(samples * min(1, 400 / self.units) ** 1.5), lanes)
        brief, full = (Stage.of(train, validation, *size, self.washout + 2) for size in sizes)
        channels = train.values.shape[2]
        fans = [*(fan for fan in _FANS if 2 * fan <= channels), channels]
        ranked = descend(
            self._ladders(fan_in=fans, **_LADDERS),
            [start | {"fan_in": fans[0]} for start in _STARTS]
            + [_STARTS[-1] | {"fan_in": channels}],
            lambda settings: small._wired(settings, train, small_draw)._solved(brief).loss,
            _TRIALS,
        )
        return most_reliable(ranked, lambda settings: self._wired(settings, train, draw), full)

    def _draw(self, train: Trajectories, rng: Generator) -> _Draw:
        if self.density is not None and self.density <= 0 and self.spectral_radius != 0:
            raise UsageError(
                f"density={self.density} leaves no links, so their spectral radius can only be 0. "
                "Raise density, or set spectral_radius=0."
            )
        shape = self.units, self.units
        if self.density is None:
            apart = np.subtract.outer(*map(np.arange, shape)) % self.units
            linked = (rng.permutation(self.units) < FEW_DIAGONALS)[apart]
        else:
            linked = rng.random(shape) < self.density
        links = linked * rng.uniform(-self.signed, 1, shape)
        radius = _radius(links)
        if radius <= _LEAST_RADIUS * np.abs(links).max():
            links[0, 0] = 1.0
            radius = _radius(links)
        inputs = (1 + self.increments) * train.values.shape[2] + train.parameters.shape[2]
        return _Draw(links, radius, rng.uniform(-1, 1, (inputs + (self.bias != 0), self.units)))

    def _wired(self, settings: Settings, train: Trajectories, draw: _Draw) -> Self:
        """A copy with these settings, and the weights scaled by them."""
        model = self._with(settings)
        parameters = _PARAMETER_SHARE * model.input_scale * unit_gain(train)
        if self.parameter_scale is not None:
            parameters[:] = self.parameter_scale
        channels = train.values.shape[2]
        values = np.full((1 + self.increments) * channels, model.input_scale)
        scales = np.concatenate([values, parameters, [model.bias] * (model.bias != 0)])
        drive = scales[:, None] * draw.drive
        apart = np.subtract.outer(np.arange(len(values)), np.arange(self.units)) % channels
        drive[: len(values)] *= apart < (model.fan_in or channels)
        links = draw.links * (model.spectral_radius / draw.radius)
        model._recurrence = Recurrence(links, drive, model.leak_rate)
        return model

    def regression(self, data: Trajectories) -> Regression:
        return Regression.of(self._blocks(*self._encoding.examples(data)))

    def _chosen_past(self) -> int:
        return int(self.chosen.get("washout", -self.window)) + self.window

    def _blocks(self, inputs: Array, targets: Array) -> Iterator[tuple[Array, Array]]:
        rows, steps, _ = inputs.shape
        state, length = self._recurrence.at_rest(rows), 1 + BLOCK_EXAMPLES // rows
        for t in range(min(self.washout, steps)):
            self._recurrence.advance(state, inputs[:, t])
        for first in range(self.washout, steps, length):
            wanted = np.concatenate(targets[:, first : first + length].swapaxes(0, 1))
            states = np.empty((len(wanted), self.units))
            for t, units in enumerate(states.reshape(-1, rows, self.units), first):
                units[:] = self._recurrence.advance(state, inputs[:, t])
            yield states, wanted

    def stepper(self, context: Trajectories) -> Step:
        different, places = distinct(context)
        state = self._recurrence.at_rest(len(different.values))
        for inputs in self._encoding.examples(different)[0].swapaxes(0, 1):
            self._recurrence.advance(state, inputs)
        state = state[places]

        def step(history: Array, parameters: Array, rng: Generator | None) -> Array:
            units = self._recurrence.advance(state, self._encoding.encode(history, parameters))
            target = self._readout(units, None if self.deterministic else rng)
            return self._encoding.decode(history, target)

        return self._limited(step, context)
