from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import regimebench
from regimebench import Query, Trajectories, baselines, load_data

from .workload import measured

FORECASTERS = {
    "Persistence": {},
    "Parroting": {},
    "Autoregression": {},
    "Polynomial": {},
    "LatentMap": {},
    "Reservoir": {},
    "Lstm": {"steps": 30},
    "LstmEnsemble": {"steps": 30},
    "Transformer": {"steps": 30},
    "CausalTransformer": {"steps": 30},
}


def rng():
    return np.random.default_rng(0)


def fitting(name, runs):
    kind = getattr(baselines, name)
    model = kind(**getattr(kind, "presets", {}).get("holstein-[qt]*", {}) | FORECASTERS[name])
    train, validation = load_data("holstein-quench")
    threadpool_limits(1)
    return partial(
        model.fit, Trajectories(train.values[:runs], train.parameters[:runs]), validation, rng()
    )


def forecasting(name, rows):
    fit = fitting(name, 4)
    fit()
    train, _ = load_data("holstein-quench")
    context = Trajectories(train.values[:rows, :201], train.parameters[:rows, :201])
    return partial(
        fit.func.__self__.forecast, Query(context, np.empty((rows, 100, 0)), True), rng()
    )


def finding(name, system):
    model = getattr(baselines, name)(**{"iterations": 30} if name == "Einn" else {})
    systems = load_data("equilibrium-paper") | load_data("equilibrium-catalogue")
    threadpool_limits(1)
    return partial(model.find_thresholds, systems[system], rng())


def inferring(name, task):
    samples = next(s for s in load_data(task, split="dev") if s.state.shape[1] == 2)
    model = getattr(baselines, name)(**{"iterations": 30} if name != "GaussianProcess" else {})
    threadpool_limits(1)
    return partial(model.infer_thresholds, samples, rng())


class Fit(measured(fitting, list(FORECASTERS), [4, 40], param_names=["baseline", "runs"])):
    pass


class Forecast(
    measured(forecasting, list(FORECASTERS), [25, 250], param_names=["baseline", "rows"])
):
    pass


class NetworkTraining:
    """A twentieth of the steps of each network's preset, so that a longer preset shows."""

    params = ["Lstm", "Transformer", "CausalTransformer"]
    param_names = ["baseline"]
    number, repeat, rounds, warmup_time = 1, 2, 1, 0

    def setup(self, name):
        self.fit = fitting(name, 256)
        model = self.fit.func.__self__
        model.steps = model.presets["holstein-[qt]*"]["steps"] // 20

    def time_fit(self, name):
        self.fit()


class Find(
    measured(
        finding,
        ["Continuation", "Einn", "ArclengthEinn"],
        ["may", "bratu_32"],
        param_names=["baseline", "system"],
    )
):
    pass


class Infer(
    measured(
        inferring,
        ["GaussianProcess", "NeuralSurrogate", "SeparableSurrogate", "Einn"],
        ["equilibrium-sparse", "equilibrium-noisy"],
        param_names=["baseline", "task"],
    )
):
    pass


class Errors:
    """The fast baselines' errors on the dev split."""

    params = [
        "polynomial logistic-noisy ftle_3.88",
        "reservoir logistic-warped ftle_3.88",
        "latent-map logistic-noisy ftle_3.88",
        "separable-surrogate equilibrium-sparse threshold_error",
        "einn equilibrium-paper threshold_error",
        "continuation equilibrium-catalogue threshold_error",
        "gaussian-process equilibrium-noisy threshold_error",
        "autoregression holstein-quench crps",
        "polynomial holstein-transfer crps",
    ]
    param_names = ["baseline, task and metric"]

    def track_error(self, entry):
        model, task, metric = entry.split()
        runs = regimebench.evaluate(model, task, split="dev", results=None, quiet=True)
        error = runs.set_index("metric").loc[metric, "value"]
        # asv flags a failure, but would pass over a NaN.
        assert np.isfinite(error)
        return float(error)

    track_error.unit = "error"
