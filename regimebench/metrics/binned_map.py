"""The estimator of a map's slope that the logistic tasks' protocol fixes.

It suits a smooth map on an evenly visited interval. `ftle_from_1d_map_series` is for any map.
"""

from math import comb

import numpy as np
from numba import njit

from regimebench.contract import Array, UsageError
from regimebench.contract.compiling import cached_njit

_BINS = 192
# The normal equations lose as many digits as their condition number has.
_WORST_CONDITION = 1e5
# Takes the sums of the powers of u to those of u + 1, and of u - 1.
_UP, _DOWN = (
    np.array([[comb(n, k) * sign ** (n + k) for n in range(7)] for k in range(7)], float)
    for sign in (1, -1)
)


@njit(inline="always")  # type: ignore[untyped-decorator]
def _binned(position: float) -> tuple[np.uint64, float]:
    """The bin, and the way from its middle, u."""
    k = min(int(position), _BINS - 1)
    return np.uint64(k), position - (k + 0.5)


@cached_njit(fastmath={"contract"})
def _add_up(positions: Array, series: Array, levels: Array, sums: Array) -> None:
    """Each bin's sums of u⁰…u⁶, and of u⁰…u³ times the next value less the bin's level."""
    for lane in range(len(positions)):
        for t in range(positions.shape[1]):
            k, u = _binned(positions[lane, t])
            if not sums[k, 0]:
                levels[k] = series[lane, t + 1]
            y, square = series[lane, t + 1] - levels[k], u * u
            cube = square * u
            terms = 1.0, u, square, cube, cube * u, cube * square, cube * cube
            for n in range(7):
                sums[k, n] += terms[n]
            for n in range(4):
                sums[k, 7 + n] += y * terms[n]


@cached_njit(fastmath={"contract"})
def _to_slopes(positions: Array, quadratics: Array) -> None:
    """Replace each position by the clipped size of its bin's quadratic there."""
    for lane in range(len(positions)):
        for t in range(positions.shape[1]):
            k, u = _binned(positions[lane, t])
            slope = quadratics[k, 0] + u * (quadratics[k, 1] + u * quadratics[k, 2])
            positions[lane, t] = min(max(abs(slope), 1e-3), 1e3)


def _cubics(positions: Array, series: Array) -> Array:
    """The coefficients of u¹…u³ in the fit to each bin and its neighbours, `[bin, 3]`."""
    levels, sums = np.zeros(_BINS), np.zeros((_BINS, 11))
    _add_up(positions, series, levels, sums)
    powers, products = sums[:, :7].copy(), sums[:, 7:].copy()
    below, above = slice(None, -1), slice(1, None)
    for own, other, shift in (below, above, _UP), (above, below, _DOWN):
        powers[own] += sums[other, :7] @ shift
        rise = (levels[other] - levels[own])[:, None]
        products[own] += (sums[other, 7:] + rise * sums[other, :4]) @ shift[:4, :4]
    grams = powers[:, np.add.outer(range(4), range(4))]
    sizes, inverses = np.einsum("kii->k", grams), np.zeros_like(grams)
    solved = np.linalg.det(grams) > (sizes / _WORST_CONDITION) ** 4
    inverses[solved] = np.linalg.inv(grams[solved])
    solved &= sizes * np.abs(inverses).max(axis=(1, 2)) < _WORST_CONDITION
    cubics = np.einsum("kij,kj->ki", inverses, products)

    # Few or crowded points may not fix a cubic. Of those that fit, the smallest is taken.
    for k in np.flatnonzero(~solved & (sums[:, 0] > 0)).tolist():
        near = (positions >= k - 1) & (positions < (k + 2 if k + 2 < _BINS else np.inf))
        design = np.vander(positions[near] - (k + 0.5), 4, increasing=True)
        cubics[k] = np.linalg.lstsq(design, series[:, 1:][near], rcond=1e-8)[0]
    return np.asarray(cubics[:, 1:])


def binned_stretches(series: Array) -> Array:
    """ln |slope| at each step, from a cubic fitted to each of 192 equal bins and its neighbours.

    Args:
        series: Finite values, `[lane, time]`.

    Returns:
        The stretches, with the slope clipped to [1e-3, 1e3]; `[lane, time - 1]`.
    """
    series = np.ascontiguousarray(series, float)
    values = series[:, :-1] - series[:, :-1].min()
    if not np.isfinite(width := values.max() / _BINS or 1.0):
        raise UsageError("series must be finite.")
    values /= width
    _to_slopes(values, _cubics(values, series) * (1, 2, 3) / width)
    return np.asarray(np.log(values, out=values))
