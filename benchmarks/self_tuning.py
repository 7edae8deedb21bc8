"""Forecasters without PyTorch, fitted as they are on a user's own system: with no settings."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from regimebench import baselines, load_data

from .workload import measured


def choosing(entry):
    name, task = entry.split()
    model, data = getattr(baselines, name)(), load_data(task, split="dev")
    threadpool_limits(1)
    return partial(model.fit, *data, np.random.default_rng(0))


FITS = [
    "Reservoir chaos-lorenz",
    "Polynomial chaos-lorenz",
    "SparseRational chaos-lorenz",
    "LatentMap logistic-warped",
]


class Choose(measured(choosing, FITS, param_names=["baseline and task"])):
    pass
