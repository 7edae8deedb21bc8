import json
import os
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
