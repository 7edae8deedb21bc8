"""Orbits of the true map and of a reservoir, with stretches measured as the paper does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench import metrics
from regimebench.baselines import Reservoir
from regimebench.contract import Array, UsageError
from regimebench.systems.logistic import orbits
from regimebench.tasks.logistic.cells import WINDOW
from regimebench.tasks.logistic.probe import CONTEXT_MU, CONTEXT_STEPS, RAMP, in_range
from regimebench.tasks.questions import scalar_series

_SETTLING = 300
_SEPARATION = 1e-8


@dataclass(frozen=True)
class Orbits:
    """Values, and the logarithmic stretch of each step, both `[lane, time]`."""

    values: Array
    stretches: Array

    def exponents(self, window: int = WINDOW) -> Array:
        return metrics.window_means(self.stretches, window).ravel()


@dataclass(frozen=True)
class Systems:
    """The true map and a trained reservoir, each run on `lanes` orbits of `steps`."""

    model: Reservoir
    rng: Generator
    lanes: int
    steps: int

    def true(self, mu: float) -> Orbits:
        values = orbits(mu, self.lanes, self.steps, self.rng)
        return Orbits(values, np.log(np.abs(mu * (1 - 2 * values))))

    def learned(self, mus: ArrayLike, steps: int) -> Orbits:
        """One lane at each μ. As in the paper, a twin of the hidden state gives the stretches."""
        model, mus = self.model, np.array(mus, dtype=float)[:, None]

        def advance(units: Array, inputs: Array) -> Array:
            return model._recurrence.advance(np.hstack([units, inputs]), inputs)

        def output(units: Array) -> Array:
            return model._readout(units, None)

        def closed(parameters: Array) -> Callable[[Array], Array]:
            offset = parameters - model.parameter_offset
            return lambda units: advance(units, np.hstack([output(units), offset]))

        start = np.full_like(mus, CONTEXT_MU)
        context = scalar_series(orbits(CONTEXT_MU, len(mus), CONTEXT_STEPS, self.rng), start)
        units = np.zeros((len(mus), model.units))
        for inputs in model._encoding.examples(context)[0].swapaxes(0, 1):
            units = advance(units, inputs)
        for parameters in np.linspace(start, mus, RAMP):
            units = closed(parameters)(units)

        seen, latest = [], units

        def step(state: Array) -> Array:
            nonlocal latest
            following = closed(mus)(state)
            # The twins' steps are asked too. The orbit's own start where its last one ended.
            if np.array_equal(state, latest):
                seen.append(output(state)[:, 0])
                latest = following
            return following

        stretches = metrics.ftle_from_twins(
            step, units, steps, 1, warm_up=_SETTLING, separation=_SEPARATION
        )
        return Orbits(np.transpose(seen[_SETTLING:]), stretches)

    def cell(self, mu: float) -> Orbits | None:
        """The reservoir's lanes that stay in range at one μ, unless over a quarter escape."""
        found = self.learned([mu] * self.lanes, self.steps)
        kept = in_range(found.values)
        return Orbits(found.values[kept], found.stretches[kept]) if kept.mean() >= 0.75 else None

    def pair(self, true_mu: float, own_mu: float) -> tuple[Orbits, Orbits]:
        if (learned := self.cell(own_mu)) is None:
            raise UsageError(f"This reservoir escapes at μ = {own_mu:.6g}. Try another --seed.")
        return self.true(true_mu), learned
