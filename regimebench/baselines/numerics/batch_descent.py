"""Levenberg–Marquardt steps on random batches, for a network with many examples."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.contract import Array

# Errors in a batch for each weight. With fewer, a step fits its batch and not the data.
_BATCH_PER_WEIGHT = 5
# Errors beyond this many times the median count about linearly.
_OUTLIER = 3.0
_DAMPING = 1e-12, 1e3


def descent(
    network: TanhNetwork, weights: Array, inputs: Array, targets: Array, rng: Generator
) -> Iterator[Array]:
    """The weights after each step, which comes from a batch and must help on all the examples.

    They are in single precision, as is all but the solution of each step's equations.
    """
    weights, inputs, targets = (x.astype("f4") for x in (weights, inputs, targets))
    errors, damping = targets - network(weights, inputs), 1e-2
    count = min(_BATCH_PER_WEIGHT * len(weights), targets.size)
    while True:
        scale = _OUTLIER * np.median(np.abs(errors), axis=0) + 1e-7
        losses = np.hypot(errors, scale)
        rows, columns = np.divmod(rng.choice(targets.size, count, replace=False), targets.shape[1])
        trusted = np.sqrt(scale.mean() / losses)[rows, columns]
        seeds = np.eye(targets.shape[1], dtype=np.float32)[columns] * trusted[:, None]
        activations = network.forward(weights, inputs[rows])[1]
        design = network.jacobian(weights, activations, seeds[:, None]).transposed()
        gram = (design @ design.T).astype(float) / count
        pull = design @ (trusted * errors[rows, columns]) / count
        for _ in range(6):
            try:
                factor = cho_factor(gram + damping * np.eye(len(gram)), check_finite=False)
            except LinAlgError:  # The rounding of single precision exceeds the damping.
                damping *= 4
                continue
            trial = (weights + cho_solve(factor, pull)).astype(np.float32)
            after = targets - network(trial, inputs)
            if np.hypot(after, scale).sum(dtype=float) < losses.sum(dtype=float):
                weights, errors, damping = trial, after, damping / 2
                break
            damping *= 4
        damping = min(max(damping, _DAMPING[0]), _DAMPING[1])
        yield weights
