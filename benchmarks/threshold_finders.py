"""The threshold finders as they are published, and on larger inputs than the tasks give."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from regimebench import Samples, baselines, load_data

from .workload import measured

SURROGATES = ["GaussianProcess", "NeuralSurrogate", "SeparableSurrogate"]


def warm(method, problems):
    """The work on all the problems, after a first one has loaded the kernels."""

    def work(problems):
        return [method(problem, np.random.default_rng(0)) for problem in problems]

    threadpool_limits(1)
    work(problems[:1])
    return partial(work, problems)


def published(name, task):
    kind = getattr(baselines, name)
    model = kind(**getattr(kind, "presets", {}).get(task, {}))
    return warm(model.infer_thresholds, load_data(task, split="dev")[:8])


def papers_recipe(system):
    model = baselines.Einn(**baselines.Einn.recipes["paper"], iterations=5000)
    return warm(model.find_thresholds, [load_data("equilibrium-paper", split="dev")[system]])


def large(name, size):
    """A cubic, and further variables that follow it."""
    count, variables = size
    z = np.random.default_rng(0).random((count, variables + 1))
    x = 3 * (z[:, 0] - 0.5)
    values = np.column_stack([2 * z[:, -1] - 1 + x - x**3, np.sin(z[:, :-2]) - z[:, 1:-1]])
    samples = Samples(z[:, :-1], z[:, -1], values, 0.0)
    return warm(getattr(baselines, name)().infer_thresholds, [samples])


class Published(
    measured(
        published,
        [*SURROGATES, "Einn"],
        ["equilibrium-sparse", "equilibrium-noisy"],
        param_names=["baseline", "task"],
    )
):
    pass


class PapersRecipe(measured(papers_recipe, ["may", "amyloid"], param_names=["system"])):
    pass


class Large(
    measured(
        large, SURROGATES, [(640, 2), (128, 5)], param_names=["baseline", "samples, variables"]
    )
):
    pass
