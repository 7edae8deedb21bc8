import json
import os
import signal
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run in parallel processes, which must not each start a thread for every core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """Loads an independently computed reference file by its stem."""
    return lambda name: json.loads(
        (Path(__file__).parent / "reference" / f"{name}.json").read_text()
    )


def pytest_runtest_setup(item):
    if item.get_closest_marker("triton") and not find_spec("triton"):
        pytest.skip("Triton is not installed")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a real GPU")


def pytest_addoption(parser):
    parser.addoption("--only-gpu-skips", action="store_true", help="fail any other skipped test")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if (
        report.skipped
        and item.config.getoption("--only-gpu-skips")
        and not item.get_closest_marker("gpu")
    ):
        report.outcome, report.longrepr = "failed", f"Not allowed here: {report.longrepr[2]}"
    return report


QUICK = ["--tasks", "holstein-quench", "--split", "dev"]

# Quick to run, and its score depends on the seed, on `spread` and on the global generators.
MODEL = """
import os, random, sys, time
from pathlib import Path
import numpy as np

class Model:
    {attributes}
    def __init__(self, spread=1.0):
        self.spread = spread

    def fit(self, train, validation, rng):
        with open("fits.txt", "a") as fits:
            fits.write("x")
        {fit}

    def forecast(self, query, rng):
        shape = len(query.parameters), query.steps, 1
        jitter = 0.01 * (random.random() + np.random.rand()){forecast}
"""


class Project:
    """A user's working folder."""

    forecast = """
        walk = np.cumsum(rng.normal(0, 0.1 * self.spread, shape), axis=1)
        return query.context.values[:, -1:] + walk + jitter"""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def model(self, file="model.py", fit="pass", attributes="", name="Model"):
        code = MODEL.format(fit=fit, attributes=attributes, forecast=self.forecast)
        self.write(file, code.replace("class Model", f"class {name}"))
        return f"{file}:{name}"

    @property
    def fits(self):
        """How many runs have started."""
        return len(Path("fits.txt").read_text()) if Path("fits.txt").exists() else 0

    def start(self, *arguments):
        command = [Path(sys.executable).with_name("regimebench"), *arguments]
        return subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *models_and_options):
        return self.start("run", *models_and_options, *QUICK)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture
def evaluate(project):
    """`evaluate` on a quick task, returning only the rows of the scores."""
    import regimebench

    def call(model, **options):
        options = {"tasks": "holstein-quench", "split": "dev", "quiet": True} | options
        return regimebench.evaluate(model, **options).query("metric == 'score'")

    return call
