"""The true map's Lyapunov exponent at many parameters at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError, require_count
from regimebench.contract.compiling import cached_njit

_LANES, _STEPS_PER_PRODUCT = 128, 16


@cached_njit(nogil=True, fastmath={"contract"})
def _log_growth(mu: Array, x: Array, steps: int) -> Any:
    """Σ ln |1 − 2x|, as a running product whose binary exponent is moved to an integer."""
    product, powers = np.ones(len(mu)), np.zeros(len(mu), np.int64)
    bits = product.view(np.int64)
    for _ in range(steps // _STEPS_PER_PRODUCT):
        for _ in range(_STEPS_PER_PRODUCT // 4):
            for k in range(len(mu)):
                value, running = x[k], product[k]
                for _ in range(4):
                    running *= 1 - 2 * value
                    value = mu[k] * (value - value * value)
                x[k], product[k] = value, running
        for k in range(len(mu)):
            powers[k] += (bits[k] >> 52 & 0x7FF) - 1023
            bits[k] = bits[k] & (2**52 - 1) | 1023 << 52
    for _ in range(steps % _STEPS_PER_PRODUCT):
        product *= np.maximum(np.abs(1 - 2 * x), 1e-16)
        x[:] = mu * (x - x * x)
    return np.log(product) + powers * np.log(2)


def lyapunov_exponents(mu: ArrayLike, steps: int = 10_000, burn_in: int = 1000) -> Array:
    """The mean of ln |μ(1 − 2x)| over one orbit at each μ in (0, 4], in the shape of `mu`.

    At μ = 4 rounding sends about 1% of million-step orbits to the fixed point 0.
    """
    rates = np.array(mu, dtype=float)
    if not ((rates > 0) & (rates <= 4)).all():
        raise UsageError("Every μ must be above 0 and at most 4.")
    require_count("steps", steps)
    require_count("burn_in", burn_in, 0)
    exponents = np.log(rates.ravel())
    for first in range(0, rates.size, _LANES):
        lanes = rates.ravel()[first : first + _LANES]
        x = np.full(len(lanes), 0.3)
        _log_growth(lanes, x, burn_in)
        exponents[first : first + _LANES] += _log_growth(lanes, x, steps) / steps
    return np.reshape(exponents, rates.shape)
