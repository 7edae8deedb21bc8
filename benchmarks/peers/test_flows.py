"""Series for a `from_ode` task: 1,000 runs, sampled every 0.05 units of time.

Compilation is left out on all sides. The peers' tolerances give them about our error, which over
one unit of time is 1 or 2 parts in 10⁷ of the variables' spread.
"""

import functools

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from regimebench.systems import rules
from regimebench.systems.flows import Flow

pytestmark = [
    pytest.mark.parametrize("side", ["ours", "peer"]),
    pytest.mark.filterwarnings("ignore:The following arguments have no effect"),
]

RUNS, INTERVAL, CHECKED = 1000, 0.05, 20
# The equations, a state near the attractor, the variables' spread, and the samples in a run.
SYSTEMS = {
    "Lorenz": ({"x": "10*(y - x)", "y": "x*(28 - z) - y", "z": "x*y - 8*z/3"}, 9.0, 8.0, 1000),
    "Lorenz96": (
        {
            f"x{k}": f"(x{(k + 1) % 40} - x{(k - 2) % 40})*x{(k - 1) % 40} - x{k} + 8"
            for k in range(40)
        },
        8.0,
        3.6,
        200,
    ),
}


@functools.cache
def course(name):
    """Our flow, the states from which the runs start, and the first 16 runs' true samples."""
    equations, start, spread, _ = SYSTEMS[name]
    rule, size = rules.from_equations(equations, None, {})(), len(equations)
    flow = Flow(rule, INTERVAL, np.full((2, size), spread))
    states = np.random.default_rng(0).normal(start, 1, (RUNS, 1, size))
    states = flow.run(states, np.zeros((RUNS, 200)))[:, 0, -1]
    times = INTERVAL * np.arange(1, CHECKED + 1)
    exact = solve_ivp(
        lambda _, y: rules.evaluate(rule, y.reshape(16, size), 0).ravel(),
        *((0, times[-1]), states[:16].ravel(), "DOP853", times),
        rtol=1e-13,
        atol=1e-13,
    )
    return flow, states, exact.y.reshape(16, size, CHECKED).mT


def ours(name):
    flow, states, _ = course(name)
    return lambda: flow.run(states[:, None], np.zeros((RUNS, SYSTEMS[name][3])))[:, 0]


def heyoka_batches(name):
    heyoka = pytest.importorskip("heyoka")
    (equations, *_, samples), states = SYSTEMS[name], course(name)[1]
    width, variables = heyoka.recommended_simd_size(), heyoka.make_vars(*equations)
    names = dict(zip(equations, variables, strict=True))
    system = [(names[key], eval(side, {}, names)) for key, side in equations.items()]
    integrator = heyoka.taylor_adaptive_batch(system, states[:width].T.copy(), tol=1e-6)
    grid = INTERVAL * np.arange(samples + 1)[:, None].repeat(width, axis=1)

    def work():
        runs = np.empty((RUNS, samples, len(equations)))
        for first in range(0, RUNS, width):
            integrator.set_time(0.0)
            integrator.state[:] = states[first : first + width].T
            runs[first : first + width] = integrator.propagate_grid(grid)[-1][1:].transpose(2, 0, 1)
        return runs

    return work


def dysts_runs(name):
    """Only 16 runs, since it makes one after another. DOP853 is quicker than its default method."""
    flow, samples = getattr(pytest.importorskip("dysts.flows"), name)(), SYSTEMS[name][3]
    # Lorenz reads β, ρ and σ from the list, and Lorenz96 its forcing from f.
    flow.param_list, flow.f, flow.dt = [8 / 3, 28.0, 10.0], 8.0, INTERVAL

    def run(state, samples):
        flow.ic = state
        options = {"method": "DOP853", "rtol": 1e-8, "atol": 1e-8}
        return flow.make_trajectory(samples + 1, resample=False, **options)[1:]

    run(course(name)[1][0], 2)
    return lambda: np.array([run(state, samples) for state in course(name)[1][:16]])


def compete(race, side, name, peer):
    if side == "peer" and peer is dysts_runs:
        runs = race(side, peer(name), 16 / RUNS, rounds=1)
    else:
        runs = race(side, ours(name) if side == "ours" else peer(name))
    errors = np.abs(runs[:16, :CHECKED] - course(name)[2]).max(axis=(1, 2))
    assert np.median(errors) < 4e-7 * SYSTEMS[name][2]


def test_lorenz63_heyoka(race, side):
    compete(race, side, "Lorenz", heyoka_batches)


def test_lorenz96_heyoka(race, side):
    compete(race, side, "Lorenz96", heyoka_batches)


def test_lorenz63_dysts(race, side):
    compete(race, side, "Lorenz", dysts_runs)


def test_lorenz96_dysts(race, side):
    compete(race, side, "Lorenz96", dysts_runs)
