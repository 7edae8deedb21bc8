import tempfile
from functools import partial

import numpy as np

from regimebench import generate
from regimebench.systems.logistic import orbits
from regimebench.tasks.equilibrium.sampled import FAMILIES, draw_instance
from regimebench.tasks.holstein import simulate
from regimebench.tasks.logistic.sweep import lyapunov_exponents

from .workload import measured


def quench(sites, runs, dtype):
    q0 = np.random.default_rng(0).normal(0, 1e-4, (runs, sites))
    simulate(q0[:1], samples=2, dtype=dtype)
    return partial(simulate, q0, samples=124, dtype=dtype)


def sweep(parameters):
    lyapunov_exponents(3.7)
    return partial(lyapunov_exponents, np.linspace(3.5, 4, parameters))


def instances(count):
    draw_instance("may", np.random.default_rng(0))
    return lambda: [
        draw_instance(f, np.random.default_rng(0)) for f in list(FAMILIES) * (count // 8)
    ]


def whole_task(task):
    runs = 16 if task == "holstein-field" else 8
    small = {"train_runs": 2 * runs, "validation_runs": runs, "test_runs": runs}
    small = small if "holstein" in task else {}

    def work():
        with tempfile.TemporaryDirectory() as folder:
            generate(task, 1, folder, small)

    return work


class Holstein(
    measured(
        quench, [32, 128], [16, 160], ["float64", "float32"], param_names=["sites", "runs", "dtype"]
    )
):
    pass


class LogisticOrbits(
    measured(
        lambda steps: partial(orbits, 3.9, 128, steps, np.random.default_rng(0)),
        [2000, 20_000],
        param_names=["steps"],
    )
):
    pass


class LyapunovSweep(measured(sweep, [1000, 100_000], param_names=["parameters"])):
    pass


class SampledInstances(measured(instances, [8, 80], param_names=["instances"])):
    pass


class WholeTask(
    measured(
        whole_task,
        [
            "equilibrium-paper",
            "equilibrium-catalogue",
            "holstein-quench",
            "holstein-transfer",
            "holstein-field",
        ],
        param_names=["task"],
    )
):
    pass
