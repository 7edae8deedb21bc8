"""The true map, and the distortion through which a model may see it."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, Query, Trajectories

ONSET = 1 + 8**0.5
CRISIS = 3.8568006524777648
_BURN_IN, _TOGETHER = 1000, 8


def step(x: Array, mu: Array | float) -> Array:
    """The next value. Any other order of these operations would give other orbits."""
    return mu * x * (1 - x)


def _fill(x: Array, mu: Array, values: Array) -> None:
    """A step must wait for the one before it, so a few lanes take turns."""
    dropped = mu.shape[1] - values.shape[1]
    for first in range(0, len(x), _TOGETHER):
        for t in range(mu.shape[1]):
            column = np.uint64(max(0, t - dropped))
            for k in range(np.uint64(first), np.uint64(min(first + _TOGETHER, len(x)))):
                values[k, column] = x[k] = step(x[k], mu[k, t])


@cache
def _compiled_fill() -> Any:
    """Numba is imported on first use, since scoring a model may never need it."""
    from numba import extending, types

    from regimebench.contract.compiling import cached_njit

    extending.register_jitable(step)
    rates = types.Array(types.float64, 2, "A", readonly=True)
    return cached_njit(types.void(types.float64[::1], rates, types.float64[:, ::1]))(_fill)


def iterate(start: Array, mu: Array, dropped: int = 0) -> Array:
    """The iterates after `start [lane]` under `mu [lane, step]`, as `[lane, step - dropped]`."""
    x = np.empty(max(np.size(start), len(mu)))
    x[:] = start
    values = np.empty((len(x), mu.shape[1] - dropped))
    if values.size:
        _compiled_fill()(x, np.broadcast_to(np.asarray(mu, float), (len(x), mu.shape[1])), values)
    return values


def orbits(mu: float, lanes: int, steps: int, rng: Generator) -> Array:
    """Orbits on the attractor, `[lane, step]`. One that rounding sends to 0 or 1 is redrawn."""
    values, collapsed = np.empty((lanes, steps)), np.ones(lanes, dtype=bool)
    while count := int(collapsed.sum()):
        rates = np.broadcast_to(mu, (count, _BURN_IN + steps))
        values[collapsed] = iterate(rng.uniform(0.05, 0.95, count), rates, _BURN_IN)
        collapsed[:] = ((values <= 0) | (values >= 1)).any(axis=1)
    return values


@dataclass(frozen=True)
class Warp:
    """h(x) = x + a·sin(2πx)/2π + b·sin(5πx)/5π, which rises from 0 to 1 if |a| + |b| < 1."""

    a: float = 0.0
    b: float = 0.0

    def __call__(self, x: Array) -> Array:
        if not (self.a or self.b):
            return x
        slow, fast = 2 * np.pi, 5 * np.pi
        return x + self.a * np.sin(slow * x) / slow + self.b * np.sin(fast * x) / fast

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        x = np.linspace(-0.5, 1.5, 20001)
        return self(x), x

    def inverse(self, y: Array) -> Array:
        """h⁻¹, to about 1e-7."""
        return np.interp(y, *self._table) if self.a or self.b else y

    @cached_property
    def _even_inverse(self) -> Array:
        return self.inverse(self._table[1])

    def map_error(self, series: Array, mu: Array | float) -> Array:
        """The mean squared gap between each lane's steps and the true map's, `[lane]`."""
        if self.a or self.b:
            x = _looked_up(self._even_inverse, series[:, :-1])
            gaps = _looked_up(self._table[0], step(x, mu))
        else:
            gaps = step(series[:, :-1], mu)
        gaps -= series[:, 1:]
        return np.asarray(np.vecdot(gaps, gaps) / gaps.shape[1])


def _looked_up(table: Array, x: Array) -> Array:
    """Interpolation in `table`, at even steps from -0.5 to 1.5, without a search."""
    place = (x + 0.5) * ((len(table) - 1) / 2)
    below = place.astype(np.intp)
    place -= below
    place *= np.diff(table, append=table[-1]).take(below, mode="clip")
    return np.asarray(place + table.take(below, mode="clip"))


@dataclass(frozen=True)
class TrueMap:
    """The real system as a forecaster."""

    warp: Warp

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        """There is nothing to learn."""

    def forecast(self, query: Query, rng: Generator) -> Array:
        # Observation noise can put a context outside the unit interval, from where orbits escape.
        start = np.clip(self.warp.inverse(query.context.values[:, -1, 0]), 0.001, 0.999)
        return self.warp(iterate(start, query.parameters[..., 0]))[..., None]
