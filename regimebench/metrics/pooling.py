"""Autocorrelations and spectra of any choice of runs, from transforms that are made only once.

Series are `[run, time]` with NaN at gaps. A choice is an index of the runs, and may repeat them.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from regimebench.contract import Array, UsageError
from regimebench.metrics.inputs import in_safe_units

Choice: TypeAlias = np.ndarray | slice
EVERY = slice(None)
# Values in the segments that are transformed at once, so that they stay in the cache.
_BLOCK = 2**14


def _power(spectra: np.ndarray) -> Array:
    return np.asarray(spectra.real**2 + spectra.imag**2)


def _counts(choice: Choice, runs: int) -> Array:
    """How often each run is chosen."""
    return np.bincount(np.arange(runs)[choice], minlength=runs).astype(float)


class Correlations:
    """Each run is kept less its own mean, so that a run far from the others costs no digits."""

    def __init__(self, series: Array, lags: int) -> None:
        (series,) = in_safe_units(series)
        gaps = np.isnan(series)
        self._lags, self._size = lags, 128 * math.ceil((series.shape[1] + lags) / 128)
        self._lows, self._highs = np.fmin.reduce(series, 1), np.fmax.reduce(series, 1)
        self._known = series.shape[1] - np.count_nonzero(gaps, axis=1)
        # Without gaps, one row stands for all.
        known = ~gaps if gaps.any() else ~gaps[:1]
        centred = np.where(gaps, 0, series)
        self._means = centred.sum(axis=1) / np.maximum(self._known, 1)
        centred -= self._means[:, None]
        centred[gaps] = 0
        own, ones = np.fft.rfft(centred, self._size), np.fft.rfft(known, self._size)
        self._own, self._ones = _power(own), _power(ones)
        self._mixed = own.real * ones.real + own.imag * ones.imag

    def pooled(self, choice: Choice = EVERY) -> Array:
        """At lags 0…`lags`, about the mean of all the chosen runs; NaN if they are constant."""
        if not np.fmin.reduce(self._lows[choice]) < np.fmax.reduce(self._highs[choice]):
            return np.full(self._lags + 1, np.nan)
        counts = _counts(choice, len(self._means))
        offsets = self._means - np.average(self._means, weights=counts * self._known)
        weights = np.array([counts, counts * offsets**2])
        powers = weights.reshape(2, len(self._ones), -1).sum(axis=2) @ self._ones
        powers[1] += counts @ self._own + 2 * (counts * offsets) @ self._mixed
        pairs, products = np.fft.irfft(powers, self._size)[:, : self._lags + 1]
        if not (pairs := np.rint(pairs)).all():
            raise UsageError(
                f"The masks leave no two values {np.argmin(pairs != 0)} steps apart, so the "
                "autocorrelation at that lag is unknown."
            )
        covariance = products / pairs
        return np.asarray(covariance / covariance[0])


class Spectra:
    """Welch's one-sided density: half-overlapping Hann segments, each less its mean.

    `scipy.signal.welch` gives the same, but cannot skip gaps. It is also 30 times slower on one
    long series, and importing it would add a third to the time of a quick Holstein run.
    """

    def __init__(self, series: Array, segment: int) -> None:
        hop, taper = segment - segment // 2, np.hanning(segment + 1)[:-1]
        # The run and the first step of each stretch between gaps, then of each of their segments.
        runs, edges = np.nonzero(np.diff(np.isnan(series), prepend=True, append=True))
        runs, firsts, lengths = runs[::2], edges[::2], edges[1::2] - edges[::2]
        counts = np.maximum((lengths - segment) // hop + 1, 0)
        owners = np.repeat(runs, counts)
        starts = hop * np.arange(len(owners))
        starts += np.repeat(firsts - hop * (np.cumsum(counts) - counts), counts)

        self._segment, self._segments = segment, np.bincount(owners, minlength=len(series))
        # How many more values lie in stretches that hold a segment than in shorter ones.
        self._surplus = np.bincount(runs, np.where(counts, lengths, -lengths), len(series))
        self._sums = np.zeros((len(series), segment // 2 + 1))
        windows, most = sliding_window_view(series, segment, axis=1), 1 + _BLOCK // segment
        for first in range(0, len(owners), most):
            pieces = windows[whose := owners[first : first + most], starts[first : first + most]]
            pieces -= pieces.mean(axis=1, keepdims=True)
            pieces *= taper
            opens = np.flatnonzero(np.diff(whose, prepend=-1))
            self._sums[whose[opens]] += np.add.reduceat(_power(np.fft.rfft(pieces)), opens)
        self._sums /= taper @ taper
        self._sums[:, 1 : (segment + 1) // 2] *= 2

    def decibels(self, choice: Choice = EVERY, unit: float = 1.0) -> Array:
        """Of the chosen runs in units of `unit`, without frequency 0."""
        if not (count := self._segments[choice].sum()) or self._surplus[choice].sum() < 0:
            raise UsageError(
                f"The masks leave most values in stretches of under segment={self._segment} steps, "
                "which have no spectrum at that resolution. Use a shorter segment."
            )
        density = self._sums[choice].sum(axis=0) / (count * unit**2)
        return np.asarray(10 * np.log10(density[1:] + 1e-12))
