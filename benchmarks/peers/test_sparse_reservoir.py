"""The reservoir with sparse links, against reservoirpy with the same weights."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from regimebench import Query, Trajectories, load_data
from regimebench.baselines import Reservoir


@pytest.mark.parametrize("side", ["ours", "peer"])
def test_sparse_reservoir(race, side):
    """400 units at 50 parameters for 1,000 steps. Each side reads the shared context once."""
    nodes = pytest.importorskip("reservoirpy.nodes", reason="reservoirpy is not installed")
    model = Reservoir(**Reservoir.recipes["paper"] | {"density": None})
    train, validation = load_data("logistic-clean")
    model.fit(train, validation, np.random.default_rng(0))
    context = Trajectories(*(x[[3] * 50, :100] for x in (train.values, train.parameters)))
    mu = np.linspace(3.92, 3.95, 50)[:, None, None].repeat(1000, axis=1)
    links, drive = model._recurrence.links, np.ascontiguousarray(model._recurrence.drive.T)
    node = nodes.Reservoir(W=csr_matrix(links), Win=drive, lr=model.leak_rate)
    readout, offset = model._readout.weights[:, 0], model.parameter_offset

    def ours():
        return model.forecast(Query(context, mu, False), None)

    def peer():
        future = np.empty_like(mu)
        node.run(np.hstack([context.values[0, :-1], context.parameters[0, 1:] - offset]))
        primed = node.state
        for lane, values in enumerate(future):
            node.state, x = primed, context.values[lane, -1, 0]
            for t in range(len(values)):
                values[t] = x = node.step(np.array([x, mu[lane, t, 0] - offset])) @ readout
        return future

    found = race(side, ours if side == "ours" else peer, rounds=3)
    expected = mu[:, 1:] * found[:, :-1] * (1 - found[:, :-1])
    assert np.abs(found[:, 1:] - expected).mean() < 1e-5
