"""Fits a scalar map, and the distortion through which it is seen, together with its orbits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebder
from scipy.linalg import solveh_banded

from regimebench.baselines.numerics.monomials import chebyshev
from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit

# Polynomials explode beyond their data, which lies on [−1, 1].
REACH = 1.15


def _terms(z: Array, count: int) -> Array:
    """The first Chebyshev polynomials, `[term, point]`."""
    return np.asarray(chebyshev(z.clip(-REACH, REACH).ravel(), count - 1))


def _series(coefficients: Array, terms: Array) -> Array:
    """With `coefficients [term, ...]`, and at least as many terms."""
    return np.asarray(coefficients.T @ terms[: len(coefficients)])


def _driven(coefficients: Array, terms: Array, parameters: Array) -> Array:
    """With `coefficients [term, 1 + parameter]`, linear in `parameters [point, parameter]`."""
    parts = _series(coefficients, terms)
    return np.asarray(parts[0] + (parts[1:] * parameters.T).sum(axis=0))


@cached_njit(nogil=True, error_model="numpy", fastmath={"contract"})
def _whitened(bands: Array, lines: Array) -> Array:
    """L⁻¹ times each line, where L·Lᵀ has the diagonal `bands[0]` and below it `bands[1]`."""
    count, points = lines.shape
    result, last, ratio, below = np.empty((count, points)), np.zeros(count), 0.0, 0.0
    for t in range(points):
        pivot = bands[0, t] - ratio * below
        scale = 1 / np.sqrt(pivot)
        for k in range(count):
            last[k] = lines[k, t] - ratio * last[k]
            result[k, t] = scale * last[k]
        below = bands[1, t]
        ratio = below / pivot
    return result


@dataclass(frozen=True)
class HiddenMap:
    """z′ = f(z, p), seen as g(z). Both are Chebyshev series, and f is linear in p.

    Attributes:
        dynamics: The coefficients of f, `[term, 1 + parameter]`.
        bends: g(z) = z + Σ bends[k − 2] · (T_k(z) − T_{k mod 2}(z)), which leaves ±1 in place.
    """

    dynamics: Array
    bends: Array

    def advance(self, z: Array, parameters: Array) -> Array:
        """f at `z [point]`."""
        return _driven(self.dynamics, _terms(z, len(self.dynamics)), parameters)

    def slope(self, z: Array, parameters: Array) -> Array:
        """∂f/∂z."""
        return _driven(self.slopes, _terms(z, len(self.dynamics)), parameters)

    @cached_property
    def slopes(self) -> Array:
        """The coefficients of ∂f/∂z."""
        return np.asarray(chebder(self.dynamics))

    @cached_property
    def view(self) -> Array:
        """The coefficients of g."""
        return np.append([-self.bends[::2].sum(), 1 - self.bends[1::2].sum()], self.bends)

    def observe(self, z: Array) -> Array:
        return _series(self.view, _terms(z, len(self.view)))

    def resized(self, degree: int, view_degree: int) -> "HiddenMap":
        """The same functions, with room for terms up to these degrees."""
        return HiddenMap(
            np.pad(self.dynamics, [(0, degree + 1 - len(self.dynamics)), (0, 0)]),
            np.pad(self.bends, (0, view_degree - 1 - len(self.bends))),
        )


@dataclass(frozen=True)
class Shadow:
    """A map, and orbits `states [series, time]` that nearly obey it and pass near `seen`.

    The misfit is the mean of (g(z) − seen)² + stiffness² · (z′ − f(z, p))². As the stiffness grows
    the states become true orbits, which pin a chaotic map down far better than single steps do.
    """

    seen: Array
    parameters: Array
    map: HiddenMap
    states: Array
    stiffness: float

    @cached_property
    def _linear(self) -> tuple[Array, Array, Array, Array, Array]:
        """At each point: the terms, the coming parameters, whether a step follows, and the errors
        of the observation and of that step."""
        terms = _terms(self.states, max(len(self.map.dynamics), len(self.map.view)))
        coming = np.roll(self.parameters.reshape(self.states.size, -1), -1, axis=0)
        stepping = np.ones(self.states.size)
        stepping[self.states.shape[1] - 1 :: self.states.shape[1]] = 0
        gaps = _driven(self.map.dynamics, terms, coming) - np.roll(self.states.ravel(), -1)
        seen = _series(self.map.view, terms) - self.seen.ravel()
        return terms, coming, stepping, seen, stepping * gaps

    def misfit(self) -> float:
        *_, seen, steps = self._linear
        return float((seen @ seen + self.stiffness**2 * (steps @ steps)) / seen.size)

    def _step(self, damping: float) -> "Shadow":
        """A damped Gauss–Newton step. The states' block is tridiagonal, and is eliminated first."""
        (terms, coming, stepping, seen, steps), weight = self._linear, self.stiffness**2
        dynamics, split, bends = self.map.dynamics, self.map.dynamics.size, len(self.map.bends)
        slopes = stepping * _driven(self.map.slopes, terms, coming)
        view_slopes = _series(np.asarray(chebder(self.map.view), float), terms)

        # Each kind of error, as its derivatives by its own coefficients and then its value.
        by_dynamics = terms[: len(dynamics), None] * np.vstack([stepping, stepping * coming.T])
        of_steps = np.vstack([by_dynamics.reshape(split, -1), steps])
        of_seen = np.vstack([terms[2 : bends + 2], seen])
        for parity in 0, 1:
            of_seen[parity:-1:2] -= terms[parity]
        cross, own = np.zeros((split + bends + 1, len(seen))), [*range(split), -1]
        np.multiply(of_seen, view_slopes, out=cross[split:])
        pulls = slopes * of_steps
        pulls[:, 1:] -= of_steps[:, :-1]
        cross[:split], cross[-1] = weight * pulls[:-1], cross[-1] + weight * pulls[-1]
        diagonal = view_slopes**2 + damping + weight * (slopes**2 + np.roll(stepping, 1))
        bands = np.array([diagonal, -weight * slopes])

        white = _whitened(bands, cross)
        gram = -(white @ white.T)
        gram[np.ix_(own, own)] += weight * (of_steps @ of_steps.T)
        gram[split:, split:] += of_seen @ of_seen.T
        change = -np.linalg.solve(gram[:-1, :-1] + damping * np.eye(split + bends), gram[:-1, -1])
        moved = HiddenMap(
            dynamics + change[:split].reshape(dynamics.shape), self.map.bends + change[split:]
        )
        shift = solveh_banded(bands, np.append(change, 1) @ cross, lower=True)
        return replace(self, map=moved, states=self.states - shift.reshape(self.states.shape))

    def improved(self, iterations: int) -> "Shadow":
        """After that many Levenberg–Marquardt trials, or once they stop paying."""
        best, misfit, damping = self, self.misfit(), 1e-3
        for _ in range(iterations):
            trial = best._step(damping)
            if not (after := trial.misfit()) < misfit:
                damping *= 10
                continue
            best, gain, misfit, damping = trial, 1 - after / misfit, after, damping / 10 + 1e-9
            if gain < 1e-5:
                break
        return best
