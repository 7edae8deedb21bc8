"""Whether generated series replay the training data."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError
from regimebench.metrics.channels import PerChannel, by_channel
from regimebench.metrics.inputs import in_safe_units, lanes

# Windows in one matrix product, and the values that are normalised at once within the cache.
_BLOCK, _CACHED = 2048, 2**15
# A match is unique in so far as it beats that in the training run of this rank.
_RIVAL = 3
# Windows that start within one block of this many steps are at the same place.
_PLACE = 16
# Distances below this are the rounding of a correlation.
_ROUNDING = 1e-6


def _unit(rows: Array) -> np.ndarray:
    units, most = np.empty(rows.shape, np.float32), 1 + _CACHED // rows.shape[1]
    for first in range(0, len(rows), most):
        part = rows[first : first + most]
        centred = part - part.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        centred /= np.where(norms > 0, norms, 1)[:, None]
        units[first : first + most] = centred
    return units


def _windows(name: str, series: Array, window: int) -> tuple[Array, np.ndarray]:
    """The increments `[run, start, window]` of the runs, and which of them have no gap."""
    increments = np.diff(in_safe_units(series)[0])
    gaps = np.cumsum(np.pad(np.isnan(increments), ((0, 0), (1, 0))), axis=1)
    whole = gaps[:, window:] == gaps[:, :-window]
    if not whole.any():
        raise UsageError(
            f"The masks leave no {window + 1} steps in a row in {name}. Use a shorter window."
        )
    return sliding_window_view(increments, window, axis=1), whole


def _matches(probes: np.ndarray, windows: Array, whole: np.ndarray) -> Array:
    """Each unit probe's best |correlation| in each run, forwards or reversed, `[run, probe]`."""
    if not probes.any():  # Runs that have come to rest correlate with nothing.
        return np.zeros((len(windows), len(probes)))
    probes = np.concatenate([probes, probes[:, ::-1]])
    best = np.zeros((len(windows), len(probes)))
    for run, usable, found in zip(windows, whole, best, strict=True):
        for first in range(0, len(run), _BLOCK):
            block, kept = run[first : first + _BLOCK], usable[first : first + _BLOCK]
            correlations = _unit(block if kept.all() else block[kept]) @ probes.T
            np.maximum(found, np.abs(correlations, correlations).max(axis=0, initial=0), out=found)
    return np.asarray(best.reshape(len(best), 2, -1).max(axis=1))


def uniqueness(
    generated: Array,
    training: Array,
    lag: int,
    window: int,
    probes: int,
    rng: Generator,
    suspect: float = 1.0,
) -> Array:
    """How much better stretches of generated runs match one training run than they match others.

    With d one minus the best |correlation| within a run, forwards or reversed, it is 1 - d₁/d₃ for
    the nearest run and the third nearest. A copy gives 1. A new stretch gives little even if it is
    so smooth or regular that it correlates well with every run.

    Args:
        generated: Finite runs, `[run, time]`.
        training: At least three finite, independent runs, `[run, time]`.
        lag: Stretches are of the changes over this many steps.
        window: The changes in a stretch.
        probes: How many stretches to take, from the runs in turn and at random times.
        suspect: Of the stretches above this that match one place in the training runs, all but
            the first give 0. A limit cycle is one stretch over and over, and would otherwise make
            one chance match look like many.

    Returns:
        `[probe]`, from 0 to 1.
    """
    ours, theirs = (
        sliding_window_view(runs[:, lag:] - runs[:, :-lag], window, axis=1)
        for runs in (generated, training)
    )
    taken = _unit(ours[np.arange(probes) % len(ours), rng.integers(ours.shape[1], size=probes)])
    matches = _matches(taken, theirs, np.ones(theirs.shape[:2], dtype=bool))
    distances = np.sort(np.maximum(1 - matches, _ROUNDING), axis=0)
    found, places = np.asarray(1 - distances[0] / distances[_RIVAL - 1]), set()
    for k in np.flatnonzero(found > suspect):
        run, ways = matches[:, k].argmax(), np.stack([taken[k], taken[k, ::-1]], axis=1)
        place = run, np.abs(_unit(theirs[run]) @ ways).max(axis=1).argmax() // _PLACE
        found[k] *= place not in places
        places.add(place)
    return found


def _copy_score(generated: Array, training: Array, window: int) -> float:
    windows, whole = _windows("generated", generated, window)
    off_centre = np.abs(np.arange(whole.shape[1]) - (whole.shape[1] - 1) // 2)
    runs = np.flatnonzero(whole.any(axis=1))
    probes = _unit(windows[runs, np.where(whole, off_centre, np.inf)[runs].argmin(axis=1)])
    matches = _matches(probes, *_windows("training", training, window))
    return float(np.median(matches.max(axis=0)))


def copy_score(generated: ArrayLike, training: ArrayLike, window: int = 128) -> PerChannel:
    """How closely generated runs replay training data: 1 for a copy, even flipped or reversed.

    Takes `window` increments from the middle of each generated run, or as near it as the masks
    allow, finds their best absolute correlation with any training window, forwards or backwards,
    and returns the median. Series are `[time]`, `[run, time]` or `[run, time, channel]`; several
    channels give an array, `[channel]`.
    """
    return by_channel(
        partial(_copy_score, window=window),
        generated=lanes("generated", generated, window + 1),
        training=lanes("training", training, window + 1),
    )
