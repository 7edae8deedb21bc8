"""Races against other libraries, one thread each: `make bench-peers`."""

from collections import defaultdict, deque

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

SECONDS = defaultdict(dict)


@pytest.fixture
def race(benchmark, request):
    """Times `work` for one side of a race, per `units` of work, and returns its result."""

    def run(side, work, units=1, rounds=5):
        # Only the last result is kept: fresh memory for each round would be timed too.
        benchmark.group, results = request.node.originalname.removeprefix("test_"), deque(maxlen=1)
        torch.set_num_threads(1)
        with threadpool_limits(1):
            benchmark.pedantic(
                lambda: results.append(work()),
                rounds=rounds,
                warmup_rounds=rounds > 1,
            )
        SECONDS[benchmark.group][side] = benchmark.stats["median"] / units
        return results[-1]

    return run


def pytest_terminal_summary(terminalreporter):
    kernels = {pool.get("architecture") for pool in threadpool_info()} - {None}
    terminalreporter.section(f"median seconds per unit of work; BLAS kernels: {', '.join(kernels)}")
    for name, sides in SECONDS.items():
        if len(sides) == 2:
            ours, peer = sides["ours"], sides["peer"]
            terminalreporter.line(
                f"{name:22} ours {ours:9.3g}  peer {peer:9.3g}  {peer / ours:7.1f}×"
            )
