import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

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
