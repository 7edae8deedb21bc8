"""How well a forecast follows one particular future."""

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError
from regimebench.metrics.inputs import finite, lanes


def crps(members: ArrayLike, truth: ArrayLike) -> Array:
    """The fair continuous ranked probability score, unbiased for any ensemble size.

    The estimator gives no weight to the most extreme member on either side of the truth, so one
    exploding member goes unpunished. Clip members to the physical range first.

    Args:
        members: At least two independent forecasts, `[member, ...]`.
        truth: What happened, `[...]`.

    Returns:
        The score of each forecast, in the shape and units of `truth`.
    """
    ensemble, observed = finite("members", members), finite("truth", truth)
    if ensemble.shape[1:] != observed.shape or ensemble.ndim == 0 or len(ensemble) < 2:
        raise UsageError(
            f"members has shape {ensemble.shape}; expected [member, ...] with at least two "
            f"members, followed by the shape of truth, {observed.shape}."
        )
    # Each pair of members scores the distance from the truth to the interval between them.
    errors, count = np.sort(ensemble - observed, axis=0), len(ensemble)
    rank = np.arange(count).reshape(-1, *[1] * observed.ndim)
    pairs = np.where(errors > 0, count - 1 - rank, rank)
    return np.asarray(np.sum(np.abs(errors) * pairs, axis=0) / (count * (count - 1) / 2))


def valid_time(
    forecast: ArrayLike, truth: ArrayLike, tolerance: float, time_step: float = 1.0
) -> Array:
    """How long each forecast stays within `tolerance` of the truth, in the units of both.

    Args:
        forecast: `[lane, time]`. A NaN counts as out of tolerance.
        truth: `[lane, time]`.
        tolerance: The largest absolute error that is still valid.
        time_step: The duration of a step.

    Returns:
        The time covered by the steps before the first miss, `[lane]`.
    """
    if np.shape(forecast) != np.shape(truth):
        raise UsageError(f"forecast has shape {np.shape(forecast)}, truth {np.shape(truth)}.")
    observed = lanes("truth", truth, 1)
    within = np.abs(np.reshape(forecast, observed.shape) - observed) <= tolerance
    return np.asarray(np.logical_and.accumulate(within, axis=1).sum(axis=1) * float(time_step))
