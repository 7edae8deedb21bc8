"""A ratio of polynomials as a law of motion: a map, or a vector field and its Runge–Kutta step."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from regimebench.baselines.numerics.law_kernels import evaluated, stage
from regimebench.contract import Array

# The highest degree in the state of a term with a parameter, and of one with its square.
_DRIVEN_DEGREES = 3, 2


@dataclass(frozen=True)
class Terms:
    """The monomials of the state up to `degree`, then the lower ones times each p and each p²."""

    channels: int
    parameters: int
    degree: int

    def _count(self, degree: int) -> int:
        return comb(self.channels + min(degree, self.degree), self.channels)

    @cached_property
    def powers(self) -> Array:
        """Of the channels and then of the parameters, `[term, channel + parameter]`."""
        size = self.channels + self.parameters
        plain = np.array(
            [
                np.bincount(np.array(factors, int), minlength=size)
                for degree in range(self.degree + 1)
                for factors in combinations_with_replacement(range(self.channels), degree)
            ]
        )
        driven = [
            plain[: self._count(degree)] + power * unit
            for power, degree in enumerate(_DRIVEN_DEGREES, 1)
            for unit in np.eye(size, dtype=int)[self.channels :]
        ]
        return np.concatenate([plain, *driven])

    @cached_property
    def places(self) -> dict[tuple[int, ...], int]:
        return {tuple(powers): place for place, powers in enumerate(self.powers.tolist())}

    @cached_property
    def derivatives(self) -> Array:
        """What turns coefficients into those of a derivative, `[channel, term, term]`."""
        matrices = np.zeros((self.channels, len(self.powers), len(self.powers)))
        for term, channel in np.argwhere(self.powers[:, : self.channels]):
            lower = self.powers[term] - np.eye(self.powers.shape[1], dtype=int)[channel]
            matrices[channel, term, self.places[tuple(lower)]] = self.powers[term, channel]
        return matrices

    @cached_property
    def _recipe(self) -> Array:
        """For each term but the first, an earlier term and the variable to multiply it by."""
        units = np.eye(self.powers.shape[1], dtype=int)
        variables = np.argmax(self.powers[1:] > 0, axis=1)
        lower = [self.places[tuple(powers)] for powers in self.powers[1:] - units[variables]]
        return np.column_stack([lower, variables])

    def __call__(self, state: Array, parameters: Array) -> Array:
        """`[term, lane]`, from `[channel, lane]` and `[parameter, lane]`."""
        return evaluated(self._recipe, state, parameters)

    def cut_to(self, coefficients: Array) -> tuple[Array, Array]:
        """The recipe of just the terms that `coefficients [row, term]` need, and their columns."""
        # Each variable itself is kept, so that a lane with a NaN gives NaN under any law.
        needed = coefficients.any(axis=0) | (self.powers.sum(axis=1) <= 1)
        for term in range(len(needed) - 1, 0, -1):
            needed[self._recipe[term - 1, 0]] |= needed[term]
        recipe = self._recipe[needed[1:]]
        recipe[:, 0] = np.cumsum(needed)[recipe[:, 0]] - 1
        return recipe, np.ascontiguousarray(coefficients[:, needed])


@dataclass(frozen=True)
class Linearised:
    """One step and its derivatives.

    Attributes:
        law: What took the step, under `parameters [parameter, lane]`.
        following: `[channel, lane]`.
        jacobian: By the state, `[channel, channel, lane]`.
        nodes: The states at some points along the step, `[node, channel, lane]`.
        fractions: N and then D at those nodes, `[node, channel + 1, lane]`.
        carried: The Jacobian from each node to the step's end.
    """

    law: "RationalLaw"
    parameters: Array
    following: Array
    jacobian: Array
    nodes: list[Array]
    fractions: Array
    carried: list[Array]

    @property
    def denominator(self) -> float:
        """Its least value at the nodes."""
        return 1 + float(self.fractions[:, -1].min())

    @property
    def terms(self) -> Array:
        """`[node, term, lane]`."""
        return np.array([self.law.terms(node, self.parameters) for node in self.nodes])

    @property
    def influence(self) -> Array:
        """`[node, channel, row, lane]`.

        The derivative by a coefficient is the sum over the nodes of its row's influence times its
        term. For a flow that is Simpson's rule.
        """
        weights = np.ones(1)
        if substeps := self.law.substeps:
            weights = np.array([1, *[4, 2] * (substeps // 2 - 1), 4, 1]) / (3 * substeps)
        below = 1 + self.fractions[:, None, -1:]
        ratio = self.fractions[:, None, :-1] / below
        by_sum = weights[:, None, None, None] * np.array(self.carried)
        by_numerator = by_sum / below
        by_denominator = -(by_numerator * ratio).sum(axis=2, keepdims=True)
        return np.concatenate([by_sum, by_numerator, by_denominator], axis=2)


def _product(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ijn,jkn->ikn", left, right))


@dataclass(frozen=True)
class RationalLaw:
    """f = A + N / (1 + D), for polynomials A, N and D in the state and the parameters.

    Attributes:
        terms: Those that the polynomials may have.
        coefficients: `[row, term]`. The rows are A for each channel, N for each channel, and D.
        substeps: 0 if f is the next state. Otherwise f is the velocity, and this even number of
            Runge–Kutta steps leads to the next state.
    """

    terms: Terms
    coefficients: Array
    substeps: int

    def widened(self, terms: Terms) -> "RationalLaw":
        """The same law, with room for more terms."""
        coefficients = np.zeros((len(self.coefficients), len(terms.powers)))
        coefficients[:, [terms.places[powers] for powers in self.terms.places]] = self.coefficients
        return replace(self, terms=terms, coefficients=coefficients)

    @cached_property
    def _plain(self) -> tuple[Array, Array]:
        return self.terms.cut_to(self.coefficients)

    @cached_property
    def _with_slopes(self) -> tuple[Array, Array, np.ndarray]:
        """The recipe and coefficients of the rows and their slopes, and where each of those is.

        Many are 0, and all those share one place.
        """
        rows = np.vstack([self.coefficients, *(self.coefficients @ self.terms.derivatives)])
        used = rows.any(axis=1)
        at = (used * used.cumsum()).reshape(-1, len(self.coefficients))
        return *self.terms.cut_to(np.vstack([np.zeros(rows.shape[1]), rows[used]])), at

    def _value(self, state: Array, parameters: Array) -> Array:
        recipe, coefficients = self._plain
        rows = coefficients @ evaluated(recipe, state, parameters)
        return np.asarray(rows[: len(state)] + rows[len(state) : -1] / (1 + rows[-1]))

    def advance(self, state: Array, parameters: Array) -> Array:
        """The next state, `[channel, lane]`."""
        if not self.substeps:
            return self._value(state, parameters)
        step = 1 / self.substeps
        for _ in range(self.substeps):
            a = self._value(state, parameters)
            b = self._value(state + step / 2 * a, parameters)
            c = self._value(state + step / 2 * b, parameters)
            d = self._value(state + step * c, parameters)
            state = state + step / 6 * (a + 2 * (b + c) + d)
        return state

    def linearised(self, state: Array, parameters: Array) -> Linearised:
        """The step from `state`, with its exact Jacobian."""
        (size, lanes), (recipe, coefficients, at) = state.shape, self._with_slopes

        def rows_at(state: Array) -> Array:
            return np.asarray(coefficients @ evaluated(recipe, state, parameters))

        unit, rows, fraction = np.eye(size)[..., None], rows_at(state), at[0, size:]
        nodes, fractions, carried = [state], [rows[fraction]], [unit + np.zeros(lanes)]
        total = np.zeros((size, 1 + size, lanes))
        if not self.substeps:
            rates = stage(rows, at, total, 0.0, 0.0, total)
            state, jacobian = rates[:, 0], rates[:, 1:]
        else:
            step, jacobians = 1 / self.substeps, []
            for _ in range(self.substeps):
                total[:] = 0
                rates = stage(rows, at, total, 0.0, step / 6, total)
                for reach, weight in (step / 2, step / 3), (step / 2, step / 3), (step, step / 6):
                    rows = rows_at(state + reach * rates[:, 0])
                    rates = stage(rows, at, rates, reach, weight, total)
                state = state + total[:, 0]
                rows = rows_at(state)
                nodes.append(state)
                fractions.append(rows[fraction])
                jacobians.append(unit + total[:, 1:])
            for local in reversed(jacobians):
                carried.insert(0, _product(carried[0], local))
            jacobian = carried[0]
        return Linearised(self, parameters, state, jacobian, nodes, np.array(fractions), carried)
