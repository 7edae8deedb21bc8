import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from regimebench.tasks.holstein import simulate

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def dense_quench(q0, p0, coupling, adiabatic, times):
    """Δ from the density matrix itself: no orbitals and no splitting."""
    sites = len(q0)
    waves = np.arange(-sites // 2 + 1, sites // 2 + 1)
    filling = (np.sign(sites - 4 * abs(waves)) + 1) / 2
    gaps = np.subtract.outer(np.arange(sites), np.arange(sites))
    rho0 = np.cos(2 * np.pi * gaps[..., None] * waves / sites) @ filling / sites
    hopping = -np.roll(np.eye(sites), 1, 0) - np.roll(np.eye(sites), -1, 0)

    def flow(_, y):
        q, p, rho = y[:sites], y[sites : 2 * sites], y[2 * sites :].reshape(sites, sites)
        h = hopping - 4 * coupling * np.diag(q)
        force = rho.diagonal().real - 0.5 - q
        return np.r_[adiabatic * p, adiabatic * force, (-1j * (h @ rho - rho @ h)).ravel()]

    y0 = np.r_[q0, p0, rho0.ravel()].astype(complex)
    y = solve_ivp(flow, (0, times[-1]), y0, "DOP853", times, rtol=1e-12, atol=1e-13).y
    return (-1) ** np.arange(sites) @ y[2 * sites :: sites + 1].real


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("index", range(4))
def test_converged_runs_match_the_reference_trajectories(reference, index, device):
    case = reference("holstein-trajectories")["cases"][index]
    times = case["t"]
    run = simulate(
        [case["Q0"]], interval=1, samples=times[-1] + 1, step=1 / 64, keep_field=True, device=device
    )
    assert run.order_parameter[0, times] == pytest.approx(case["Delta"], abs=1e-8)
    assert run.energy[0, times] == pytest.approx(case["energy"], abs=1e-8)
    assert run.field[0, times, 0] == pytest.approx(case["Q_site0"], abs=1e-8)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("index", range(4))
def test_the_default_step_matches_the_reference_up_to_t_40(reference, index, device):
    case = reference("holstein-trajectories")["cases"][index]
    run = simulate([case["Q0"]], interval=1, samples=41, device=device)
    assert run.order_parameter[0, case["t"][:8]] == pytest.approx(case["Delta"][:8], abs=2e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("sites", [4, 6, 10, 44, 70, 128])
def test_any_even_ring_matches_the_density_matrix_equations(sites, device):
    q0, p0 = np.random.default_rng(sites).normal(0, 0.1, (2, 3, sites))
    physics = {"coupling": 0.8, "adiabatic": 0.3}
    run = simulate(q0, p0, start=1.37, interval=0.9, samples=3, step=0.05, device=device, **physics)
    expected = dense_quench(q0[2], p0[2], times=run.time, **physics)
    assert run.order_parameter[2] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("coupling", "adiabatic", "spread"),
    [(0.67, 0.5, 0.5), (0.67, 0.5, 3), (0.67, 5, 0.1), (2, 0.5, 0.02), (4, 0.1, 0.1), (0, 2, 1)],
)
def test_the_default_step_follows_the_coupling_frequency_and_displacements(
    coupling, adiabatic, spread
):
    q0, p0 = np.random.default_rng(0).normal(0, spread, (2, 1, 12))
    run = simulate(q0, p0, coupling=coupling, adiabatic=adiabatic, samples=3)
    expected = dense_quench(q0[0], p0[0], coupling, adiabatic, run.time)
    assert run.order_parameter[0] == pytest.approx(expected, abs=1e-5)


def test_the_error_falls_as_the_sixth_power_of_the_step():
    q0, p0 = np.random.default_rng(0).normal(0, 0.3, (2, 1, 12))
    runs = [simulate(q0, p0, samples=3, step=step) for step in (0.2, 0.1)]
    exact = dense_quench(q0[0], p0[0], 0.67, 0.5, runs[0].time)
    long, short = (np.abs(run.order_parameter - exact).max() for run in runs)
    assert np.log2(long / short) == pytest.approx(6, abs=0.5)


def test_a_uniform_ring_stays_uniform_although_it_is_unstable():
    run = simulate(np.zeros((1, 32)), samples=6, keep_field=True)
    assert np.ptp(run.field, axis=2).max() < 1e-11


@pytest.mark.parametrize("device", DEVICES)
def test_a_run_does_not_depend_on_its_neighbours_or_the_threads(device):
    q0 = np.random.default_rng(0).normal(0, 0.05, (19, 32))
    q0[::5] *= 10  # These take shorter steps.
    together = simulate(q0, samples=60, threads=2, device=device).order_parameter
    for row in 10, 13:
        alone = simulate(q0[[row]], samples=60, threads=1, device=device).order_parameter
        assert np.array_equal(together[[row]], alone)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("device", "runs"), [("cpu", 64), pytest.param("cuda", 4096, marks=pytest.mark.gpu)]
)
def test_long_runs_have_the_reference_climate(reference, device, runs, dtype):
    expected = reference("holstein-climate")["values"]
    q0 = np.random.default_rng(1).normal(0, 1e-4, (runs, 32))
    run = simulate(q0, start=1000, device=device, dtype=dtype)
    x = run.order_parameter.astype(float)
    x -= x.mean()
    measured = {
        "std": x.std(),
        "kurtosis": np.mean(x**4) / x.var() ** 2,
        "increment_std": np.diff(x).std(),
        **{f"A({4 * k})": np.mean(x[:, k:] * x[:, :-k]) / x.var() for k in (5, 15, 30, 65, 200)},
    }
    for name, value in measured.items():
        mean, error = expected[name]  # The reference has 1,024 runs.
        assert value == pytest.approx(mean, abs=4 * error * np.sqrt(1 + 1024 / runs)), name
    assert np.ptp(run.energy) < (1e-5 if dtype == "float64" else 1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_too_long_for_the_displacements_is_refused_and_a_shorter_step_cures_it(device):
    q0 = np.random.default_rng(0).normal(0, 3, (1, 32))
    with pytest.raises(ValueError, match="shorter step"):
        simulate(q0, samples=2, step=0.5, device=device)
    run = simulate(q0, samples=2, step=0.01, device=device)
    assert run.energy[0, 1] == pytest.approx(run.energy[0, 0], rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q0": np.zeros(8)}, r"expected \[run, site\]"),
        ({"q0": np.zeros((1, 7))}, "even number of sites"),
        ({"q0": np.zeros((1, 2))}, "at least 4"),
        ({"q0": np.full((1, 8), np.nan)}, "finite"),
        ({"p0": np.zeros((2, 8))}, "shape of q0"),
        ({"adiabatic": 0}, "adiabatic"),
        ({"start": np.inf}, "start"),
        ({"q0": np.full((1, 8), 1e6)}, "would take very long"),
        ({"step": 0}, "step"),
        ({"samples": 2.5}, "samples"),
        ({"dtype": "float16"}, "dtype"),
        ({"device": "gpu"}, "'cpu', 'cuda'"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "CUDA GPUs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"q0": np.zeros((1, 8)), **arguments})


def test_the_kernel_also_runs_without_wide_vectors_or_fused_multiply_add(reference, tmp_path):
    case = reference("holstein-trajectories")["cases"][3]
    code = f"print(simulate([{case['Q0']}], interval=4, samples=2).order_parameter[0, 1])"
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", f"from regimebench.tasks.holstein import simulate; {code}"]
    assert float(subprocess.check_output(command, env=plain)) == pytest.approx(
        case["Delta"][3], abs=1e-6
    )
