"""Making the data of the forecasting tasks: the shipped ones, and a user's on first use."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from regimebench import generate, tasks

from .workload import measured

LORENZ = {"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8*z/3"}
RING = {
    f"x{k}": f"(x{(k + 1) % 20} - x{(k - 2) % 20})*x{(k - 1) % 20} - x{k} + 8" for k in range(20)
}


def lorenz(state, _):
    x, y, z = state.T
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3


BUILDERS = {
    "map": lambda _: tasks.from_map(
        name="henon", equations={"x": "1 - 1.4*x**2 + y", "y": "0.3*x"}, start=[0.1, 0.1]
    ),
    "ode": lambda _: tasks.from_ode(name="lorenz", equations=LORENZ, start=[1, 1, 20]),
    "ode as a function": lambda _: tasks.from_ode(name="lorenz", function=lorenz, start=[1, 1, 20]),
    "ode of 20 variables": lambda _: tasks.from_ode(
        name="ring", equations=RING, start=[9] + [8] * 19
    ),
    "a million rows": lambda folder: tasks.from_series(Path(folder, "rows.csv")),
}


def first_use(kind):
    source = tempfile.TemporaryDirectory()
    if kind == "a million rows":
        values = lfilter([1], [1, -0.97], np.random.default_rng(0).normal(size=(3, 10**6)))
        pd.DataFrame(values.T.round(5), columns=[*"xyz"]).to_csv(Path(source.name, "rows.csv"))

    def work():
        with tempfile.TemporaryDirectory() as folder:
            BUILDERS[kind](source.name).prepared(folder)

    return work


def shipped(task):
    def work():
        with tempfile.TemporaryDirectory() as folder:
            generate(task, 1, folder)

    return work


class FirstUse(measured(first_use, list(BUILDERS), param_names=["kind"])):
    pass


class Generate(
    measured(shipped, ["logistic-clean", "chaos-lorenz", "tipping-henon"], param_names=["task"])
):
    pass
