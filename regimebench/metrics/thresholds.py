"""How far predicted bifurcation points lie from the true ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, Threshold, UsageError
from regimebench.metrics.inputs import finite
from regimebench.metrics.pairing import best_pairs

ERROR_FLOOR = 1e-8
_PARAMETER_TOLERANCE = 0.02
_STATE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Matching:
    """Predicted points paired one-to-one with true ones.

    Attributes:
        parameter_errors: For each pair, |Δparameter| over the range, at least 1e-8.
        state_errors: For each pair, the largest |Δcoordinate| over that coordinate's box.
        missed: True points with no partner.
        spurious: Predicted points with no partner.
    """

    parameter_errors: Array
    state_errors: Array
    missed: int
    spurious: int

    @property
    def error(self) -> float:
        """The geometric mean of the errors, with 1 for each missed or spurious point.

        With nothing to find and nothing claimed, it is the floor.
        """
        count = len(self.parameter_errors) + self.missed + self.spurious
        return float(
            10 ** (np.log10(self.parameter_errors).sum() / count) if count else ERROR_FLOOR
        )

    @classmethod
    def pool(cls, matchings: Sequence["Matching"]) -> "Matching":
        """Several systems' points as one set."""
        return cls(
            np.concatenate([matching.parameter_errors for matching in matchings]),
            np.concatenate([matching.state_errors for matching in matchings]),
            sum(matching.missed for matching in matchings),
            sum(matching.spurious for matching in matchings),
        )


def match_thresholds(
    predicted: Sequence[Threshold],
    truth: Sequence[Threshold],
    parameter_range: Sequence[float],
    box: ArrayLike,
    kinds: Sequence[str] = ("fold", "hopf"),
) -> Matching:
    """Pair points of one kind: the most pairs first, then the least summed log error.

    A pair needs the parameter within 2% of its range and each coordinate within 10% of its box.
    A prediction that is not finite is spurious.

    Args:
        predicted: The model's points.
        truth: The true points.
        parameter_range: `(low, high)`.
        box: The state's bounds, `[n, 2]`.
        kinds: The kinds to score; all others are ignored.
    """
    bounds = np.vstack([finite("box", box), finite("parameter_range", parameter_range)])
    spans = np.diff(bounds)[:, 0]
    if not (spans > 0).all():
        raise UsageError("parameter_range and each row of box must be (low, high), low < high.")

    def scaled(points: Sequence[Threshold]) -> tuple[np.ndarray, Array]:
        scored = [point for point in points if point.kind in kinds]
        for point in scored:
            if point.state.shape != (len(spans) - 1,):
                raise UsageError(
                    f"A threshold's state has shape {point.state.shape}; "
                    f"expected ({len(spans) - 1},), one number for each row of box."
                )
        places = np.reshape([[*point.state, point.parameter] for point in scored], (-1, len(spans)))
        return np.array([kinds.index(point.kind) for point in scored]), places

    (our_kinds, ours), (true_kinds, true) = scaled(predicted), scaled(truth)
    if not np.isfinite(true).all():
        raise UsageError("truth has a threshold that is NaN or infinite.")
    rows, columns = _near(ours[:, -1], true[:, -1], 1.001 * _PARAMETER_TOLERANCE * spans[-1])
    allowed = our_kinds[rows] == true_kinds[columns]
    for k, tolerance in enumerate([*[_STATE_TOLERANCE] * (len(spans) - 1), _PARAMETER_TOLERANCE]):
        allowed &= np.abs(ours[rows, k] - true[columns, k]) / spans[k] <= tolerance
        rows, columns, allowed = rows[allowed], columns[allowed], allowed[allowed]
    gaps = np.abs(ours[rows] - true[columns]) / spans
    errors = np.maximum(gaps[:, -1], ERROR_FLOOR)
    pairs = best_pairs(rows, columns, np.log(errors / ERROR_FLOOR))
    state_errors, count = gaps[pairs, :-1].max(axis=1), len(pairs)
    return Matching(errors[pairs], state_errors, len(true) - count, len(ours) - count)


def _near(ours: Array, true: Array, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `ours`, ascending, and in `true` of all pairs within `reach`."""
    order = np.argsort(true, kind="stable")
    firsts = np.searchsorted(true[order], ours - reach, "left")
    counts = np.searchsorted(true[order], ours + reach, "right") - firsts
    places = np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
    return np.repeat(np.arange(len(ours)), counts), order[places]


def threshold_error(
    predicted: Sequence[Threshold],
    truth: Sequence[Threshold],
    parameter_range: Sequence[float],
    box: ArrayLike,
    kinds: Sequence[str] = ("fold", "hopf"),
) -> float:
    """The typical error of predicted bifurcations, as a share of the parameter's range.

    It is the geometric mean over the pairs of `match_thresholds`, whose arguments it takes, with 1
    for each missed or spurious point. Minus its log₁₀ reads as a number of correct digits.
    """
    return match_thresholds(predicted, truth, parameter_range, box, kinds).error
