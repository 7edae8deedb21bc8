"""A small dense tanh network, with the derivatives that second-order training needs."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.compiled import compiled
from regimebench.baselines.numerics.factored_jacobian import Blocks, FactoredJacobian, blocks_of
from regimebench.baselines.numerics.optimizers import Evaluation, levenberg_marquardt
from regimebench.baselines.numerics.rational_tanh import tanh
from regimebench.contract import Array


class TanhNetwork:
    """Layers of these `sizes`, input first. The last has no tanh.

    Each call takes the weights as a flat vector, and works in their precision. It holds each
    layer's matrix `[input + 1, output]`, whose last row is the bias.
    """

    def __init__(self, sizes: tuple[int, ...]) -> None:
        self.sizes = sizes
        self._blocks = blocks_of([(m + 1, n) for m, n in pairwise(sizes)])
        self._rows, self._columns, _ = self._blocks[-1].tolist()

    def initial_weights(self, rng: Generator, gain: float) -> Array:
        """Uniform within ± gain/√fan-in. A gain of 1 is PyTorch's default."""
        return np.concatenate(
            [rng.uniform(-gain, gain, (m + 1) * n) / np.sqrt(m) for m, n in pairwise(self.sizes)]
        )

    def forward(self, weights: Array, x: Array) -> tuple[Array, Array]:
        """The outputs `[point, output]` at `x [point, input]`, and the activations on the way."""
        values = np.empty((self._rows + self.sizes[-1], len(x)), weights.dtype)
        values[: self.sizes[0]] = x.T
        _forward(weights, self._blocks, values)
        return values[self._rows :].T, values

    def __call__(self, weights: Array, x: Array) -> Array:
        return self.forward(weights, x)[0]

    def jacobian(self, weights: Array, activations: Array, seeds: Array) -> FactoredJacobian:
        """∂(seeds · outputs)/∂weights, from `seeds [point, m, output]`."""
        slopes = np.empty((seeds.shape[1], self._columns, len(seeds)), weights.dtype)
        slopes[:, -self.sizes[-1] :] = seeds.transpose(1, 2, 0)
        _backward(weights, self._blocks, activations, slopes)
        return FactoredJacobian(activations, slopes, self._blocks)

    def with_slopes(self, weights: Array, x: Array) -> tuple[Array, Array]:
        """The outputs, and ∂output/∂input, `[point, output, input]`."""
        (inputs, width), (outputs, activations) = self.sizes[:2], self.forward(weights, x)
        seeds = np.eye(self.sizes[-1])[None].repeat(len(x), axis=0)
        slopes = self.jacobian(weights, activations, seeds).slopes[:, :width]
        first = weights[: inputs * width].reshape(inputs, width)
        return outputs, (first @ slopes).transpose(2, 0, 1)

    def fit(
        self,
        weights: Array,
        x: Array,
        y: Array,
        iterations: int,
        trusted: Array | float = 1.0,
        target: float = 0.0,
        decay: float = 0.0,
        settle: bool = False,
    ) -> Array:
        """The weights after least squares on `y [point, output]`, each error times `trusted`."""
        seeds = (trusted * np.ones((len(x), 1)))[..., None] * np.eye(self.sizes[-1])

        def evaluate(weights: Array) -> Evaluation:
            outputs, activations = self.forward(weights, x)
            return trusted * (outputs - y), lambda: self.jacobian(weights, activations, seeds)

        return levenberg_marquardt(evaluate, weights, iterations, target, decay, settle=settle)


@compiled
def _forward(weights: Array, blocks: Blocks, values: Array) -> None:
    """From the inputs at the top of `values`: each layer's inputs and a 1, then the outputs."""
    for k in range(len(blocks) - 1):
        (row, column, first), (rows, columns, last) = blocks[k], blocks[k + 1]
        for point in range(values.shape[1]):
            values[rows - 1, point] = 1
        sums = values[rows : rows + columns - column]
        np.dot(weights[first:last].reshape(rows - row, len(sums)).T, values[row:rows], sums)
        if k < len(blocks) - 2:
            flat = sums.reshape(sums.size)
            for i in range(len(flat)):
                flat[i] = tanh(flat[i])


@compiled
def _backward(weights: Array, blocks: Blocks, values: Array, slopes: Array) -> None:
    """From the derivatives by the outputs at the bottom of `slopes`: those by each layer's sums."""
    for k in range(len(blocks) - 2, 0, -1):
        (row, column, first), (rows, columns, _) = blocks[k], blocks[k + 1]
        m, n = rows - row - 1, columns - column
        for output in range(len(slopes)):
            back = slopes[output][column - m : column]
            np.dot(
                weights[first : first + m * n].reshape(m, n), slopes[output][column:columns], back
            )
            for i in range(m):
                for point in range(values.shape[1]):
                    value = values[row + i, point]
                    back[i, point] -= back[i, point] * value * value
