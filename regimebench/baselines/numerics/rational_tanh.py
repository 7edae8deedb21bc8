"""A tanh that vectorises inside Numba's loops, which the math library's does not."""

from regimebench.baselines.numerics.compiled import compiled


@compiled
def tanh(x: float) -> float:
    """Right to a few units of rounding in float64."""
    x = (20.0 if x > 20.0 else -20.0 if x < -20.0 else x) / 4
    # Lambert's continued fraction gives tanh(x) = p/q; the angle is then doubled twice.
    s = x * x
    p = x * ((((s + 990) * s + 135135) * s + 4729725) * s + 34459425)
    q = (((45 * s + 13860) * s + 945945) * s + 16216200) * s + 34459425
    p, q = 2 * p * q, p * p + q * q
    return 2 * p * q / (p * p + q * q)
