"""A simple map behind a learned change of coordinates, fitted through the noise."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.encoding import unit_gain
from regimebench.baselines.numerics.rehearsal import stretches
from regimebench.baselines.numerics.shadowing import HiddenMap, Shadow
from regimebench.contract import (
    Array,
    Autoregressive,
    Step,
    Trajectories,
    UsageError,
    require_count,
)

_CHOOSING_STIFFNESS = 8.0
# A mean square that is mere rounding, on data scaled to [−1, 1].
_EXACT = 1e-20


@dataclass(kw_only=True)
class LatentMap(Autoregressive):
    """A hidden number follows a polynomial map, linear in the parameters, and is seen distorted.

    The map, the distortion and the hidden orbits are fitted together, on the training and the
    validation series, so noise biases the map far less than it does a regression. It is for
    scalar maps: it has no memory and never adds noise.

    Attributes:
        degrees: Those tried for the map.
        view_degrees: Those tried for the distortion; 1 is none.
        tolerance: A relative gain in misfit too small to pay for more terms.
        stiffness: How much more a step's error finally counts than an observation's.
        iterations: The most trials for each pair of degrees, and for each doubling of stiffness.
        max_points: Series are dropped at random to stay within this many values.
        standardise: Give each parameter a range 2 wide.
    """

    degrees: tuple[int, ...] = (2, 4, 6)
    view_degrees: tuple[int, ...] = (1, 4, 8, 16, 24)
    tolerance: float = 0.1
    stiffness: float = 1000.0
    iterations: int = 20
    max_points: int = 10_000
    standardise: bool = True

    presets = {
        # These series come from no scalar map, so a search among such maps would only take time.
        "holstein-[qt]*": {
            "degrees": (2,),
            "view_degrees": (1,),
            "stiffness": 1.0,
            "standardise": False,
        },
        "logistic-*": {"standardise": False},
    }

    def __post_init__(self) -> None:
        for name in ("degrees", "view_degrees"):
            setattr(self, name, tuple(sorted(np.ravel(getattr(self, name)).tolist())))
            for degree in getattr(self, name) or [None]:
                require_count(name, degree)
        require_count("iterations", self.iterations)
        require_count("max_points", self.max_points, 2)

    def supports(self, train: Trajectories) -> bool:
        """Whether there is just one channel."""
        return bool(train.values.shape[2] == 1)

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        if not self.supports(train):
            raise UsageError(f"LatentMap takes one channel; got {train.values.shape[2]}.")
        length = min(train.values.shape[1], validation.values.shape[1], self.max_points)
        # The longer series are cut into pieces as long as the shorter.
        parts = [
            stretches(part, length, len(part.values) * (part.values.shape[1] // length))
            for part in (train, validation)
        ]
        values = np.concatenate([part.values[..., 0] for part in parts])
        parameters = np.concatenate([part.parameters for part in parts])
        kept = np.sort(rng.permutation(len(values))[: self.max_points // length])
        values, parameters = values[kept], parameters[kept]
        self._centre, self._radius = (values.max() + values.min()) / 2, np.ptp(values) / 2 or 1.0
        self._offset = parameters.mean(axis=(0, 1))
        self._gain = unit_gain(train) if self.standardise else 1.0

        seen = (values - self._centre) / self._radius
        blank = HiddenMap(np.zeros((1, 1 + len(self._offset))), np.empty(0))
        shadow = self._simplest(Shadow(seen, self._scaled(parameters), blank, seen, 0.5))
        self._map = self._stiffened(shadow, self.stiffness).map

    def _scaled(self, parameters: Array) -> Array:
        return np.asarray((parameters - self._offset) * self._gain)

    def _stiffened(self, shadow: Shadow, stiffness: float) -> Shadow:
        """Raised by doubling: at once, the orbits would stick far from the observations."""
        while shadow.stiffness < stiffness:
            stiffer = min(2 * shadow.stiffness, stiffness)
            shadow = replace(shadow, stiffness=stiffer).improved(self.iterations)
        return shadow

    def _simplest(self, blank: Shadow) -> Shadow:
        candidates = []
        for degree in self.degrees:
            loose = blank
            for view_degree in self.view_degrees:
                grown = replace(loose, map=loose.map.resized(degree, view_degree))
                loose = grown.improved(self.iterations)
                if loose.misfit() < _EXACT:
                    return loose
                # A loose fit could lower its misfit just by bending the coordinates.
                candidates.append(self._stiffened(loose, _CHOOSING_STIFFNESS))
        enough = (1 + self.tolerance) * min(shadow.misfit() for shadow in candidates)
        return min(
            (shadow for shadow in candidates if shadow.misfit() <= enough),
            key=lambda shadow: shadow.map.dynamics.size + shadow.map.bends.size,
        )

    def _filtered(self, context: Trajectories) -> Array:
        """The hidden state at the end of each row, by an extended Kalman filter."""
        grid = np.linspace(-1, 1, 20001)
        seen = (context.values[..., 0] - self._centre) / self._radius
        hints = np.interp(seen, np.maximum.accumulate(self._map.observe(grid)), grid)
        z, variance = hints[:, 0], np.ones(len(hints))
        for t in range(1, hints.shape[1]):
            parameters = self._scaled(context.parameters[:, t])
            z, slope = self._map.advance(z, parameters), self._map.slope(z, parameters)
            # In units of the observations' variance, and never quite certain of the map.
            variance = slope**2 * variance + _CHOOSING_STIFFNESS**-2
            variance /= 1 + variance
            z = z + variance * (hints[:, t] - z)
        return np.asarray(np.clip(z, -1, 1))

    def stepper(self, context: Trajectories) -> Step:
        z = self._filtered(context)

        def step(history: Array, parameters: Array, rng: Generator | None) -> Array:
            nonlocal z
            z = self._map.advance(z, self._scaled(parameters))
            return np.asarray(self._centre + self._radius * self._map.observe(z))[:, None]

        return step
