"""Least squares over a small model's weights, to second order or by Adam."""

from collections.abc import Callable
from math import sqrt

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf

from regimebench.baselines.numerics.compiled import compiled
from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian
from regimebench.contract import Array

# The errors `[point, output]` at some weights, and a function that gives their Jacobian there.
Evaluation = tuple[Array, Callable[[], FactoredJacobian]]

_PROBE = 0.1
# A step is shortened until its acceleration is this share of its velocity, but at most threefold.
_MAX_ACCELERATION, _MAX_SHORTENING = 0.375, 3.0
# Failures in a row multiply the damping by these.
_RETREATS = 2.0 ** np.arange(1, 13)
# A fit has settled when this many steps lower neither its cost by 1% nor its damping tenfold.
_PATIENCE, _LEAST_GAIN, _LEAST_EASING = 5, 0.01, 10.0


def levenberg_marquardt(
    evaluate: Callable[[Array], Evaluation],
    weights: Array,
    iterations: int,
    target: float = 0.0,
    decay: float = 0.0,
    damping: float = 1.0,
    settle: bool = False,
) -> Array:
    """Minimise |errors|² + decay·|weights|², with geodesic acceleration.

    The `damping` changes with how well each step's gain was predicted, so that few steps are tried
    in vain. It stops after `iterations` accepted steps, when the mean squared error is below
    `target`, when no step helps or, with `settle`, when the steps gain little.
    """

    def cost(errors: Array, weights: Array) -> float:
        return float(errors.dot(errors) + decay * weights.dot(weights))

    errors, linearise = evaluate(weights)
    errors = errors.ravel("F")
    costs, shifts = [cost(errors, weights)], [damping + decay]
    wide = len(errors) < len(weights)
    for _ in range(iterations):
        if not errors.dot(errors) > target * len(errors) or (settle and _settled(costs, shifts)):
            break
        jacobian = linearise()
        gram = jacobian.row_gram() if wide else jacobian.column_gram()
        for retreat in _RETREATS:
            tried, damping = damping, damping * retreat
            if (solve := _solver(jacobian, gram, tried + decay, wide)) is None:
                continue
            shrink = decay / (tried + decay) * weights
            velocity = solve(jacobian.times(shrink) - errors) - shrink if decay else solve(-errors)
            change, probe = jacobian.times(velocity), evaluate(weights + _PROBE * velocity)[0]
            acceleration = solve(2 / _PROBE * (change - (probe.ravel("F") - errors) / _PROBE))
            bend = sqrt(acceleration.dot(acceleration)) / _MAX_ACCELERATION
            speed = sqrt(velocity.dot(velocity))
            if not bend < _MAX_SHORTENING * speed:
                continue
            share = speed / max(speed, bend)
            straight = weights + share * velocity
            trial = straight + share**2 / 2 * acceleration
            after, linearise_after = evaluate(trial)
            after = after.ravel("F")
            if (lower := cost(after, trial)) < costs[-1]:
                gain, hoped = costs[-1] - lower, costs[-1] - cost(errors + share * change, straight)
                damping = tried * max(1 - (2 * gain / max(gain, hoped) - 1) ** 3, 1 / (3 * share))
                weights, errors, linearise = trial, after, linearise_after
                costs.append(lower)
                shifts.append(damping + decay)
                break
        else:
            break
    return weights


def _settled(costs: list[float], shifts: list[float]) -> bool:
    """Small gains show a minimum only once it is not the damping that keeps the steps short."""
    return (
        len(costs) > _PATIENCE
        and costs[-1] > (1 - _LEAST_GAIN) * costs[-1 - _PATIENCE]
        and shifts[-1] > shifts[-1 - _PATIENCE] / _LEAST_EASING
    )


def _solver(
    jacobian: FactoredJacobian, gram: Array, shift: float, wide: bool
) -> Callable[[Array], Array] | None:
    """Multiplication by (JᵀJ + shift)⁻¹ Jᵀ, unless rounding outweighs the shift.

    `gram` is JJᵀ if J is `wide`, and otherwise JᵀJ.
    """
    shifted = gram.copy()
    shifted.ravel()[:: len(gram) + 1] += shift
    factor, failed = dpotrf(shifted.T, lower=1, clean=0, overwrite_a=1)

    def inverse(right: Array) -> Array:
        return np.asarray(dtrsv(factor, dtrsv(factor, right, lower=1), lower=1, trans=1))

    if failed:
        return None
    if wide:
        return lambda right: jacobian.transposed_times(inverse(right))
    return lambda right: inverse(jacobian.transposed_times(right))


def adam(
    evaluate: Callable[[Array], Evaluation],
    weights: Array,
    iterations: int,
    target: float,
    rate: float,
) -> Array:
    """Full-batch Adam on the mean squared error. Returns the best weights that it met."""
    mean, square = np.zeros((2, len(weights)))
    lowest, best = np.inf, weights
    for step in range(1, iterations + 2):
        errors, linearise = evaluate(weights)
        errors = errors.ravel("F")
        loss = errors.dot(errors) / len(errors)
        if loss < lowest:
            lowest, best = loss, weights
        if not loss > target:
            break
        gradient = linearise().transposed_times(errors * (2 / len(errors)))
        weights = _adam_step(weights, gradient, mean, square, step, rate)
    return best


@compiled
def _adam_step(
    weights: Array, gradient: Array, mean: Array, square: Array, step: int, rate: float
) -> Array:
    """The next weights. The gradient's running `mean` and `square` are updated in place."""
    moved = np.empty(len(weights))
    length, unbias = rate / (1 - 0.9**step), 1 / (1 - 0.999**step)
    for k in range(len(weights)):
        mean[k] += 0.1 * (gradient[k] - mean[k])
        square[k] += 0.001 * (gradient[k] * gradient[k] - square[k])
        moved[k] = weights[k] - length * mean[k] / (sqrt(square[k] * unbias) + 1e-8)
    return moved
