"""The compiled parts of a rational law's step. Lanes come last, so that the loops vectorise."""

import numpy as np

from regimebench.baselines.numerics.compiled import compiled
from regimebench.contract import Array


@compiled
def _monomials(variables: Array, recipe: Array) -> Array:
    values = np.empty((1 + len(recipe), variables.shape[1]))
    for lane in range(variables.shape[1]):
        values[0, lane] = 1
    for term in range(len(recipe)):
        lower, factor = recipe[term, 0], recipe[term, 1]
        for lane in range(variables.shape[1]):
            values[1 + term, lane] = values[lower, lane] * variables[factor, lane]
    return values


def evaluated(recipe: Array, state: Array, parameters: Array) -> Array:
    """1, and for each line of `recipe` an earlier term times a variable, `[term, lane]`."""
    variables = np.ascontiguousarray(np.concatenate([state, parameters]))
    return np.asarray(_monomials(variables, recipe))


@compiled
def stage(
    rows: Array, at: np.ndarray, earlier: Array, reach: float, weight: float, total: Array
) -> Array:
    """A Runge–Kutta stage, `reach` along the `earlier` one. It is added to `total`, weighted.

    Args:
        rows: The values of polynomials there, `[polynomial, lane]`.
        at: Which of them are A, N and D, and their slopes by each channel, `[1 + channel, row]`.

    Returns:
        f, and then its slopes by each channel of the step's start, `[channel, 1 + channel, lane]`.
    """
    size, _, lanes = total.shape
    rates, local = np.empty(total.shape), np.empty((1 + size, lanes))
    inverse, ratio, below = np.empty(lanes), np.empty(lanes), at[0, -1]
    for n in range(lanes):
        inverse[n] = 1 / (1 + rows[below, n])
    for i in range(size):
        plain, above = at[0, i], at[0, size + i]
        for n in range(lanes):
            ratio[n] = rows[above, n] * inverse[n]
            local[0, n] = rows[plain, n] + ratio[n]
        for j in range(1, 1 + size):
            plain, above, below = at[j, i], at[j, size + i], at[j, -1]
            for n in range(lanes):
                change = rows[above, n] - ratio[n] * rows[below, n]
                local[j, n] = rows[plain, n] + change * inverse[n]
        for k in range(1 + size):
            for n in range(lanes):
                rates[i, k, n] = local[k, n]
            for j in range(size if k and reach else 0):
                for n in range(lanes):
                    rates[i, k, n] += reach * local[1 + j, n] * earlier[j, k, n]
            for n in range(lanes):
                total[i, k, n] += weight * rates[i, k, n]
    return rates
