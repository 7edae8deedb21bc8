"""Measure the CRPS that earns 100 points on the Holstein tasks, before its margin.

    python scripts/holstein_anchor.py [COUPLING...]

At each coupling it trains the `lstm` baseline on fresh runs of that coupling alone, with more data
and more steps than a task allows, and scores it as the task does. The ratios that it prints are
`MEASURED_RATIOS` in regimebench/tasks/holstein/ensembles.py. All three take about 7 CPU minutes.
"""

import sys

import numpy as np
import torch

from regimebench.baselines import Lstm
from regimebench.tasks import generator
from regimebench.tasks.holstein import ensembles, scoring, simulate
from regimebench.tasks.holstein.task import CONTEXT, QUENCH, TRANSFER
from regimebench.tasks.questions import scalar_series

# By coupling: the task and case that are scored there; fresh runs; training steps.
PLAN = {
    0.60: (TRANSFER, 0, 768, 16_000),
    0.67: (QUENCH, 0, 1536, 28_000),
    0.80: (TRANSFER, 1, 768, 16_000),
}
VALIDATION_RUNS = 32


def measure(coupling: float) -> tuple[float, float]:
    """The CRPS of the long-trained network, and that of climatology."""
    task, case, count, steps = PLAN[coupling]
    runs = task.arrays["test"][case]
    rng = generator("holstein anchor", coupling)
    starts = rng.normal(0, 1e-4, (count, task.sites))
    fresh = simulate(starts, coupling=coupling, start=1000, samples=runs.shape[1]).order_parameter
    train, validation = (
        scalar_series(part, np.empty((len(part), 0)))
        for part in (fresh[VALIDATION_RUNS:], fresh[:VALIDATION_RUNS])
    )
    training = {"optimizer": "adamw", "learning_rate": 1e-2, "batch": 10, "steps": steps}
    model = Lstm(width=96, window=200, increments=True, flip=True, **training)
    model.fit(train, validation, rng)
    rng = generator("holstein anchor", coupling, "members")
    (members,) = ensembles.members(model, runs[None], np.empty((1, 0)), rng)
    errors = scoring.ensemble_errors(members, ensembles.futures(runs), task.sites / 2)
    climatology = task.arrays[f"test/{case}/climatology"].mean()
    return errors.mean() / runs[:, CONTEXT:].std(), climatology


if __name__ == "__main__":
    torch.set_num_threads(1)
    for coupling in map(float, sys.argv[1:] or PLAN):
        ours, climatology = measure(coupling)
        print(f"λ = {coupling:.2f}: {ours:.3f} / {climatology:.3f} = {ours / climatology:.3f}")
