from itertools import pairwise

import numpy as np
import pytest

from regimebench.baselines.numerics.optimizers import adam
from regimebench.baselines.numerics.tanh_network import TanhNetwork

SIZES = 2, 5, 4, 3


def rng():
    return np.random.default_rng(0)


def plain(weights, x, tanh=np.tanh):
    first = 0
    for k, (m, n) in enumerate(pairwise(SIZES)):
        layer = weights[first : (first := first + (m + 1) * n)].reshape(m + 1, n)
        x = (tanh(x) if k else x) @ layer[:-1] + layer[-1]
    return x


@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_its_values_and_derivatives_match_complex_steps(precision, tolerance):
    network, x, seeds = TanhNetwork(SIZES), rng().normal(size=(7, 2)), rng().normal(size=(7, 2, 3))
    weights = network.initial_weights(rng(), 2.0).astype(precision)
    by_weights = [plain(weights + step, x).imag * 1e30 for step in 1e-30j * np.eye(len(weights))]
    by_inputs = [plain(weights, x + step).imag * 1e30 for step in 1e-30j * np.eye(2)]
    outputs, slopes = network.with_slopes(weights, x)
    jacobian = network.jacobian(weights, network.forward(weights, x)[1], seeds).transposed()
    expected = np.einsum("wpo,pmo->wmp", by_weights, seeds).reshape(len(weights), -1)
    assert outputs.dtype == jacobian.dtype == precision
    assert outputs == pytest.approx(plain(weights, x), abs=tolerance)
    assert slopes == pytest.approx(np.stack(by_inputs, axis=-1), abs=tolerance)
    assert jacobian == pytest.approx(expected, abs=tolerance)


def test_its_tanh_is_numpys_from_tiny_to_infinite_inputs():
    x = np.geomspace(1e-200, 1e200, 401)
    x = np.concatenate([x, -x, np.linspace(-25, 25, 999), [np.inf, np.nan]])
    found = TanhNetwork((1, 1, 1))(np.array([1.0, 0, 1, 0]), x[:, None])[:, 0]
    assert found == pytest.approx(np.tanh(x), rel=2e-15, abs=0, nan_ok=True)


def test_adam_takes_torchs_steps():
    torch = pytest.importorskip("torch")
    network, x = TanhNetwork(SIZES), rng().standard_normal((7, 2))
    start, seeds = network.initial_weights(rng(), 1.0), np.tile(np.eye(3), (7, 1, 1))

    def evaluate(weights):
        outputs, activations = network.forward(weights, x)
        return outputs, lambda: network.jacobian(weights, activations, seeds)

    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.Adam([weights], 1e-3)
    for _ in range(20):
        optimizer.zero_grad()
        plain(weights, torch.tensor(x), torch.tanh).square().mean().backward()
        optimizer.step()
    expected = weights.detach().numpy()
    assert adam(evaluate, start, 20, 0.0, 1e-3) == pytest.approx(expected, abs=1e-12)
