"""The loop that runs a tape of operations in float64. It is compiled once, for all systems."""

import math
from typing import Any

import numpy as np
from numba import njit

from regimebench.contract.arrays import Array
from regimebench.contract.compiling import cached_njit


@cached_njit(error_model="numpy")
def run(
    steps: Any, numbers: Array, results: Any, state: Array, parameter: Array, work: Array, out: Any
) -> int:
    """Fill `out [point, result]`, for as many points at a time as `work [register, lane]` holds.

    The codes of the operations are their places in `tape.OPERATIONS`.

    Returns:
        How many points met an infinity or a division by zero. Their results are all infinite.
    """
    size, failures = state.shape[1], 0
    first, hopeless = size + 1 + len(numbers), 0.0
    for number in numbers:
        hopeless += number == math.inf
    for start in range(0, len(state), work.shape[1]):
        lanes = min(work.shape[1], len(state) - start)
        for i in range(lanes):
            for k in range(size):
                work[k, i] = state[start + i, k]
            work[size, i], work[-1, i] = parameter[start + i], hopeless
        for k in range(0 if start else len(numbers)):
            for i in range(lanes):
                work[size + 1 + k, i] = numbers[k]
        failed = work[-1]
        for k in range(len(steps)):
            code, a, b, c = steps[k, 0], work[steps[k, 1]], work[steps[k, 2]], work[first + k]
            if code == 0:
                for i in range(lanes):
                    c[i] = a[i] + b[i]
            elif code == 1:
                for i in range(lanes):
                    c[i] = a[i] - b[i]
            elif code == 2:
                for i in range(lanes):
                    c[i] = a[i] * b[i]
            elif code == 3:
                for i in range(lanes):
                    c[i] = a[i] / b[i] if b[i] != 0 else math.inf
            else:
                for i in range(lanes):
                    c[i] = _elementary(code, a[i], b[i])
            for i in range(lanes):
                failed[i] += abs(c[i]) == math.inf
        for i in range(lanes):
            failures += failed[i] > 0
            for k in range(len(results)):
                out[start + i, k] = math.inf if failed[i] else work[results[k], i]
    return failures


@njit(error_model="numpy", inline="always")  # type: ignore[untyped-decorator]
def _elementary(code: int, a: float, b: float) -> Any:
    if code == 4:
        return a**b
    if code == 5:
        return math.exp(a)
    if code == 6:
        return math.log(a)
    if code == 7:
        return math.sqrt(a)
    if code == 8:
        return math.tanh(a)
    if code == 9:
        return math.cosh(a)
    if code == 10:
        return math.sinh(a)
    if code == 11:
        return math.sin(a)
    if code == 12:
        return math.cos(a)
    if code == 13:
        return math.tan(a)
    if code == 14:
        return math.asin(a)
    if code == 15:
        return math.acos(a)
    if code == 16:
        return math.atan(a)
    return np.sign(a)
