"""The eigenvalues of a large banded matrix that lie right of the imaginary axis, or close to it.

By Bendixson's theorem no eigenvalue's real part exceeds the symmetric part's largest eigenvalue,
and no imaginary part exceeds the skew part's norm. So the unstable ones lie in a known rectangle.
Arnoldi's method finds the eigenvalues nearest to a shift, and once one of those lies beyond the
rectangle's farthest corner, none inside is missing.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgbtrf, dgbtrs, dpbtrf
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from regimebench.contract import Array
from regimebench.systems.continuation.sparsity import Pattern

_RESTARTS = 30


class Rightmost:
    """The search in one matrix, which has `entries` in a `pattern`."""

    def __init__(self, pattern: Pattern, entries: Array) -> None:
        self._size = size = pattern.size
        rows, columns = pattern.place[pattern.rows], pattern.place[pattern.columns]
        self._norm = np.bincount(rows, np.abs(entries), size).max() + 1e-100
        right, height = _rectangle(size, rows, columns, entries)
        if height > 1e-9 * self._norm:
            balanced = _balanced(size, rows, columns, entries)
            if max(other := _rectangle(size, rows, columns, balanced)) < max(right, height):
                (right, height), entries = other, balanced
        self._shift = max(1.1 * right, height, 1e-9 * self._norm)
        self._radius = math.hypot(self._shift, height)
        self._widths = lower, upper = pattern.lower, pattern.width - 2 * pattern.lower - 1
        band = np.zeros((pattern.width, size), order="F")
        band[lower + upper + rows - columns, columns] = entries
        band[lower + upper] -= self._shift
        self._factors, self._pivots, _ = dgbtrf(band, lower, upper, overwrite_ab=True)

    def _inverse(self, vector: Any) -> Any:
        return dgbtrs(self._factors, *self._widths, vector, self._pivots)[0]

    def among(self, count: int) -> np.ndarray | None:
        """The `count` nearest eigenvalues, sorted and padded; None if they may not be all."""
        operator = LinearOperator((self._size, self._size), self._inverse, dtype=np.float64)
        start = np.random.default_rng(0).normal(size=self._size)
        try:
            inverses = eigs(
                operator, count, v0=start, maxiter=_RESTARTS, tol=1e-12, return_eigenvectors=False
            )
        except ArpackError:
            return None
        if np.abs(inverses).min() * self._radius > 1:
            return None
        found = self._shift + 1 / inverses
        # Rounding is judged by the largest eigenvalue, so the stand-in keeps some of its size.
        padded = np.full(self._size, -2 * np.abs(found).max() - 1e-3 * self._norm, complex)
        padded[: len(found)] = np.sort_complex(found)[::-1]
        return padded


def _rectangle(size: int, rows: Any, columns: Any, entries: Array) -> tuple[float, float]:
    """Upper bounds on the eigenvalues' real parts, though not below 0, and imaginary parts."""
    if not np.isfinite(entries).all():
        return math.inf, math.inf
    depths, firsts = np.abs(rows - columns), np.minimum(rows, columns)
    cells, shape = depths * size + firsts, (depths.max(initial=0) + 1, size)
    symmetric, skew = (
        np.bincount(cells, entries * weights, math.prod(shape)).reshape(shape)
        for weights in (np.where(depths, 0.5, 1), np.sign(rows - columns) / 2)
    )
    sums = np.abs(skew).sum(axis=0)
    for depth in range(1, len(skew)):
        sums[depth:] += np.abs(skew[depth, :-depth])
    # A number exceeds the largest eigenvalue if subtracting the matrix leaves it positive definite.
    high = 2 * np.abs(symmetric).max(axis=1).sum() + 1e-100
    low = 1e-12 * high
    while high > 1.3 * low:
        middle, band = math.sqrt(low) * math.sqrt(high), np.asfortranarray(-symmetric)
        band[0] += middle
        failed = dpbtrf(band, lower=1, overwrite_ab=True)[1]
        low, high = (middle, high) if failed else (low, middle)
    return float(high), float(sums.max())


def _balanced(size: int, rows: Any, columns: Any, entries: Array) -> Array:
    """A similar matrix, whose strongest couplings are of equal size in both directions.

    A reflecting end, a drift or a field in other units would otherwise make the skew part large.
    """
    sizes = csr_array((np.abs(entries), (rows, columns)), (size, size))
    back = sizes[columns, rows]
    mutual = (rows < columns) & (entries * back != 0)
    # One further node joins the parts that have no mutual coupling, by the weakest links of all.
    weakness = np.append(2000 - np.log(np.abs(entries * back)[mutual]), np.full(size, 4000.0))
    links = np.append(rows[mutual], np.arange(size)), np.append(columns[mutual], [size] * size)
    graph = csr_array((weakness, np.array(links, np.int32)), (size + 1, size + 1))
    order, parents = breadth_first_order(minimum_spanning_tree(graph), size, directed=False)
    children = order[parents[order] != size][1:]
    logs = [0.0] * size
    if len(children):
        parents = parents[children]
        rises = np.log(sizes[children, parents] / sizes[parents, children]) / 2
        for child, parent, rise in zip(
            *(x.tolist() for x in (children, parents, rises)), strict=True
        ):
            logs[child] = logs[parent] + rise
    return np.asarray(entries * np.exp(np.take(logs, columns) - np.take(logs, rows)))
