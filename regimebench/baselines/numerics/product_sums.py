"""Sums of products of Chebyshev series, one series for each coordinate."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from regimebench.baselines.numerics.compiled import compiled
from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian, blocks_of
from regimebench.baselines.numerics.optimizers import Evaluation, levenberg_marquardt
from regimebench.contract import Array


@dataclass(frozen=True)
class ProductSum:
    """F(x) = Σ_term mixing[term] · Π_k φ[k, term](x_k), for x on [−1, 1].

    Attributes:
        mixing: `[term, output]`.
        series: The Chebyshev coefficients of each φ, `[coordinate, degree + 1, term]`.
    """

    mixing: Array
    series: Array

    def with_slopes(self, x: Array) -> tuple[Array, Array]:
        """F `[point, output]` and ∂F/∂x `[point, output, coordinate]`."""
        coordinates, orders, terms = self.series.shape
        basis = np.empty((coordinates, orders, 2, len(x)))
        _chebyshev(x, basis)
        both = self.series.mT @ basis.reshape(coordinates, orders, -1)
        factors, derivatives = both[..., : len(x)].copy(), both[..., len(x) :]
        products = np.empty((coordinates + 1, terms, len(x)))
        _products(factors, products)
        products[:-1] *= derivatives
        mixed = self.mixing.T @ products
        return mixed[-1].T, mixed[:-1].T

    def fitted(
        self, x: Array, y: Array, trusted: Array, scales: Array, iterations: int, decay: float
    ) -> tuple["ProductSum", float]:
        """The least-squares fit of `y [point, output]`, and its cost.

        Each error counts times `trusted [point, 1]`. The penalty is `decay` times the squares of
        the mixing and of the coefficients, in units of `scales [degree + 1]`.
        """
        (coordinates, orders, terms), outputs = self.series.shape, y.shape[1]
        basis = (chebvander(x.T, orders - 1) * scales).mT.copy()
        blocks = blocks_of([(terms, outputs), *[(orders, terms)] * coordinates])
        weighed_basis, weight = (basis * trusted.T).reshape(-1, len(x)), trusted[:, 0]

        def unpacked(weights: Array) -> tuple[Array, Array]:
            mixing, series = weights[: terms * outputs], weights[terms * outputs :]
            return mixing.reshape(terms, outputs), series.reshape(self.series.shape)

        def evaluate(weights: Array) -> Evaluation:
            mixing, series = unpacked(weights)
            products = np.empty((coordinates + 1, terms, len(x)))
            _products(series.mT @ basis, products)

            def linearise() -> FactoredJacobian:
                values = np.concatenate([weight * products[-1], weighed_basis])
                by_series = mixing.T[:, None, :, None] * products[:-1]
                slopes = np.concatenate([by_mixing, by_series.reshape(outputs, -1, len(x))], axis=1)
                return FactoredJacobian(values, slopes, blocks)

            return (weight * (mixing.T @ products[-1] - y.T)).T, linearise

        by_mixing = np.eye(outputs)[..., None].repeat(len(x), axis=2)
        start = np.append(self.mixing, self.series / scales[:, None])
        fitted = levenberg_marquardt(evaluate, start, iterations, decay=decay, settle=True)
        mixing, series = unpacked(fitted)
        cost = np.sum(evaluate(fitted)[0] ** 2) + decay * fitted @ fitted
        return ProductSum(mixing, series * scales[:, None]), float(cost)


@compiled
def _chebyshev(x: Array, basis: Array) -> None:
    """The polynomials and their derivatives, `[coordinate, degree + 1, 2, point]`."""
    for k in range(len(basis)):
        b = basis[k]
        for point in range(len(x)):
            b[0, 0, point], b[0, 1, point], b[1, 0, point], b[1, 1, point] = 1, 0, x[point, k], 1
        for n in range(2, len(b)):
            for point in range(len(x)):
                twice, last = 2 * b[1, 0, point], b[n - 1, 0, point]
                b[n, 0, point] = twice * last - b[n - 2, 0, point]
                b[n, 1, point] = twice * b[n - 1, 1, point] - b[n - 2, 1, point] + 2 * last


@compiled
def _products(factors: Array, products: Array) -> None:
    """For each of `factors [coordinate, term, point]` the product of the others, then of all."""
    sources, targets = factors.reshape(len(factors), -1), products.reshape(len(products), -1)
    for k in range(len(targets)):
        for i in range(targets.shape[1]):
            targets[k, i] = 1
        for other in range(len(sources)):
            if other != k:
                for i in range(targets.shape[1]):
                    targets[k, i] *= sources[other, i]
