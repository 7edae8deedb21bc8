"""Finite-time Lyapunov exponents (FTLEs), from a series, tangent vectors or twin trajectories."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError
from regimebench.metrics.inputs import finite, lanes

_BINS = 192
_PAIRS_PER_BIN = 32
_MAX_RESIDUAL = 0.005


def window_means(stretches: ArrayLike, window: int) -> Array:
    """Finite-time Lyapunov exponents from one-step stretches.

    Args:
        stretches: Logarithmic growth of a perturbation at each step, `[lane, time]`.
        window: Steps in each exponent. Windows overlap and never cross lanes.

    Returns:
        The exponents, `[lane, time - window + 1]`.
    """
    if window < 1:
        raise UsageError(f"window must be at least 1; got {window}.")
    totals = np.cumsum(np.pad(lanes("stretches", stretches, window), ((0, 0), (1, 0))), axis=1)
    return (totals[:, window:] - totals[:, :-window]) / window


@dataclass(frozen=True)
class ReturnMap:
    """A local cubic fit of each value against the one before it.

    Attributes:
        stretches: ln |slope| at each step, with the slope clipped to [1e-3, 1e3]; `[lane, time]`.
        residual: The fit's RMS error over the series' standard deviation.
        undetermined: The share of steps with too few distinct neighbours to fix a cubic.
    """

    stretches: Array
    residual: float
    undetermined: float


def fit_return_map(series: Array, bins: int = _BINS) -> ReturnMap:
    """Fit a cubic to each of `bins` equal bins with its neighbours, from `[lane, time]`."""
    x, y = series[:, :-1].ravel(), series[:, 1:].ravel()
    width = np.ptp(x) / bins or 1.0
    position = (x - x.min()) / width
    index = np.minimum(position, bins - 1).astype(np.int16)
    order = np.argsort(index, kind="stable")
    position, y = position[order], y[order]
    edges = np.append(0, np.cumsum(np.bincount(index, minlength=bins)))

    slopes, squared_error, undetermined = np.empty(len(x)), 0.0, 0
    for k in np.flatnonzero(np.diff(edges)).tolist():
        first, last = edges[max(k - 1, 0)], edges[min(k + 2, bins)]
        u = position[first:last] - (k + 0.5)
        powers = np.array([np.ones_like(u), u, u * u, u * u * u]).T
        cubic, _, rank, _ = np.linalg.lstsq(powers, y[first:last], rcond=1e-8)
        here = slice(edges[k], edges[k + 1])
        own = powers[here.start - first : here.stop - first]
        slopes[order[here]] = own[:, :3] @ (cubic[1:] * (1, 2, 3)) / width
        squared_error += np.sum((own @ cubic - y[here]) ** 2)
        undetermined += len(own) * (rank < 4)
    stretches = np.log(np.clip(np.abs(slopes), 1e-3, 1e3)).reshape(len(series), -1)
    residual = np.sqrt(squared_error / len(x)) / (y.std() or 1.0)
    return ReturnMap(stretches, float(residual), undetermined / len(x))


def ftle_from_1d_map_series(series: ArrayLike, window: int = 30) -> Array:
    """FTLEs of a noise-free, one-dimensional map, from its series alone.

    The slopes come from a fit of the return map, pooled over the lanes. That is wrong for any other
    kind of system, so a series whose return map is not a smooth curve is refused.

    Args:
        series: `[time]` or `[lane, time]`, at least 512 steps in all.
        window: Steps in each exponent.

    Returns:
        The exponents per step, `[lane, time - window]`.
    """
    values = lanes("series", series, window + 1)
    if values.size < 512:
        raise UsageError(f"series has {values.size} values; fitting its map needs at least 512.")
    fit = fit_return_map(values, min(_BINS, values.size // _PAIRS_PER_BIN))
    others = "Use ftle_from_tangents or ftle_from_twins, which need the model but suit any system."
    if fit.undetermined > 0.01:
        raise UsageError(
            f"The series repeats a few values, so it does not reveal the map's slope. {others}"
        )
    if fit.residual > _MAX_RESIDUAL:
        raise UsageError(
            "The series is not a noise-free one-dimensional map: its return map fits with a "
            f"relative residual of {fit.residual:.2g}, above {_MAX_RESIDUAL}. {others}"
        )
    return window_means(fit.stretches, window)


def _exponents(
    grow: Callable[[int, Array], Array],
    shape: tuple[int, int, int],
    window: int,
    time_step: float,
    warm_up: int,
) -> Array:
    """Follow one unit perturbation a lane through `grow`; `shape` is `[lane, time, n]`."""
    count, steps, size = shape
    if time_step <= 0 or warm_up < 0 or steps < warm_up + window:
        raise UsageError(
            f"Need time_step > 0 and at least warm_up + window = {warm_up + window} steps; "
            f"got time_step={time_step} and {steps} steps."
        )
    # Any direction off the axes and the diagonal will do: the warm-up turns it to the fastest.
    direction = np.tile(np.sin(np.arange(1.0, size + 1) ** 2), (count, 1))
    direction /= np.linalg.norm(direction[0])
    growth = np.empty((steps, count))
    for t in range(steps):
        grown = grow(t, direction)
        growth[t] = np.sqrt(np.einsum("ij,ij->i", grown, grown))
        np.divide(grown, growth[t, :, None], out=direction, where=growth[t, :, None] > 0)
    if not np.isfinite(growth).all():
        raise UsageError(
            f"The trajectory diverged at step {np.argmin(np.isfinite(growth).all(1))}."
        )
    stretches = np.log(np.maximum(growth[warm_up:].T, np.finfo(float).tiny))
    return window_means(stretches, window) / time_step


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
        The exponents per unit time, `[lane, time - warm_up - window + 1]`.
    """
    maps = finite("jacobians", jacobians)
    if maps.ndim != 4 or maps.shape[2] != maps.shape[3]:
        raise UsageError(f"jacobians has shape {maps.shape}; expected [lane, time, n, n].")

    def grow(t: int, direction: Array) -> Array:
        return np.asarray(np.einsum("lij,lj->li", maps[:, t], direction))

    return _exponents(grow, maps.shape[:3], window, time_step, warm_up)


def ftle_from_twins(
    step: Callable[[Array], Array],
    states: ArrayLike,
    steps: int,
    window: int = 30,
    *,
    time_step: float = 1.0,
    warm_up: int = 100,
    separation: float = 1e-8,
) -> Array:
    """The largest FTLE of any deterministic system, from a twin kept close to each trajectory.

    Args:
        step: Advances states `[lane, n]` by one step, in float64.
        states: Where the trajectories start, `[lane, n]`.
        steps: Steps after the warm-up.
        window: Steps in each exponent.
        time_step: The duration of a step.
        warm_up: Steps spent reaching the attractor and aligning the twin.
        separation: The twin's distance, relative to the size of the state (or to 1 if smaller).

    Returns:
        The exponents per unit time, `[lane, steps - window + 1]`.
    """
    state = finite("states", states).copy()
    if state.ndim != 2:
        raise UsageError(f"states has shape {state.shape}; expected [lane, n].")

    def grow(_: int, direction: Array) -> Array:
        gap = separation * np.maximum(1, np.abs(state).max(axis=1, keepdims=True))
        twin = np.array(step(state + gap * direction))
        if twin.shape != state.shape or twin.dtype != float:
            raise UsageError(
                f"step returned {twin.dtype} of shape {twin.shape}; expected float64 of shape "
                f"{state.shape}. Lower precision cannot resolve the twins' separation."
            )
        state[:] = step(state)
        return np.asarray((twin - state) / gap)

    shape = len(state), warm_up + steps, state.shape[1]
    return _exponents(grow, shape, window, time_step, warm_up)


def tail_exponent(exponents: ArrayLike, low: float = 0.1, high: float = 0.3) -> float:
    """The maximum-likelihood rate k of a density ∝ exp(-kλ) on [low, high].

    NaN if fewer than 100 exponents lie there, or if they crowd against one end.
    """
    from scipy.optimize import brentq

    values = finite("exponents", exponents)
    tail = (values[(values >= low) & (values <= high)] - low) / (high - low)
    if tail.size < 100 or not 0.002 < (mean := tail.mean()) < 0.998:
        return np.nan

    def excess(rate: float) -> float:
        return float((1 / rate - 1 / np.expm1(rate) if abs(rate) > 1e-6 else 0.5) - mean)

    return float(brentq(excess, -600, 600) / (high - low))
