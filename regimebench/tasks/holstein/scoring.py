"""From forecasts of the order parameter to measurements. Series are `[run, time]`."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array
from regimebench.metrics import crps, valid_time
from regimebench.metrics.climate import CLIMATE_METRICS, resampled_errors
from regimebench.metrics.copying import uniqueness
from regimebench.metrics.pooling import Choice
from regimebench.tasks.interface import Measurement
from regimebench.tasks.jackknife import leave_block_out

# The time between two samples.
INTERVAL = 4.0
CLIMATE_WORST = dict(zip(CLIMATE_METRICS, (1.0, 1.0, 0.8, 30.0), strict=True))
_CLIMATE_SHARES = dict(zip(CLIMATE_METRICS, (1 / 4, 1 / 12, 1 / 12, 1 / 12), strict=True))
_CRPS_SHARE = 1 / 2
_BLOCKS = 16
_AMPLITUDE_RANGE = 0.5, 2.0
MAX_REPLAY_SCORE = 0.6
# (lag, window) of the stretches compared: the first finds short pieces, the second noisy ones.
_STRETCHES = (1, 24), (2, 48)
_PROBES = 256
_VALID_ERROR = 0.4
# Past this the metrics' fourth powers would overflow.
_DIVERGED = 1e30

# `Measurement`, with the case filled in.
Measure = Callable[..., Measurement]


def diverged(rollouts: Array) -> int:
    """How many of them are not finite, or too large to measure."""
    return int(np.sum(~(np.abs(rollouts) < _DIVERGED).all(axis=1)))


def replay_score(rollouts: Array, training: Array, rng: Generator) -> float:
    """1 if a tenth of the rollouts' stretches are copied from `training`; about 0.3 if none is."""
    found = [
        uniqueness(rollouts, training, *stretch, _PROBES, rng, MAX_REPLAY_SCORE)
        for stretch in _STRETCHES
    ]
    return float(np.quantile(found, 0.9, axis=1).max())


def gate_failure(amplitude: float, copied: float) -> str:
    """Why rollouts with this amplitude ratio and replay score earn no climate points, or ""."""
    if not _AMPLITUDE_RANGE[0] <= amplitude <= _AMPLITUDE_RANGE[1]:
        return (
            f"the rollouts' standard deviation is {amplitude:.3g} times the truth's, "
            f"outside {_AMPLITUDE_RANGE[0]:g} to {_AMPLITUDE_RANGE[1]:g}"
        )
    if copied > MAX_REPLAY_SCORE:
        return (
            f"the rollouts are too similar to the training data (replay score {copied:.3f}, "
            f"above {MAX_REPLAY_SCORE})"
        )
    return ""


def climate(
    rollouts: Array,
    truth: Array,
    training: Array,
    best: Mapping[str, float],
    measure: Measure,
    rng: Generator,
) -> tuple[list[Measurement], str]:
    """The four climate metrics with their diagnostics, and why the gate failed, if it did."""
    lost = diverged(rollouts)
    values, replicates = dict.fromkeys(CLIMATE_METRICS, np.nan), []
    amplitude = copied = np.nan
    if not lost:
        choices: list[Choice] = [slice(None), *leave_block_out(len(truth), _BLOCKS)]
        values, *replicates = resampled_errors(rollouts, truth, [(kept, kept) for kept in choices])
        amplitude, copied = rollouts.std() / truth.std(), replay_score(rollouts, training, rng)

    failure = (
        f"{lost} of {len(rollouts)} rollouts diverged or hold NaN"
        if lost
        else gate_failure(amplitude, copied)
    )
    ranked = [
        measure(
            name,
            values[name],
            weight=share,
            worst=CLIMATE_WORST[name],
            best=best[name],
            gate_passed=not failure,
            replicates=[replicate[name] for replicate in replicates],
        )
        for name, share in _CLIMATE_SHARES.items()
    ]
    diagnostics = [measure("amplitude_ratio", amplitude), measure("replay_score", copied)]
    return ranked + diagnostics, failure and f"No climate points: {failure}."


def ensemble_errors(members: Array, targets: Array, limit: float) -> Array:
    """The CRPS `[run, lead]` of `members [member, run, lead]`, clipped to ±`limit`.

    It is the ensemble's own score. The fair estimator would reward a model for coordinating its
    members, which no way of asking can prevent in a program that keeps state.
    """
    return crps(np.clip(members, -limit, limit), targets, fair=False)


def skill(
    members: Array,
    targets: Array,
    scale: float,
    limit: float,
    anchors: tuple[float, float],
    measure: Measure,
) -> tuple[Measurement, Array | None, str]:
    """The CRPS over `scale`; its mean at each lead, or None; and why it failed, if it did.

    Args:
        anchors: The worst and the best.
    """
    ranked = partial(measure, "crps", weight=_CRPS_SHARE, worst=anchors[0], best=anchors[1])
    if broken := int(np.sum(~np.isfinite(members).all(axis=-1))):
        failure = f"No skill points: {broken} ensemble members diverged or hold NaN."
        return ranked(anchors[0], gate_passed=False), None, failure
    errors = ensemble_errors(members, targets, limit) / scale
    replicates = [errors[kept].mean() for kept in leave_block_out(len(errors), _BLOCKS)]
    return ranked(errors.mean(), replicates=replicates), errors.mean(axis=0), ""


def best_guess(guess: Array, targets: Array, scale: float, interval: float) -> tuple[float, float]:
    """The one-step RMSE over `scale`, and the mean valid time, of forecasts `[row, lead]`."""
    with np.errstate(over="ignore"):
        one_step = np.sqrt(np.mean((guess[:, 0] - targets[:, 0]) ** 2)) / scale
    return one_step, valid_time(guess, targets, _VALID_ERROR * scale, interval).mean()
