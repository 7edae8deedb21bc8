"""A system in coordinates in which its equilibria move by about 1."""

from copy import copy
from typing import Any

import numpy as np

from regimebench.contract import Array, Branch, System, Threshold
from regimebench.systems.continuation import kernels
from regimebench.systems.continuation.sign_changes import stretches
from regimebench.systems.continuation.sparsity import Jacobian
from regimebench.systems.continuation.spectrum import Spectrum

_EDGE = 1e-7
# A point this close to where the equations are defined is taken to lie there.
_ROUNDING = 1e-9


def inside(z: Array, margin: float = _EDGE) -> np.ndarray:
    """Which points lie in the unit box, widened by `margin`."""
    return np.asarray((np.abs(z - 0.5) <= 0.5 + margin).all(axis=-1))


class UnitSystem:
    """A system in coordinates z of its state and parameter, at first those of the unit box.

    Attributes:
        low: The physical point at z = 0, `[n + 1]`.
        span: The physical length of a unit of z there.
        zoomed: The coordinates that turn logarithmic beyond `span` from `low`.
        ends: The box's lower and upper corner in z, `[2, n + 1]`.
        limits: The same, widened by rounding.
    """

    def __init__(self, system: System) -> None:
        self.system, self.size, self.bounds = system, len(system.box), system.bounds.T
        self.jacobian, self._spectrum = Jacobian(system.jacobian, self.size), Spectrum()
        residual, drift = (
            getattr(f, "nonzeros", f) for f in (system.residual, system.parameter_derivative)
        )
        self._functions = residual, self.jacobian.entries, drift
        self._frame(self.bounds[0], self.bounds[1] - self.bounds[0], np.zeros(self.size + 1, bool))

    def _frame(self, low: Array, span: Array, zoomed: np.ndarray) -> None:
        self.low, self.span, self.zoomed = low, span, zoomed
        self._packed = np.array([low, span, zoomed], float)
        self.ends = np.ascontiguousarray(self.locate(self.bounds))
        length = self.ends[1] - self.ends[0]
        self.limits = self.ends + np.multiply.outer([-_EDGE, _EDGE], length / length.max())

    def zoom(self, which: np.ndarray, centre: Array, span: Array) -> "UnitSystem":
        """The same system and box, with the coordinates `which` magnified around `centre`."""
        unit = copy(self)
        low, span = np.where(which, centre, self.low), np.where(which, span, self.span)
        unit._frame(low, span, self.zoomed | which)
        return unit

    def _physical(self, z: Array) -> tuple[Array, Array, Array]:
        """State `[point, n]`, parameter and `scale`, with the batch's axes made one."""
        z = np.asarray(z, float).ravel().reshape(-1, self.size + 1)
        found = np.empty((len(z), self.size)), np.empty(len(z)), np.empty(z.shape)
        kernels.to_physical(z, self._packed, *found)
        return found

    def place(self, z: Array) -> Array:
        """Points in the system's own units, `[..., n + 1]`."""
        state, parameter, _ = self._physical(z)
        return np.concatenate([state, parameter[:, None]], axis=1).reshape(z.shape)

    def locate(self, x: Array) -> Array:
        """The inverse of `place`."""
        z = (x - self.low) / self.span
        if not self.zoomed.any():
            return z
        return np.where(self.zoomed, np.arcsinh(kernels.GROWTH * z) / kernels.GROWTH, z)

    def scale(self, z: Array) -> Array:
        """The physical length of a unit of each coordinate at `z`."""
        return self._physical(z)[2].reshape(z.shape)

    def physical(self, z: Array) -> tuple[Array, Array]:
        """State and parameter in the system's own units."""
        state, parameter, _ = self._physical(z)
        return state.reshape(*z.shape[:-1], self.size), parameter.reshape(z.shape[:-1])

    def inside(self, z: Array) -> np.ndarray:
        """Which points lie in the system's box."""
        # NumPy reduces a short last axis slowly.
        return np.asarray(((z >= self.limits[0]) & (z <= self.limits[1])).T.copy().all(axis=0).T)

    def residual(self, z: Array) -> Array:
        values = self._evaluate(self._functions[0], *self._physical(z))
        return values.reshape(*z.shape[:-1], self.size)

    def slopes(self, z: Array) -> Array:
        """∂F/∂z, `[..., n, n + 1]`."""
        x = self._physical(z)
        jacobian = self._evaluate(self.system.jacobian, *x)
        drift = self._evaluate(self._functions[2], *x)
        slopes = np.concatenate([jacobian, drift[..., None]], axis=-1) * x[2][:, None]
        return np.asarray(slopes.reshape(z.shape[:-1] + slopes.shape[1:]))

    def _evaluate(self, function: Any, state: Array, parameter: Array, scale: Array) -> Array:
        values = np.asarray(function(state, parameter))
        if np.isnan(values).any() and (nearby := self._nearby(state, parameter, scale)):
            others = np.asarray(function(*nearby))
            # The Jacobian's pattern may just have grown.
            values = values if values.shape == others.shape else function(state, parameter)
            values = np.where(np.isnan(values), others, values)
        return values

    def _nearby(self, state: Array, parameter: Array, scale: Array) -> tuple[Array, Array] | None:
        """What stands in for points at which the equations are undefined, if anything does.

        A branch can run along the end of the equations' domain, as x = 0 does for a fractional
        power of x. Rounding must not push it off, so there the nearest zero or edge is taken.
        """
        x = given = np.concatenate([state, parameter[:, None]], axis=1)
        for end in (*self.bounds, 0.0):
            x = np.where(np.abs(x - end) < _ROUNDING * scale, end, x)
        return (x[:, :-1].copy(), x[:, -1].copy()) if (np.abs(x - given) > 0).any() else None

    def scaled(self, z: Array, keep_parameter: bool = False) -> Array:
        """The linearised equations at `z [point, n + 1]`, as `kernels.normalise` lays them out."""
        state, parameter, scale = x = self._physical(z)
        for careful in (False, True):
            values, entries, drift = [
                np.ascontiguousarray(self._evaluate(f, *x) if careful else f(state, parameter), "d")
                for f in self._functions
            ]
            pattern = self.jacobian.pattern
            if not values.shape == drift.shape == state.shape:
                raise self.jacobian.misshapen(len(z))
            out = np.empty((len(z), entries.shape[1] + 2 * self.size + 1))
            undefined = kernels.normalise(
                values, entries, drift, scale, pattern.starts, pattern.columns, out
            )
            if not (undefined and self._nearby(*x)):
                break
        if keep_parameter:
            out[:, -2 * self.size - 1 : -self.size - 1] = 0
        return out

    def solve(self, z: Array, damping: float = 1e-14, keep_parameter: bool = False) -> Array:
        """What the linearised equations say of each of `z [point, n + 1]`, `[point, 2n + 5]`.

        First comes the shortest move that solves them, and then the unit tangent that makes the
        determinant of the slopes and itself positive. The last three numbers are the logarithm of
        that determinant for gradients of length 1, what their true lengths add to it, and the
        smallest pivot.
        """
        scaled, pattern = self.scaled(z, keep_parameter), self.jacobian.pattern
        band, out = np.empty((self.size, pattern.width + 8)), np.empty((len(z), 2 * self.size + 5))
        kernels.solve(scaled, pattern.cells, pattern.order, pattern.lower, damping, band, out)
        return out

    def linearise(self, z: Array) -> tuple[Array, Array]:
        """F and ∂F/∂z, with each equation scaled to a gradient of length 1."""
        n, scaled = self.size, self.scaled(z.reshape(-1, self.size + 1))
        pattern, slopes = self.jacobian.pattern, np.zeros((len(scaled), n, n + 1))
        slopes[:, pattern.rows, pattern.columns] = scaled[:, : -2 * n - 1]
        slopes[..., -1] = scaled[:, -2 * n - 1 : -n - 1]
        shape = (*z.shape[:-1], n)
        return scaled[:, -n - 1 : -1].reshape(shape), slopes.reshape(*shape, n + 1)

    def correction(self, z: Array) -> Array:
        """The shortest move that solves the linearised equations, `[..., n + 1]`."""
        return self.solve(z.reshape(-1, self.size + 1))[:, : self.size + 1].reshape(z.shape)

    def tangent(self, z: Array) -> Array:
        """A unit vector along the branch through each equilibrium."""
        tangents = self.solve(z.reshape(-1, self.size + 1))[:, self.size + 1 : -3]
        if (undefined := np.isnan(tangents[:, 0])).any():
            tangents[undefined] = np.arange(self.size + 1) == self.size
        return tangents.reshape(z.shape)

    def eigenvalues(self, z: Array) -> np.ndarray:
        """Those of ∂F/∂state, in descending order of their real parts.

        In a large system, a negative number may stand in for those that lie well to the left.
        """
        entries = self._evaluate(self.jacobian.entries, *self._physical(z))
        found = self._spectrum(self.jacobian.pattern, entries)
        return found.reshape(*z.shape[:-1], self.size)

    def threshold(self, kind: str, z: Array) -> Threshold:
        state, parameter = self.physical(z)
        return Threshold(kind, float(parameter), state)

    def branches(
        self, z: Array, keep: np.ndarray, stable: np.ndarray | None = None
    ) -> list[Branch]:
        """The unbroken stretches of the points `z [point, n + 1]` that are marked `keep`."""
        if stable is None:
            stable = keep.copy()
            stable[keep] = self.eigenvalues(z[keep])[:, 0].real < 0
        state, parameter = self.physical(z)
        pieces = [slice(*stretch) for stretch in stretches(keep)]
        return [Branch(parameter[piece], state[piece], stable[piece]) for piece in pieces]
