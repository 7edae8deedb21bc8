"""The GPU kernel's own source, checked without a GPU."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from regimebench.tasks.holstein import simulate

pytestmark = pytest.mark.triton

# Triton chooses its interpreter on import, so this runs in a process of its own.
INTERPRET = """
import json, sys
import numpy as np, torch
from regimebench.systems.holstein.gpu_kernel import Launch, integrate
from regimebench.systems.holstein.splitting import schedule

found = {}
for name, (q0, p0, interval, dtype, keep_field, launch) in json.load(sys.stdin).items():
    plan, lattice = [schedule(interval, 1, 0.5, 0.5)] * 2, np.stack([q0, p0], axis=-1)
    record = integrate(lattice, plan, 0.67, dtype, keep_field, torch.device("cpu"), Launch(*launch))
    found[name] = [x.tolist() for x in (record.order_parameter, record.energy, record.field)]
print(json.dumps(found))
"""

# Sites and launch settings: runs packed into a warp, orbitals in groups, and both by choice.
RINGS = {"packed": (4, ()), "grouped": (70, ()), "launched otherwise": (10, (2, 2))}


def ring(name):
    return np.random.default_rng(0).normal(0, 0.1, (2, 2, RINGS[name][0]))


@pytest.fixture(scope="module")
def interpreted(reference):
    """Δ, the energy and the field of every case below, by its name."""
    cases = reference("holstein-trajectories")["cases"]
    jobs = {name: [*ring(name).tolist(), 0.25, "float64", True, RINGS[name][1]] for name in RINGS}
    for index, dtype in (0, "float64"), (3, "float64"), (2, "float32"):
        jobs[index] = [[cases[index]["Q0"]], [cases[index]["P0"]], 1, dtype, index != 2, ()]
    done = subprocess.run(
        [sys.executable, "-c", INTERPRET],
        input=json.dumps(jobs),
        env={**os.environ, "TRITON_INTERPRET": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return {name: list(map(np.array, parts)) for name, parts in json.loads(done.stdout).items()}


@pytest.mark.parametrize("index", [0, 3])
def test_the_interpreted_kernel_matches_the_reference_trajectories(reference, interpreted, index):
    case = reference("holstein-trajectories")["cases"][index]
    order_parameter, energy, field = interpreted[str(index)]
    assert order_parameter[0] == pytest.approx(case["Delta"][1:3], abs=1e-7)
    assert energy[0] == pytest.approx(case["energy"][1:3], abs=1e-7)
    assert field[0, :, 0] == pytest.approx(case["Q_site0"][1:3], abs=1e-7)


@pytest.mark.parametrize("name", RINGS)
def test_packed_runs_and_grouped_orbitals_match_the_cpu_kernel(interpreted, name):
    expected = simulate(*ring(name), start=0.25, interval=0.25, samples=2, keep_field=True)
    order_parameter, energy, field = interpreted[name]
    assert order_parameter == pytest.approx(expected.order_parameter, abs=1e-12)
    assert energy == pytest.approx(expected.energy, abs=1e-12)
    assert field == pytest.approx(expected.field, abs=1e-12)


def test_single_precision_without_the_field_matches_the_reference(reference, interpreted):
    case = reference("holstein-trajectories")["cases"][2]
    order_parameter, _, field = interpreted["2"]
    assert order_parameter[0] == pytest.approx(case["Delta"][1:3], abs=1e-5)
    assert field.size == 0


def test_the_kernel_compiles_for_hopper_without_converting_layouts():
    import triton
    from triton.backends.compiler import GPUTarget

    from regimebench.systems.holstein.gpu_kernel import Launch, _advance, layout

    constants = layout(32, Launch()) | {"keep_field": False}
    options = {"num_warps": constants.pop("num_warps"), "enable_fp_fusion": True}
    names = _advance.arg_names
    signature = dict.fromkeys(names, "i32") | dict.fromkeys(names[: names.index("runs")], "*fp64")
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {(k,): [["tt.divisibility", 16]] for k in range(names.index("runs"))}
    source = triton.compiler.ASTSource(_advance, signature, constants, aligned)
    kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)
    assert ".target sm_90" in kernel.asm["ptx"]
    # The algorithm needs about 220 shuffles. Converting layouts at each gather doubles that.
    assert kernel.asm["ptx"].count("shfl.sync") < 300
