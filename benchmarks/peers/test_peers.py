"""Each race checks that both sides reach the same accuracy."""

import numpy as np
import pycont
import pytest
import torch
from pynamicalsys import DiscreteDynamicalSystem
from reservoirpy import nodes
from scipy import stats
from scipy.integrate import solve_ivp

from regimebench import Query, Trajectories, load_data, metrics
from regimebench.baselines import CausalTransformer, Continuation, Einn, Reservoir
from regimebench.systems.holstein.splitting import fermi_sea
from regimebench.tasks.holstein import simulate
from regimebench.tasks.logistic.sweep import lyapunov_exponents

pytestmark = pytest.mark.parametrize("side", ["ours", "peer"])

FOLDS = {
    "scheffer": [1.787230200181911, 2.604365170651153],
    "may": [0.1787230200181911, 0.2604365170651153],
    "amyloid": [2.84443676175842, 2.984426457439059],
}


def dop853(q0, times, rtol):
    sea = fermi_sea(32).astype(complex)
    hopping = 1j * (np.roll(np.eye(32), 1, 0) + np.roll(np.eye(32), -1, 0))

    def flow(_, y):
        q, p, psi = y[:32], y[32:64], y[64:].view(complex).reshape(sea.shape)
        density = (psi.real**2 + psi.imag**2).sum(axis=0)
        turn = psi @ hopping + (4j * 0.67 * q) * psi
        return np.concatenate([0.5 * p, 0.5 * (density - 0.5 - q), turn.view(float).ravel()])

    y0 = np.concatenate([q0, np.zeros(32), sea.view(float).ravel()])
    y = solve_ivp(flow, (0, times[-1]), y0, "DOP853", times, rtol=rtol, atol=rtol / 100).y
    return (-1) ** np.arange(32) @ (y[64:] ** 2).reshape(17, 32, 2, -1).sum(axis=(0, 2))


def test_holstein(race, side):
    q0, times = np.tile(0.05 * np.sin(1 + 0.7 * np.arange(32) ** 2), (8, 1)), 4.0 * np.arange(1483)
    if side == "ours":
        found = race(side, lambda: simulate(q0, samples=1483, threads=1).order_parameter[0], 8)
    else:
        found = race(side, lambda: dop853(q0[0], times, 1e-7), rounds=2)
    assert found[:11] == pytest.approx(dop853(q0[0], times[:11], 1e-12), abs=1e-5)


def test_reservoir(race, side):
    """200 parameters for 2,000 steps, with the same weights on both sides."""
    model = Reservoir(**Reservoir.recipes["paper"])
    train, validation = load_data("logistic-clean")
    model.fit(train, validation, np.random.default_rng(0))
    context = Trajectories(*(x[[3] * 200, :100] for x in (train.values, train.parameters)))
    mu = np.linspace(3.92, 3.95, 200)[:, None, None].repeat(2000, axis=1)
    links, drive = model._recurrence.links, np.ascontiguousarray(model._recurrence.drive.T)
    node = nodes.Reservoir(W=links, Win=drive, lr=model.leak_rate)
    readout = model._readout.weights[:, 0]

    def peer():
        future = np.empty_like(mu)
        node.run(np.hstack([context.values[0, :-1], context.parameters[0, 1:] - 0.3]))
        primed = node.state
        for lane in range(200):
            node.state, x = primed, context.values[lane, -1, 0]
            for t in range(2000):
                future[lane, t] = x = node.step(np.array([x, mu[lane, t, 0] - 0.3])) @ readout
        return future

    if side == "ours":
        found = race(side, lambda: model.forecast(Query(context, mu, False), None), rounds=3)
    else:
        found = race(side, peer, rounds=1)
    expected = mu[:, 1:] * found[:, :-1] * (1 - found[:, :-1])
    assert np.abs(found[:, 1:] - expected).mean() < 1e-5


def test_lyapunov_sweep(race, side):
    mu, system = np.linspace(3.7, 3.99, 1000), DiscreteDynamicalSystem(model="logistic map")

    def peer():
        return [system.lyapunov(0.3, 11_000, parameters=m, transient_time=1000) for m in mu]

    found = np.ravel(
        race(side, peer if side == "peer" else lambda: lyapunov_exponents(mu), rounds=3)
    )
    assert found[[0, -1]] == pytest.approx([0.355, 0.640], abs=0.01)


def test_einn_training(race, side):
    """To a mean squared residual of 2e-10 on the May system; the peer is torch's Adam."""
    system = load_data("equilibrium-paper")["may"]

    def ours():
        diagram = Einn(target_loss=2e-10).find_thresholds(system, np.random.default_rng(0))
        return [point.parameter for point in diagram.thresholds]

    def peer():
        torch.manual_seed(0)
        sizes = [(1, 10), (10, 10), (10, 10), (10, 10)]
        layers = [part for size in sizes for part in (torch.nn.Linear(*size), torch.nn.Tanh())]
        network = torch.nn.Sequential(*layers, torch.nn.Linear(10, 1)).double()
        optimizer = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
        u = torch.linspace(*system.lead_interval, 64, dtype=torch.float64)[:, None]
        # If the target is not reached by then, the ratio is a lower bound.
        for _ in range(200_000):
            optimizer.zero_grad()
            loss = system.residual(u, network(u)[:, 0]).square().mean()
            if loss < 2e-10:
                break
            loss.backward()
            optimizer.step()
        print(f"Adam stopped at a loss of {loss:.2g}")
        beta = network(torch.linspace(0.05, 0.9, 9999, dtype=torch.float64)[:, None]).detach()
        return beta[1:-1][beta.diff(dim=0).sign().diff(dim=0) != 0].tolist()

    found = race(side, ours) if side == "ours" else race(side, peer, rounds=1)
    assert found == pytest.approx(FOLDS["may"], abs=2e-3)


def test_paper_folds(race, side):
    systems = load_data("equilibrium-paper")
    # The peer is given a point on each branch; ours has to find one.
    starts = {"scheffer": [0.05], "may": [1.0], "amyloid": [0.25 / 0.35, (0.11 + 0.25 / 0.35) / 5]}

    def folds(name, system):
        if side == "ours":
            diagram = Continuation().find_thresholds(system, np.random.default_rng(0))
            return [point.parameter for point in diagram.thresholds]
        size = np.linalg.norm(np.diff(system.bounds))
        options = {"param_max": system.parameter_range[1], "initial_directions": "increase_p"}
        options |= {"bifurcation_detection": False, "analyze_stability": False}
        events = pycont.arclengthContinuation(
            system.residual,
            np.array(starts[name]),
            0.0,
            1e-6,
            size / 500,
            size / 1000,
            3000,
            options,
            0,
        ).events
        return sorted(event.p for event in events if event.kind == "LP")

    found = race(side, lambda: {name: folds(name, system) for name, system in systems.items()})
    errors = [min(abs(np.array(found[name]) / fold - 1)) for name in FOLDS for fold in FOLDS[name]]
    # Even at this step, 1/500 of the box, the peer misses a fold: the ratio is a lower bound.
    assert max(errors) < 1e-12 if side == "ours" else sorted(errors)[4] < 1e-3


@torch.no_grad()
def test_transformer_rollout(race, side):
    """256 rows with a window of 201; the peer passes the window through the same network again."""
    torch.manual_seed(0)
    network, inputs = CausalTransformer(span=201, width=32).network(2, 2), torch.randn(256, 401, 2)

    def ours():
        for t in range(201, 401):
            output, state[0] = network.advance(inputs[:, t : t + 1], state[0])
        return output

    def peer():
        return torch.cat([network(rows)[:, -1:] for rows in inputs[:, -201:].split(8)])

    state = [network.prime(inputs[:, :201])]
    found = race(side, ours, units=200, rounds=1) if side == "ours" else race(side, peer)
    # The peer's lower layer sees less of the past, so the two are close but not equal.
    assert torch.allclose(
        found[:8], network(inputs[:8])[:, -1:], atol=1e-4 if side == "ours" else 0.05
    )


def test_wasserstein(race, side):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0.1, 1, 100_000), rng.normal(0, 1, 1_000_000)
    distance = metrics.wasserstein_distance if side == "ours" else stats.wasserstein_distance
    assert race(side, lambda: distance(a, b)) == pytest.approx(
        stats.wasserstein_distance(a, b), rel=1e-9
    )
