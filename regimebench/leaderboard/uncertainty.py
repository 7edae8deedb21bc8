"""95% intervals for mean scores and their differences, over both seeds and the finite test set.

The variance is that of the mean over seeds, plus a jackknife over the task's blocks of test cases.
Blocks are the same for every model, so what two models find equally hard cancels in a difference.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regimebench.contract import Array

# A variance, and its degrees of freedom.
_Component = tuple[Array, Array | int]


@dataclass(frozen=True)
class TaskScores:
    """Several models' scores on one task.

    Attributes:
        mean: Over seeds, `[model]`.
        seed_variance: Of that mean; 0 where one seed leaves it unknown.
        seeds: How many, `[model]`.
        deviations: The jackknife's, scaled so that their squares sum to its variance,
            `[model, block]`.
    """

    mean: Array
    seed_variance: Array
    seeds: Array
    deviations: Array

    @classmethod
    def of(cls, models: Sequence[tuple[Array, Sequence[Array]]]) -> "TaskScores":
        """From each model's scores `[seed]` and their replicates; a failed run has none."""
        blocks = max(len(replicates) for _, runs in models for replicates in runs)
        left_out = np.zeros((len(models), max(blocks, 1)))
        for k, (scores, runs) in enumerate(models):
            left_out[k] = sum(run for run in runs if len(run)) / len(scores)
        centred = left_out - left_out.mean(axis=1, keepdims=True)
        return cls(
            np.array([scores.mean() for scores, _ in models]),
            np.array([scores.var() / max(len(scores) - 1, 1) for scores, _ in models]),
            np.array([len(scores) for scores, _ in models], dtype=float),
            centred * np.sqrt(1 - 1 / left_out.shape[1]),
        )


def _margin(components: Sequence[_Component], tasks: int) -> Array:
    """Half the interval of a mean over `tasks`, by Welch and Satterthwaite's approximation."""
    # A tenth of a second, which the table after a run of one seed need not wait for.
    from scipy.special import stdtrit

    variance = sum(part for part, _ in components)
    spread = sum(part**2 / np.maximum(freedom, 1) for part, freedom in components)
    freedom = np.maximum(variance**2 / np.maximum(spread, 1e-300), 1)
    return np.asarray(stdtrit(freedom, 0.975) * np.sqrt(variance) / tasks)


def scores(tasks: Sequence[TaskScores]) -> Array:
    """Each model's mean over the tasks, `[model]`."""
    return np.asarray(np.mean([task.mean for task in tasks], axis=0))


def means(tasks: Sequence[TaskScores]) -> tuple[Array, Array]:
    """Each model's mean over the tasks and the half-width of its interval, both `[model]`."""
    components: list[_Component] = []
    for task in tasks:
        jackknife = np.sum(task.deviations**2, axis=1), task.deviations.shape[1] - 1
        components += [(task.seed_variance, task.seeds - 1), jackknife]
    return scores(tasks), _margin(components, len(tasks))


def differences(tasks: Sequence[TaskScores]) -> tuple[Array, Array]:
    """Row model minus column model and the half-width of its interval, both `[model, model]`."""
    components: list[_Component] = []
    for task in tasks:
        paired = np.sum((task.deviations[:, None] - task.deviations) ** 2, axis=2)
        components += [
            (task.seed_variance[:, None], task.seeds[:, None] - 1),
            (task.seed_variance, task.seeds - 1),
            (paired, task.deviations.shape[1] - 1),
        ]
    mean = scores(tasks)
    return mean[:, None] - mean, _margin(components, len(tasks))


def is_real(difference: Array, margin: Array | float) -> np.ndarray:
    """Whether a difference lies outside its interval, and is large enough to be printed."""
    return np.asarray(np.abs(difference) > np.maximum(margin, 0.05))
