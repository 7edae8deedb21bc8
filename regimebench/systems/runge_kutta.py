"""Dormand and Prince's method of order 5, for many lanes at once, each with its own step size.

The rule is called on all lanes together, so it may be a NumPy function. A column is one member of
one lane. The members of a lane share its steps, and so differ only as the flow makes them differ.
When a lane is done, the next takes over its columns. No lane's numbers depend on the others.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted

from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit
from regimebench.systems.rules import INNER, SIGNATURE, WIDTH, Rule

TOLERANCE = 1e-7

# SciPy has these too, but importing its integrators takes a tenth as long as making a small task.
_WEIGHTS = (
    (1 / 5, 0.0, 0.0, 0.0, 0.0, 0.0),
    (3 / 40, 9 / 40, 0.0, 0.0, 0.0, 0.0),
    (44 / 45, -56 / 15, 32 / 9, 0.0, 0.0, 0.0),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0.0, 0.0),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0.0),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = -71 / 57600, 71 / 16695, -71 / 1920, 17253 / 339200, -22 / 525, 1 / 40
# The rows of `work [row, variable, column]`. The last is the first of seven slopes.
_STATE, _TRIAL, _SLOPE = range(3)
# The rows of `clock [row, column]`: its lane and member; its parameter; the samples done and the
# steps that it may still take; its step in time; in intervals between samples, that step, the
# ideal one and the way left to the next sample; and the squared error of its last step.
_PLACE, _MEMBER, _VALUE, _DONE, _CREDIT, _STEP, _TRIED, _IDEAL, _LEFT, _MISS = range(10)
# The rows of `limits [row, variable]`: the two bounds, the interval, the effort, and how many
# lanes lie between those that take turns in a column.
_FLOOR, _CEILING, _INTERVAL, _EFFORT, _STRIDE = range(5)
# A step this short means that the solution has no finite continuation.
_SHORTEST = 1e-14
# Numbers in each call of a Python function: enough to be worth it, and few enough for the cache.
_BATCH = 18000

_kernel = functools.partial(cached_njit, error_model="numpy", fastmath={"contract"})


@_kernel(no_cfunc_wrapper=True)
def _stage(stage: int, work: Array, clock: Array) -> None:
    """The next state at which the rule is needed; after the last stage, the new state."""
    a, b, c, d, e, f = _WEIGHTS[stage]
    for k in range(work.shape[1]):
        for i in range(work.shape[2]):
            slope = a * work[_SLOPE, k, i]
            if stage > 0:
                slope += b * work[_SLOPE + 1, k, i]
            if stage > 1:
                slope += c * work[_SLOPE + 2, k, i]
            if stage > 2:
                slope += d * work[_SLOPE + 3, k, i]
            if stage > 3:
                slope += e * work[_SLOPE + 4, k, i]
            if stage > 4:
                slope += f * work[_SLOPE + 5, k, i]
            state, step = work[_STATE, k, i], clock[_STEP, i]
            work[_TRIAL, k, i] = state + step * slope if step else state


@_kernel(**INNER)
def _measure(work: Array, clock: Array, limits: Array, members: int) -> None:
    """The squared error of each lane's step, in units of what is allowed."""
    a, c, d, e, f, g = _ERROR
    columns = work.shape[2]
    for k in range(work.shape[1]):
        floor, ceiling = limits[_FLOOR, k], limits[_CEILING, k]
        for i in range(columns):
            error = a * work[_SLOPE, k, i] + c * work[_SLOPE + 2, k, i] + d * work[_SLOPE + 3, k, i]
            error += (
                e * work[_SLOPE + 4, k, i] + f * work[_SLOPE + 5, k, i] + g * work[_SLOPE + 6, k, i]
            )
            size = max(abs(work[_STATE, k, i]), abs(work[_TRIAL, k, i]))
            allowed = TOLERANCE * max(min(size + floor, ceiling), TOLERANCE * size)
            clock[_MISS, i] += (clock[_STEP, i] * error / allowed) ** 2
    for first in range(0, columns - members + 1 if members > 1 else 0, members):
        total = 0.0
        for i in range(first, first + members):
            total += clock[_MISS, i]
        for i in range(first, first + members):
            clock[_MISS, i] = total / members


@_kernel(**INNER)
def _decide(work: Array, clock: Array) -> None:
    """Accept or reject each step. The next are equal ones up to the next sample."""
    columns = work.shape[2]
    for k in range(work.shape[1]):
        for i in range(columns):
            accepted = (clock[_MISS, i] <= 1) | (clock[_TRIED, i] == 0)
            old, new = work[_STATE, k, i], work[_TRIAL, k, i]
            work[_STATE, k, i] = new if accepted else old
            old, new = work[_SLOPE, k, i], work[_SLOPE + 6, k, i]
            work[_SLOPE, k, i] = new if accepted else old
    # LLVM makes vectors of a loop only if it writes to few rows.
    for i in range(columns):
        # The eighth root of the squared error is near the ideal tenth, and much cheaper.
        factor = 0.85 / np.sqrt(np.sqrt(np.sqrt(clock[_MISS, i])))
        factor = min(factor, 3.0) if factor > 0.2 else 0.2
        tried, ideal = clock[_TRIED, i], clock[_IDEAL, i]
        clock[_IDEAL, i] = tried * factor if tried else ideal
    for i in range(columns):
        tried, error = clock[_TRIED, i], clock[_MISS, i]
        left = clock[_LEFT, i] - (tried if error <= 1 else 0.0)
        ahead = left if left > 0 else 1.0
        clock[_LEFT, i], clock[_TRIED, i] = left, ahead / np.ceil(ahead / clock[_IDEAL, i])
    for i in range(columns):
        clock[_MISS, i], clock[_CREDIT, i] = 0.0, clock[_CREDIT, i] - 1


@_kernel(no_cfunc_wrapper=True)
def _conclude(work: Array, clock: Array, parameters: Array, out: Array, limits: Array) -> int:
    """End a step, record the samples reached, and count the columns that go on."""
    interval, effort, samples = limits[_INTERVAL, 0], limits[_EFFORT, 0], out.shape[2]
    _measure(work, clock, limits, out.shape[1])
    _decide(work, clock)

    # Listing the columns with news, without a branch, is quicker than testing each in turn.
    news, count = np.empty(work.shape[2] + 1, np.uint64), 0
    for i in range(work.shape[2]):
        lost = (clock[_CREDIT, i] < 0) | (clock[_IDEAL, i] < _SHORTEST)
        news[count] = i
        count += (clock[_DONE, i] < samples) & ((clock[_LEFT, i] <= 0) | lost)
    for n in range(count):
        i = news[n]
        place, member, done = int(clock[_PLACE, i]), int(clock[_MEMBER, i]), int(clock[_DONE, i])
        if clock[_LEFT, i] > 0:
            for t in range(done, samples):
                for k in range(work.shape[1]):
                    out[place, member, t, k] = np.nan if clock[_CREDIT, i] < 0 else np.inf
            clock[_DONE, i] = samples
            continue
        for k in range(work.shape[1]):
            out[place, member, done, k] = work[_STATE, k, i]
        clock[_DONE, i], clock[_LEFT, i] = done + 1, 1.0
        clock[_CREDIT, i] += effort
        if done + 1 < samples and abs(parameters[place, done + 1] - clock[_VALUE, i]) > 0:
            # A step of length 0 gets the slope under the new parameter.
            clock[_VALUE, i], clock[_TRIED, i] = parameters[place, done + 1], 0.0
    running = 0
    for i in range(work.shape[2]):
        going = clock[_DONE, i] < samples
        clock[_STEP, i] = clock[_TRIED, i] * interval if going else 0.0
        running += going
    return running


@_kernel(no_cfunc_wrapper=True)
def _admit(work: Array, clock: Array, states: Array, parameters: Array, limits: Array) -> int:
    """Start the next lane in each column that is done, and count the columns that go on."""
    running = 0
    for i in range(work.shape[2]):
        place = int(clock[_PLACE, i] + limits[_STRIDE, 0])
        if clock[_DONE, i] == parameters.shape[1] and place < len(states):
            for k in range(work.shape[1]):
                work[_STATE, k, i] = states[place, int(clock[_MEMBER, i]), k]
            clock[_PLACE, i], clock[_VALUE, i] = place, parameters[place, 0]
            clock[_DONE, i], clock[_CREDIT, i] = 0.0, 20 * limits[_EFFORT, 0]
            clock[_TRIED, i], clock[_IDEAL, i], clock[_LEFT, i] = 0.0, 0.25, 1.0
        running += clock[_DONE, i] < parameters.shape[1]
    return running


def _advance(
    rule: Rule,
    work: Array,
    clock: Array,
    states: Array,
    parameters: Array,
    out: Array,
    limits: Array,
) -> None:
    """Step until so few columns go on that the others are worth dropping."""
    trial, values = work[_TRIAL], clock[_VALUE]
    few = len(values) // 8 if len(values) > 128 else 0
    running = _admit(work, clock, states, parameters, limits)
    while running > few:
        for stage in range(6):
            _stage(stage, work, clock)
            rule(trial, values, work[_SLOPE + 1 + stage])
        if _conclude(work, clock, parameters, out, limits) < running:
            running = _admit(work, clock, states, parameters, limits)


@functools.cache
def _compiled_advance() -> Any:
    """One compilation, kept on disk, serves every compiled rule."""
    arrays = [types.Array(types.float64, dimensions, "C") for dimensions in (3, 2, 3, 2, 4, 2)]
    return cached_njit(types.void(types.FunctionType(SIGNATURE), *arrays))(_advance)


def _zeros(*shape: int) -> Array:
    """They start on a cache line, since a vector that straddles two costs twice as much."""
    room = np.zeros(math.prod(shape) + 7)
    return room[-room.ctypes.data % 64 // 8 :][: len(room) - 7].reshape(shape)


def integrate(
    rule: Rule, states: Array, parameters: Array, interval: float, bounds: Array, effort: float
) -> Array:
    """Samples `[lane, member, step, variable]` after `states [lane, member, variable]`.

    A lane that blows up is infinite from then on, and one that exceeds `effort` is NaN.

    Args:
        parameters: `[lane, step]`.
        bounds: `[2, variable]`. A step's error is relative to a variable's size plus the first
            row, but at most to the second.
        effort: The most steps for one sample, on average.
    """
    (lanes, members, size), samples = states.shape, parameters.shape[1]
    out = np.empty((lanes, members, samples, size))
    states, parameters = (np.require(a, float, ["C", "W"]) for a in (states, parameters))
    if is_jitted(rule):
        advance, columns = _compiled_advance(), max(WIDTH, members)
    else:
        turns = -(-lanes // max(32, _BATCH // (members * size)))
        advance, columns = _advance, members * -(-lanes // turns)
    stride = columns // members
    limits = np.vstack([bounds, np.outer([interval, effort, stride], np.ones(size))])
    # Columns that never get a lane hold a state too, so that the rule stays in its domain.
    work, clock = _zeros(_SLOPE + 7, size, columns), _zeros(_MISS + 1, columns)
    work[_STATE], clock[_VALUE], clock[_DONE] = states[0, 0, :, None], parameters[0, 0], samples
    places, clock[_MEMBER] = np.divmod(np.arange(columns), members)
    clock[_PLACE] = np.where(places < stride, places - stride, lanes)
    while clock.size:
        with np.errstate(all="ignore"):
            advance(rule, work, clock, states, parameters, out, limits)
        going = clock[_DONE] < samples
        work, clock = work.compress(going, axis=2), clock.compress(going, axis=1)
    return out
