"""Drives a fitted model to other parameters, and finds its period-3 window."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, Forecaster, Query
from regimebench.systems.logistic import Warp, step
from regimebench.tasks.questions import ask, scalar_series

_log = logging.getLogger(__name__)

CONTEXT_MU, CONTEXT_STEPS = 3.95, 100
# More than one scoring uses, so that every lane has a context of its own.
CONTEXTS = 1400
MAX_MAP_ERROR = 0.05
SCAN = np.linspace(3.72, 3.92, 81)
RAMP = 200

_LOCATOR_DROPPED, _LOCATOR_KEPT = 1000, 1500
_VOTES, _ROUNDS, _INTERIOR = 3, 4, 7


def in_range(series: Array) -> np.ndarray:
    """Which lanes stay finite and inside [−0.05, 1.05]."""
    return np.asarray((series.min(axis=1) >= -0.05) & (series.max(axis=1) <= 1.05))


def window_brackets(locked: np.ndarray) -> Array | None:
    """Round each end of the longest locked run of `SCAN`: its locked μ, and the unlocked one."""
    firsts, stops = np.flatnonzero(np.diff(np.pad(locked, 1))).reshape(-1, 2).T
    if not len(firsts):
        return None
    longest = np.argmax(stops - firsts)
    first, stop = firsts[longest], stops[longest]
    if first == 0 or stop == len(SCAN):
        return None
    return np.asarray(SCAN[[[first, first - 1], [stop - 1, stop]]])


@dataclass
class Probe:
    """Queries for one model. Each uses up the next of `starts`, the contexts' initial values."""

    model: Forecaster
    warp: Warp
    noise: float
    starts: Array
    noise_rng: Generator
    model_rng: Generator

    def rollouts(self, mus: ArrayLike, lanes: int, dropped: int, kept: int) -> Array:
        """`lanes` runs that ramp from their contexts to each μ, as `[μ, lane, kept]`."""
        targets = np.reshape(mus, (-1, 1))
        x, self.starts = np.split(self.starts, [len(targets) * lanes])
        seen = self.warp(np.transpose([x := step(x, CONTEXT_MU) for _ in range(CONTEXT_STEPS)]))
        seen = seen + self.noise_rng.normal(0, self.noise, seen.shape)
        remaining = np.maximum(0, 1 - np.arange(1, dropped + kept + 1) / RAMP)
        ramps = np.repeat(targets + (CONTEXT_MU - targets) * remaining, lanes, axis=0)
        context = scalar_series(seen, np.full((len(seen), 1), CONTEXT_MU))
        answer = ask(self.model, Query(context, ramps[..., None], sample=False), self.model_rng)
        return answer[:, dropped:, 0].reshape(-1, lanes, kept)

    def locked(self, mus: Array) -> tuple[np.ndarray, Array]:
        """At which μ most lanes are locked in period 3, and the lanes themselves."""
        runs = self.rollouts(mus, _VOTES, _LOCATOR_DROPPED, _LOCATOR_KEPT)
        series = runs.reshape(-1, _LOCATOR_KEPT)
        # The extremes of every third value. NumPy is slow on rows of three, hence two stages.
        lows, highs = (
            extreme(extreme(series.reshape(len(series), 10, -1, 3), axis=1).mT.copy(), axis=2)
            for extreme in (np.min, np.max)
        )
        # A lane that escaped becomes a constant, which is not locked.
        inside = (in_range(lows) & in_range(highs))[:, None]
        lows, highs = (np.sort(np.where(inside, ends, 0.0)) for ends in (lows, highs))
        span = highs[:, -1] - lows[:, 0]
        votes = (span > 1e-3) & ((lows[:, 1:] - highs[:, :-1]).min(axis=1) > 0.01 * span)
        errors = self.warp.map_error(series[votes], np.repeat(mus, _VOTES)[votes, None])
        votes[votes] = errors <= MAX_MAP_ERROR**2
        return votes.reshape(-1, _VOTES).mean(axis=1) > 0.5, runs

    def find_window(self) -> tuple[tuple[float, float] | None, dict[str, ArrayLike]]:
        """The model's own onset and crisis, if it has a window, and its bifurcation diagram."""
        _log.info("forecasting: scan for the period-3 window")
        locked, runs = self.locked(SCAN)
        evidence = {"scan/mu": SCAN, "scan/locked": locked, "scan/values": runs[:, 0, -48:]}
        if (brackets := window_brackets(locked)) is None:
            return None, dict(evidence)
        for done in range(_ROUNDS):
            _log.info("forecasting: refining the window, round %d of %d", done + 1, _ROUNDS)
            grids = np.linspace(brackets[:, 0], brackets[:, 1], _INTERIOR + 2, axis=1)
            counts = self.locked(grids[:, 1:-1].ravel())[0].reshape(2, -1).sum(axis=1)
            brackets = np.take_along_axis(grids, counts[:, None] + [0, 1], axis=1)
        onset, crisis = brackets.mean(axis=1)
        return (onset, crisis), dict(evidence)
