"""Points along a curve, and their geometry."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regimebench.contract import Array
from regimebench.systems.continuation.kernels import kernel


class Grid(NamedTuple):
    """Positions on a curve, with its points and unit tangents there, `[position, n + 1]`."""

    s: Array
    z: Array
    tangents: Array

    def pick(self, indices: np.ndarray) -> "Grid":
        """A C-contiguous copy of some of the positions."""
        return Grid(self.s[indices], self.z.take(indices, 0), self.tangents.take(indices, 0))

    def rough(self, accuracy: Array | float) -> np.ndarray:
        """Between which neighbouring points the curve does not run as their tangents say."""
        excess = np.empty(max(len(self.s) - 1, 0))
        _excess(self.z, self.tangents, excess)
        return np.asarray(excess > accuracy)


def merged(grids: Sequence[Grid]) -> tuple[Grid, np.ndarray]:
    """In order and without repeats. Also the indices of its positions, among all that came in."""
    grid = Grid(*map(np.concatenate, zip(*grids, strict=True)))
    order = grid.s.argsort(kind="stable")
    s = grid.s[order]
    order = np.concatenate([order[:1], order[1:][s[1:] != s[:-1]]])
    return grid.pick(order), order


def dots(a: Array, b: Array) -> Array:
    """The scalar products of the rows. NumPy sums a short last axis slowly."""
    return np.asarray((a * b) @ np.ones(a.shape[1]))


def lengths(vectors: Array) -> Array:
    """Those of `vectors [vector, n + 1]`."""
    return np.sqrt(dots(vectors, vectors))


def near(points: Array, others: Array | list[Array], radius: float) -> np.ndarray:
    """Which of `points [point, n + 1]` lie within `radius` of any of the others."""
    found = np.zeros(len(points), dtype=bool)
    for other in others:
        found |= np.abs(points - other).max(axis=1) < radius
    return found


@kernel
def _excess(z: Array, tangents: Array, out: Array) -> None:
    """By how much each chord misses its ends' mean tangent, beyond a thousandth of its length."""
    for p in range(len(out)):
        square, mean, miss = 0.0, 0.0, 0.0
        for k in range(z.shape[1]):
            square += (z[p + 1, k] - z[p, k]) ** 2
            mean += (tangents[p, k] + tangents[p + 1, k]) ** 2
        stretch = math.sqrt(square / mean)
        for k in range(z.shape[1]):
            miss += (z[p + 1, k] - z[p, k] - stretch * (tangents[p, k] + tangents[p + 1, k])) ** 2
        out[p] = math.sqrt(miss) - 1e-3 * math.sqrt(square)


@kernel
def nearest_on(path: Array, spacing: float, points: Array, reach: float, out: Any) -> None:
    """The index of each point's nearest on a path with steps up to `spacing`, or −1 past reach."""
    for p in range(len(points)):
        out[p], best, j = -1, reach, 0
        while j < len(path):
            square = 0.0
            for k in range(path.shape[1]):
                square += (path[j, k] - points[p, k]) ** 2
            distance = math.sqrt(square)
            if distance < best:
                out[p], best = j, distance
            # The path needs this many steps before it can be nearer.
            skip = (distance - best) / spacing
            j += 1 + (int(min(skip, 1e9)) if skip > 0 else 0)
