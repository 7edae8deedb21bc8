"""The eigenvalues of a batch of Jacobians."""

import numpy as np

from regimebench.contract import Array, UsageError
from regimebench.systems.continuation.sparsity import Pattern

# Up to the first size all eigenvalues are computed. Past the second that would take too long.
_SMALL, _LARGE = 96, 600
_FEWEST_SOUGHT, _MOST_SOUGHT = 4, 128


class Spectrum:
    """Takes matrices to their eigenvalues, in descending order of real and then imaginary part.

    Of a large matrix only the rightmost are sought, and a negative number stands in for the rest.
    How many it took to be sure of them is remembered, as the first try for the next matrix.
    """

    def __init__(self) -> None:
        self._count = _FEWEST_SOUGHT

    def __call__(self, pattern: Pattern, entries: Array) -> np.ndarray:
        """`[point, n]`, from the `entries [point, entry]` in a pattern."""
        entries = _tamed(entries)
        if pattern.size <= _SMALL:
            return _all(pattern.dense(entries))
        return np.reshape([self._large(pattern, row) for row in entries], (-1, pattern.size))

    def _large(self, pattern: Pattern, entries: Array) -> np.ndarray:
        from regimebench.systems.continuation.rightmost import Rightmost

        most = _MOST_SOUGHT if pattern.size > _LARGE else pattern.size // 8
        search = Rightmost(pattern, entries) if self._count <= most else None
        while search and self._count <= most:
            if (found := search.among(self._count)) is not None:
                return found
            self._count *= 2
        if pattern.size > _LARGE:
            raise UsageError(
                f"The Jacobian has more than {most} eigenvalues that may lie near the imaginary "
                f"axis, as when a field does not diffuse. With over {_LARGE} variables, stability "
                "and Hopf points then take too long to find. Use a coarser grid."
            )
        return np.asarray(_all(pattern.dense(entries[None]))[0])


def _tamed(entries: Array) -> Array:
    """`entries [point, entry]`, with an infinite slope as a very steep one, and NaN as 0."""
    if np.isfinite(entries).all():
        return entries
    finite = np.nan_to_num(entries, posinf=0, neginf=0)
    steep = 1e6 * (1 + np.abs(finite).max(axis=1, keepdims=True))
    return np.where(np.isinf(entries), np.sign(entries) * steep, finite)


def _all(matrices: Array) -> np.ndarray:
    """Those of `matrices [point, n, n]`. LAPACK is slow to start on the smallest."""
    if matrices.shape[1] > 2:
        return np.sort_complex(np.linalg.eigvals(matrices))[:, ::-1]
    if matrices.shape[1] == 1:
        return matrices[:, 0].astype(complex)
    a, b, c, d = entries = matrices.reshape(-1, 4).T.copy()
    entries /= (size := np.abs(entries).max(axis=0) + 1e-300)
    mean, discriminant = (a + d) / 2, ((a - d) / 2) ** 2 + b * c
    root, real = np.sqrt(np.abs(discriminant)), discriminant > 0
    # The smaller of two real ones comes from their product, since their sum would cancel.
    larger = mean + np.copysign(root, mean) * real
    smaller = np.divide(a * d - b * c, larger, out=mean, where=real)
    found = np.empty((2, len(matrices)), complex)
    found.real = np.maximum(larger, smaller) * size, np.minimum(larger, smaller) * size
    found.imag = np.multiply.outer([1, -1], root * ~real * size)
    return found.T
