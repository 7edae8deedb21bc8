"""The checks that every metric makes of its arguments."""

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError


def finite(name: str, values: ArrayLike) -> Array:
    """`values` as floats; there must be some, and all finite."""
    array = np.asarray(values, dtype=float)
    if array.size == 0:
        raise UsageError(f"{name} is empty.")
    if not np.isfinite(array).all():
        raise UsageError(f"{name} has {np.sum(~np.isfinite(array))} NaN or infinite values.")
    return array


def lanes(name: str, values: ArrayLike, length: int) -> Array:
    """One or more scalar series of at least `length` steps, as `[lane, time]`."""
    array = finite(name, values)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim > 2 or np.atleast_2d(array).shape[1] < length:
        raise UsageError(
            f"{name} has shape {array.shape}; expected [time] or [lane, time], "
            f"one channel, with at least {length} steps."
        )
    return np.atleast_2d(array)
