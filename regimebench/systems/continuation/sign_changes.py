"""Where a flag or a function of one variable changes."""

import math
from collections.abc import Callable, Generator

import numpy as np

from regimebench.contract import Array


def stretches(flags: np.ndarray) -> np.ndarray:
    """The first index and the stop of each run of True, `[run, 2]`."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def zeros(function: Callable[[float], float], grid: Array, values: Array, noise: float) -> Array:
    """`batched_zeros`, for a function of one position at a time."""
    return batched_zeros(lambda s: np.array([*map(function, s.tolist())]), grid, values, noise)


def batched_zeros(
    function: Callable[[Array], Array], grid: Array, values: Array, noise: float
) -> Array:
    """Where `function` changes sign, from its `values` on `grid` that exceed `noise`.

    Two zeros between neighbouring grid points show as a dip of the values, which is searched.
    Each call of the function serves all the zeros that are still open.
    """
    clear = np.abs(values) > noise
    grid, values = grid[clear], values[clear]
    sizes, flips = np.abs(values), (values[1:] > 0) != (values[:-1] > 0)
    brackets = [(grid[k], values[k], grid[k + 1], values[k + 1]) for k in flips.nonzero()[0]]
    before, here, after = sizes[:-2], sizes[1:-1], sizes[2:]
    dips = (here < before) & (here <= after) & (2 * here < np.maximum(before, after))
    for k in (dips & ~flips[:-1] & ~flips[1:]).nonzero()[0]:
        from scipy.optimize import minimize_scalar

        sign = np.sign(values[k])
        lowest = minimize_scalar(
            lambda s, sign: sign * function(np.array([s]))[0],
            bounds=(grid[k], grid[k + 2]),
            args=(sign,),
        )
        if lowest.fun < -noise:
            middle = lowest.x, sign * lowest.fun
            brackets += [(grid[k], values[k], *middle), (*middle, grid[k + 2], values[k + 2])]
    roots: list[float] = []
    searches = [_root(*map(float, bracket)) for bracket in brackets]
    asked = {search: next(search) for search in searches}
    while asked:
        answers = function(np.array([*asked.values()])).tolist()
        for search, answer in zip([*asked], answers, strict=True):
            try:
                asked[search] = search.send(answer)
            except StopIteration as stop:
                roots += stop.value
                del asked[search]
    return np.array(sorted(roots))


def _root(a: float, f_a: float, b: float, f_b: float) -> Generator[float, float, list[float]]:
    """Secant steps inside a bracket, and bisection where they falter. It yields what to evaluate.

    Returns:
        The zero, or nothing if the function is singular on the way.
    """
    width, rising, steps = b - a, f_b > 0, [math.inf, math.inf]
    (old, f_old), (new, f_new) = sorted([(a, f_a), (b, f_b)], key=lambda end: -abs(end[1]))
    while True:
        x = new - f_new * (new - old) / (f_new - f_old) if f_new != f_old else math.nan
        if abs(x - new) < 1e-7 * width and abs(new - old) < 1e-4 * width and a <= x <= b:
            return [x]
        if not (a < x < b and abs(x - new) < steps[-2] / 2):
            x = (a + b) / 2
        value = yield x
        if math.isnan(value):
            return []
        a, b = (a, x) if (value > 0) == rising else (x, b)
        if value == 0 or b - a < 1e-13 + 1e-15 * abs(x):
            return [x]
        steps.append(abs(x - new))
        old, f_old, new, f_new = new, f_new, x, value
