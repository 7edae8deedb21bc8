"""Finite-time Lyapunov exponents (FTLEs), from a series, tangent vectors or twin trajectories."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError, require_count
from regimebench.metrics.channels import PerChannel, by_channel
from regimebench.metrics.distances import sample
from regimebench.metrics.inputs import finite, gaps_masked, lanes, observed, with_gaps
from regimebench.metrics.return_map import map_stretches
from regimebench.metrics.separation import any_direction
from regimebench.metrics.twins import Twins, turn

_LEAST_VALUES = 512


def _window_sums(values: np.ndarray, window: int) -> Array:
    totals = np.zeros((len(values), values.shape[1] + 1))
    np.cumsum(values, axis=1, out=totals[:, 1:])
    return np.asarray(totals[:, window:] - totals[:, :-window])


def _window_means(stretches: Array, window: int) -> Array:
    gaps = np.isnan(stretches)
    if not gaps.any():
        return _window_sums(stretches, window) / window
    broken = _window_sums(gaps, window) > 0
    if broken.all():
        raise UsageError(f"The masks leave no window of {window} steps. Use a shorter window.")
    return np.where(broken, np.nan, _window_sums(np.nan_to_num(stretches), window) / window)


def window_means(stretches: ArrayLike, window: int) -> Array:
    """Finite-time Lyapunov exponents from one-step stretches.

    Args:
        stretches: Logarithmic growth of a perturbation at each step, `[lane, time]` or
            `[lane, time, channel]`.
        window: Steps in each exponent. Windows overlap and never cross lanes.

    Returns:
        The exponents, `[lane, time - window + 1]`, followed by the channels if there are several.
        A window that holds a masked step is masked.
    """
    require_count("window", window)
    values = lanes("stretches", stretches, window)
    return gaps_masked(by_channel(partial(_window_means, window=window), stretches=values))


def ftle_from_1d_map_series(series: ArrayLike, window: int = 30) -> Array:
    """FTLEs of a noise-free, one-dimensional map, from its series alone.

    The slopes come from a fit of the return map, pooled over the lanes. The map may have corners
    and jumps. A series whose return map is not a curve, or does not fix its slope, is refused.

    Args:
        series: `[time]`, `[lane, time]` or `[lane, time, channel]`, at least 512 steps in all.
            Each channel must be a map of its own.
        window: Steps in each exponent.

    Returns:
        The exponents per step, `[lane, time - window]`, followed by the channels if there are
        several. A window that holds a masked value is masked.
    """
    require_count("window", window)

    def exponents(channel: Array) -> Array:
        if (size := observed(channel).size) < _LEAST_VALUES:
            raise UsageError(
                f"series has {size} values; fitting its map needs at least {_LEAST_VALUES}."
            )
        if np.isnan(np.diff(channel)).all():
            raise UsageError("The masks leave no two steps in a row in series.")
        return _window_means(map_stretches(channel), window)

    return gaps_masked(by_channel(exponents, series=lanes("series", series, window + 1)))


def _require_steps(steps: int, window: int, time_step: float, warm_up: int) -> None:
    require_count("window", window)
    if not time_step > 0 or warm_up < 0 or steps < warm_up + window:
        raise UsageError(
            f"Need time_step > 0 and at least warm_up + window = {warm_up + window} steps; "
            f"got time_step={time_step} and {steps} steps."
        )


def _exponents(growth: Array, window: int, time_step: float) -> Array:
    stretches = np.log(np.maximum(growth, np.finfo(float).tiny))
    return gaps_masked(_window_means(stretches, window) / time_step)


def ftle_from_tangents(
    jacobians: ArrayLike, window: int = 30, *, time_step: float = 1.0, warm_up: int = 100
) -> Array:
    """The largest FTLE of any system, from the Jacobians of its steps.

    Args:
        jacobians: ∂(next state)/∂state along each trajectory, `[lane, time, n, n]`. For a flow,
            that is the Jacobian of one time step, not of the vector field.
        window: Steps in each exponent.
        time_step: The duration of a step.
        warm_up: Steps spent aligning the perturbation, and then dropped.

    Returns:
        The exponents per unit time, `[lane, time - warm_up - window + 1]`. A masked Jacobian
        masks the windows that hold it, or any of the `warm_up` steps after it.
    """
    maps = with_gaps("jacobians", jacobians)
    if maps.ndim != 4 or maps.shape[2] != maps.shape[3]:
        raise UsageError(f"jacobians has shape {maps.shape}; expected [lane, time, n, n].")
    count, steps, size = maps.shape[:3]
    _require_steps(steps, window, time_step, warm_up)
    direction = np.tile(any_direction(size), (count, 1))
    growth = np.empty((count, steps))
    for t in range(steps):
        # A gap gives NaN, which leaves the direction as it was.
        growth[:, t] = turn(direction, np.einsum("lij,lj->li", maps[:, t], direction))
    if np.isinf(growth).any():
        raise UsageError(f"The trajectory diverged at step {np.isinf(growth).any(0).argmax()}.")
    unaligned = _window_sums(np.isnan(growth), warm_up + 1) > 0
    return _exponents(np.where(unaligned, np.nan, growth[:, warm_up:]), window, time_step)


def ftle_from_twins(
    step: Callable[[Array], Array],
    states: ArrayLike,
    steps: int,
    window: int = 30,
    *,
    time_step: float = 1.0,
    warm_up: int = 100,
    separation: float | None = None,
) -> Array:
    """The largest FTLE of any deterministic system, from a twin kept close to each trajectory.

    States may have any units and offsets, and may be angles that wrap. Distances are Euclidean; if
    the coordinates' sizes differ over a thousandfold, each is measured in its own range.

    Args:
        step: Advances states `[lane, n]` by one step, in any precision. It is also called on
            states beside the trajectories, in no fixed order, so it must keep no state of its own.
        states: Where the trajectories start, `[lane, n]`.
        steps: Steps after the warm-up.
        window: Steps in each exponent.
        time_step: The duration of a step.
        warm_up: Steps spent reaching the attractor and aligning the twin.
        separation: Fixes the twin's distance, relative to the size of the state (or to 1 if
            smaller). By default each lane's best distance is measured.

    Returns:
        The exponents per unit time, `[lane, steps - window + 1]`.
    """
    state = finite("states", states)
    if state.ndim != 2:
        raise UsageError(f"states has shape {state.shape}; expected [lane, n].")
    if separation is not None and not separation > 0:
        raise UsageError(f"separation must be above 0; got {separation}.")
    _require_steps(warm_up + steps, window, time_step, warm_up)
    growth = Twins(step, state, separation).growth(warm_up + steps, warm_up)
    return _exponents(growth[:, warm_up:], window, time_step)


def tail_exponent(exponents: ArrayLike, low: float = 0.1, high: float = 0.3) -> PerChannel:
    """The maximum-likelihood rate k of a density ∝ exp(-kλ) on [low, high].

    NaN if fewer than 100 exponents lie there, or if they crowd against one end. Masked exponents
    are left out, and `[lane, time, channel]` gives a rate for each channel.
    """
    rate = partial(_tail_exponent, low=low, high=high)
    return by_channel(rate, exponents=sample("exponents", exponents))


def _tail_exponent(values: Array, low: float, high: float) -> float:
    tail = (values[(values >= low) & (values <= high)] - low) / (high - low)
    if tail.size < 100 or not 0.002 < (mean := tail.mean()) < 0.998:
        return np.nan

    # The mean of the density falls with its rate. Halving the range 60 times leaves only rounding.
    rate = 0.0
    for step in 300 / 2.0 ** np.arange(60):
        expected = 1 / rate - 1 / np.expm1(rate) if abs(rate) > 1e-3 else 0.5 - rate / 12
        rate += step if expected > mean else -step
    return float(rate / (high - low))
