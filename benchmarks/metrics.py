from functools import partial

import numpy as np

from regimebench import Threshold, metrics
from regimebench.systems.logistic import orbits

from .workload import measured


def folds(values):
    return [Threshold("fold", value, 0.5) for value in values]


# Each takes two sets of series, `[lane, 1000]`.
ARGUMENTS = {
    "autocorrelation_mismatch": lambda a, b: (a, b),
    "climate_errors": lambda a, b: (a, b),
    "compare_climate": lambda a, b: (a[:, :200], b[:, :200]),
    "copy_score": lambda a, b: (a, b[:64]),
    "crps": lambda a, b: (a.reshape(8, -1), b.reshape(8, -1)[0]),
    "ftle_from_1d_map_series": lambda a, b: (a,),
    "ftle_from_tangents": lambda a, b: (a[..., None, None] * np.eye(2),),
    "ftle_from_twins": lambda a, b: (lambda x: 3.9 * x * (1 - x), a[:, :1], 1000),
    "jensen_shannon_distance": lambda a, b: (a, b),
    "kolmogorov_smirnov_distance": lambda a, b: (a[::10], b),
    "spectrum_distance": lambda a, b: (a, b),
    "threshold_error": lambda a, b: (folds(a[:, 0]), folds(b[:8, 0]), (0, 1), [(0, 1)]),
    "valid_time": lambda a, b: (a, b, 0.4),
    "wasserstein_distance": lambda a, b: (a[::10], b),
}


def metric(name, lanes):
    series = np.split(orbits(3.9, 2 * lanes, 1000, np.random.default_rng(0)), 2)
    work = partial(getattr(metrics, name), *ARGUMENTS[name](*series))
    work()
    return work


class Metric(measured(metric, list(ARGUMENTS), [64, 640], param_names=["metric", "lanes"])):
    pass


def growth(name, times):
    """One size grows at a time. The copy score's work is the product of its two sizes."""
    rng = np.random.default_rng(0)
    if name == "thresholds":
        true = rng.random((10 * times, 2))
        ours = true + rng.normal(0, 1e-4, true.shape)
        points = ([Threshold("fold", *point) for point in side] for side in (ours, true))
        work = partial(metrics.match_thresholds, *points, (0, 1), [(0, 1)])
    else:
        runs, steps = (64 * times, 1000) if name == "copies of more runs" else (64, 1000 * times)
        work = partial(metrics.copy_score, rng.random((runs, 200)), rng.random((16, steps)))
    work()
    return work


class Growth(
    measured(
        growth,
        ["thresholds", "copies of more runs", "copies in longer data"],
        [1, 10, 100],
        param_names=["work", "times"],
    )
):
    pass
