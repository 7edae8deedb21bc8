"""Ridge regression by QR, a block of examples at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.linalg import svd
from scipy.linalg.lapack import dtpqrt

from regimebench.contract import Array, UsageError

# Examples to factorise at once: few enough to stay in the processor's cache.
BLOCK_EXAMPLES = 1024
# Columns that LAPACK eliminates at once.
_PANEL = 32


@dataclass(frozen=True)
class Readout:
    """A linear map `weights [feature, output]`, and the RMS of its errors, `[output]`."""

    weights: Array
    noise: Array

    def __call__(self, features: Array, rng: Generator | None) -> Array:
        """The prediction, plus Gaussian noise of the errors' size if there is a generator."""
        mean = features @ self.weights
        return mean if rng is None else mean + self.noise * rng.standard_normal(mean.shape)


def in_blocks(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Views of the same examples in each array, about `BLOCK_EXAMPLES` at a time."""
    count = max(1, round(len(arrays[0]) / BLOCK_EXAMPLES))
    return zip(*(np.array_split(array, count) for array in arrays), strict=True)


def _absorbed(triangle: Array, features: Array, targets: Array) -> Array:
    """The R of a QR factorisation of the triangle, which it may overwrite, and the examples."""
    size = features.shape[1] + targets.shape[1]
    examples = np.empty((len(features), size), order="F")
    np.concatenate([features, targets], axis=1, out=examples)
    if (missing := size - len(triangle)) > 0:
        triangle = triangle.reshape(-1, size)
        if len(examples) < missing:
            return np.asarray(np.linalg.qr(np.vstack([triangle, examples]), mode="r"))
        triangle = np.pad(triangle, [(0, missing), (0, 0)])
    panel = min(_PANEL, size)
    return np.asarray(dtpqrt(0, panel, triangle, examples, overwrite_a=True, overwrite_b=True)[0])


@dataclass(frozen=True)
class Regression:
    """Examples compressed to a triangle that has the same errors for any weights.

    The normal equations would square a condition number that is already near 1e8 in a reservoir.
    """

    features: Array
    targets: Array
    count: int

    @classmethod
    def of(cls, blocks: Iterable[tuple[Array, Array]]) -> "Regression":
        """From blocks of features `[example, feature]` and targets `[example, output]`."""
        triangle, count, width = np.empty((0, 0)), 0, 0
        for features, targets in blocks:
            for part in in_blocks(features, targets):
                triangle = _absorbed(triangle, *part)
            count, width = count + len(features), features.shape[1]
        if not count:
            raise UsageError("The series are too short to leave any training example.")
        return cls(triangle[:, :width], triangle[:, width:], count)

    def joined(self, other: "Regression") -> "Regression":
        """The examples of both."""
        both = Regression.of((part.features, part.targets) for part in (self, other))
        return replace(both, count=self.count + other.count)

    def errors(self, weights: Array) -> Array:
        """The RMS error of each output."""
        misfit = self.features @ weights - self.targets
        return np.asarray(np.linalg.norm(misfit, axis=0) / np.sqrt(self.count))

    def solve(self, ridge: float, columns: np.ndarray | slice = slice(None)) -> Readout:
        """Minimise the summed squared error plus `ridge` · |weights|², using only `columns`."""
        return RidgePath(self, columns).at(ridge)


class RidgePath:
    """The solutions of a regression for every ridge, from one factorisation."""

    def __init__(self, regression: Regression, columns: np.ndarray | slice = slice(None)) -> None:
        self._regression, self._columns = regression, columns
        features = regression.features[:, columns]
        try:
            left, self._singular, self._right = np.linalg.svd(features, full_matrices=False)
        except np.linalg.LinAlgError:
            # NumPy's quick method now and then fails on features that depend on each other exactly.
            left, self._singular, self._right = svd(features, False, lapack_driver="gesvd")
        self._projected = left.T @ regression.targets

    def at(self, ridge: float) -> Readout:
        """The readout with this penalty."""
        regression, gains = self._regression, self._singular / (self._singular**2 + ridge)
        weights = np.zeros((regression.features.shape[1], regression.targets.shape[1]))
        weights[self._columns] = self._right.T * gains @ self._projected
        return Readout(weights, regression.errors(weights))

    def cross_validated(self, ridges: Array) -> float:
        """The one of `ridges` with the least one-step error, by generalised cross-validation."""
        regression = self._regression
        kept = self._singular**2 / (self._singular**2 + ridges[:, None])
        unexplained = regression.count * np.sum(self.at(ridges.min()).noise ** 2)
        shrunk = (kept.max(axis=0) - kept) ** 2 @ np.sum(self._projected**2, axis=1)
        # Counting each weight 1.4 times is the usual guard against its tendency to overfit.
        freedom = regression.count - 1.4 * kept.sum(axis=1)
        scores = np.divide(
            unexplained + shrunk, freedom**2, out=np.full(len(ridges), np.inf), where=freedom > 0
        )
        return float(ridges[np.argmin(scores)])
