"""A next-generation reservoir: regression on a polynomial of delayed values."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Self

import numpy as np

from regimebench.baselines.forecasters.autoregression import Autoregression
from regimebench.baselines.numerics.encoding import time_scale
from regimebench.baselines.numerics.monomials import chebyshev, monomials
from regimebench.baselines.numerics.rehearsal import sample_limits
from regimebench.baselines.numerics.search import CHOSEN, Settings
from regimebench.contract import Array, Step, Trajectories, UsageError

_DEGREES = 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24
_DELAYS = 1, 2, 3, 4, 6, 8
_SPACINGS = 1, 2, 3, 5, 8, 12
# Older values average noise away. Still more of them would only help to tell the runs apart.
_LONGEST_FILTER = 16
_STARTING_TERMS = 130
_MOST_TERMS = 5000
# A polynomial explodes beyond its data, so its inputs, which lie on [−1, 1] in training, stop here.
# The far limit, for chosen settings, lets a best guess escape beyond a tipping point.
_NEAR, _FAR = 1.1, 2.5
# Terms that are quadratic in a parameter are scaled down, so that under noise the ridge drops them.
_BEND = 0.01

_SCALAR_MAP = {
    "window": 1,
    "delays": 1,
    "spacing": 1,
    "max_degree": 24,
    "ridge": 1e-20,
    "standardise": False,
}


@dataclass(kw_only=True)
class Polynomial(Autoregression):
    """Autoregression plus products of a few delays, whose coefficients follow the parameters.

    Settings left as None are chosen in `fit` by rollouts, together with the degree and the degree
    up to which coefficients depend on the parameters; they are then quadratic in any parameter with
    three values or more. If no setting is left, they are linear, and the two degrees are the lowest
    whose one-step error on the validation data is within `tolerance` of the best.

    Attributes:
        delays: How many of the last `window` values enter the products.
        spacing: Steps between those delays.
        max_degree: The highest degree tried.
        tolerance: A relative difference in one-step error too small to pay for more terms.
    """

    delays: int = CHOSEN
    spacing: int = CHOSEN
    max_degree: int = CHOSEN
    tolerance: float = 1e-3

    presets = {
        "holstein-[qt]*": _SCALAR_MAP
        | {"window": 200, "delays": 6, "spacing": 5, "max_degree": 3, "ridge": 1.0},
        "logistic-*": _SCALAR_MAP,
        "logistic-warped": {"max_degree": 16, "tolerance": 0.05},
    }

    def _prepare(self, train: Trajectories) -> None:
        if self.window is not None and self._span() > self.window:
            raise UsageError(
                f"{self.delays} delays, {self.spacing or 1} apart, need a longer window."
            )
        super()._prepare(train)
        values, parameters = self._encoding.scaled(train.values, train.parameters)
        low, high = values.min(axis=(0, 1)), values.max(axis=(0, 1))
        self._centre, self._radius = (high + low) / 2, np.where(high > low, (high - low) / 2, 1)
        self._offset = self._encoding.scaled(low, train.parameters.mean(axis=(0, 1)))[1]
        self._time_scale = time_scale(values)
        self._reach, self._ends = _NEAR, np.array([f(parameters, (0, 1)) for f in (np.min, np.max)])
        self._curved = np.flatnonzero(
            ((parameters > self._ends[0]) & (parameters < self._ends[1])).any(axis=(0, 1))
        )

    def _span(self) -> int:
        """The fewest steps that the delays can cover."""
        return ((self.delays or 1) - 1) * (self.spacing or 1) + 1

    def _list_terms(self, degree: int, mixed: int) -> Array:
        """Set up the terms to `degree`, those to `mixed` also times each parameter.

        Returns:
            Each term's degree.
        """
        size = self.delays * self._channels
        if (count := comb(size + degree, degree)) > _MOST_TERMS:
            raise UsageError(
                f"Degree {degree} in {size} delayed values has {count:,} terms, and the limit is "
                f"{_MOST_TERMS:,}. Lower max_degree or delays, or leave them to be chosen."
            )
        terms = [
            t for d in range(degree + 1) for t in combinations_with_replacement(range(size), d)
        ]
        lags = np.arange(self.window * self._channels).reshape(self.window, -1)[::-1]
        chosen = np.arange(self.delays) * self.spacing
        self._delayed, self._older = lags[chosen].ravel(), np.delete(lags, chosen, axis=0).ravel()
        # The variables are the Chebyshev terms `[degree, value]`, the drivers and the older values.
        first, drivers = (degree + 1) * size, len(self._offset) + len(self._curved)
        plain = [[term.count(k) * size + k for k in sorted(set(term))] for term in terms]
        varying = plain[: comb(size + mixed, mixed)]
        products = plain + [[*places, first + k] for k in range(drivers) for places in varying]
        products += [[first + drivers + k] for k in range(len(self._older))]
        width = max(map(len, products))
        self._factors = np.array([places + [-1] * (width - len(places)) for places in products])
        self._degree = degree
        return np.array([len(term) for term in terms])

    def _fit_as_given(self, train: Trajectories, validation: Trajectories) -> None:
        self._curved = self._curved[:0]
        degrees, count = self._list_terms(self.max_degree, self.max_degree), len(self._offset)
        fitted, held_out = self.regression(train), self.regression(validation)
        older = np.ones(fitted.features.shape[1] - (1 + count) * len(degrees), dtype=bool)
        choices = {
            (degree, mixed): np.concatenate([degrees <= degree, *[degrees <= mixed] * count, older])
            for degree in range(1, self.max_degree + 1)
            for mixed in range(degree + 1 if count else 1)
        }
        order = sorted(choices, key=lambda choice: int(choices[choice].sum()))
        readouts = [fitted.solve(self.ridge, choices[choice]) for choice in order]
        errors = np.array([np.mean(held_out.errors(r.weights) / self._radius) for r in readouts])
        best = np.argmax(errors <= errors.min() * (1 + self.tolerance) + 1e-12)
        self._list_terms(*order[best])
        weights = readouts[best].weights[choices[order[best]]]
        self._readout = replace(readouts[best], weights=weights)

    def _least_window(self) -> int:
        return self.window or self._span()

    def _choices(self, windows: list[int]) -> tuple[dict[str, Any], list[Settings]]:
        highest = self.max_degree or _DEGREES[-1]
        degrees = [*(degree for degree in _DEGREES if degree < highest), highest]
        ladders = self._ladders(
            degree=degrees,
            window=[window for window in windows if window <= _LONGEST_FILTER],
            delays=_DELAYS,
            spacing=_SPACINGS,
            mixed=(1, 2, 4, highest) if np.any(self._encoding.parameter_gain) else (0,),
        )
        start = {"window": 1, "spacing": self._time_scale / 2, "mixed": 2}
        starts = [start | {"degree": 2, "delays": 1}]
        for delays in _DELAYS[:-1]:
            size = delays * self._channels
            degree = max(d for d in range(1, 9) if d == 1 or comb(size + d, d) <= _STARTING_TERMS)
            other = {"mixed": highest} if delays == 1 else {"window": 8}
            starts += [start | {"degree": degree, "delays": delays} | more for more in ({}, other)]
        return ladders, starts

    def _settled(self, settings: Settings, most: int, longest: int) -> Settings:
        settings, room = dict(settings), self.window or longest

        def reduce(name: str, least: int, until: Any) -> None:
            while getattr(self, name, None) is None and settings[name] > least and not until():
                settings[name] -= 1

        def span() -> int:
            return int((settings["delays"] - 1) * settings["spacing"] + 1)

        def small() -> bool:
            return self._size(settings) <= most

        reduce("spacing", 1, lambda: settings["delays"] > 1 and span() <= room)
        reduce("delays", 1, lambda: span() <= room)
        for name, least in ("mixed", 1), ("degree", 2), ("window", 1), ("delays", 1), ("degree", 1):
            reduce(name, least, small)
        settings["mixed"] = min(settings["mixed"], settings["degree"])
        return settings | {"window": max(settings["window"], span())}

    def _size(self, settings: Settings) -> int:
        delays, degree = settings["delays"], settings["degree"]
        plain, varying = (
            comb(delays * self._channels + d, d) for d in (degree, min(degree, settings["mixed"]))
        )
        older = max(settings["window"] - delays, (delays - 1) * (settings["spacing"] - 1))
        return int(
            plain + varying * (len(self._offset) + len(self._curved)) + older * self._channels
        )

    def _candidate(self, settings: Settings) -> Self:
        settings = dict(settings)
        degree, mixed = settings.pop("degree"), settings.pop("mixed")
        model = self._with(settings | {"max_degree": degree})
        model._list_terms(degree, mixed)
        return model

    def features(self, history: Array, parameters: Array) -> Array:
        scaled = ((history - self._centre) / self._radius).clip(-self._reach, self._reach)
        lagged = scaled.reshape(len(scaled), -1).T
        basis = chebyshev(lagged[self._delayed].ravel(), self._degree).reshape(-1, len(scaled))
        bends = _BEND * (parameters - self._ends[0]) * (parameters - self._ends[1])
        drivers = (parameters - self._offset).T, bends.T[self._curved]
        variables = np.concatenate([basis, *drivers, lagged[self._older]])
        return np.asarray(monomials(np.ascontiguousarray(variables), self._factors).T)

    def _tuned(self, train: Trajectories, validation: Trajectories) -> Self:
        self._limits, self._reach = sample_limits(train, validation), _FAR
        return super()._tuned(train, validation)

    def stepper(self, context: Trajectories) -> Step:
        return self._limited(self.step, context)
