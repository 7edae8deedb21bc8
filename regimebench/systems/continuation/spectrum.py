"""The eigenvalues of a batch of Jacobians."""

import numpy as np

from regimebench.contract import Array


def tamed(entries: Array) -> Array:
    """`entries [point, entry]`, with an infinite slope as a very steep one, and NaN as 0."""
    if np.isfinite(entries).all():
        return entries
    finite = np.nan_to_num(entries, posinf=0, neginf=0)
    steep = 1e6 * (1 + np.abs(finite).max(axis=1, keepdims=True))
    return np.where(np.isinf(entries), np.sign(entries) * steep, finite)


def eigenvalues(matrices: Array) -> np.ndarray:
    """Those of `matrices [point, n, n]`, in descending order of real and then imaginary part."""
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
