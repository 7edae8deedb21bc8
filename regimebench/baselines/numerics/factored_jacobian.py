"""The Jacobian of a model whose weights are matrices, kept as the factors of its entries."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from regimebench.baselines.numerics.compiled import compiled
from regimebench.contract import Array

Blocks = NDArray[np.int64]


def blocks_of(shapes: list[tuple[int, int]]) -> Blocks:
    """Where each matrix starts, `[matrix + 1, 3]`: its first row, first column and first weight."""
    return np.cumsum([(0, 0, 0), *((m, n, m * n) for m, n in shapes)], axis=0, dtype=np.int64)


@dataclass(slots=True)
class FactoredJacobian:
    """J[(output, point), (row, column)] = values[row, point] · slopes[output, column, point].

    The weights are matrices, flattened one after another, and `blocks` says which rows and columns
    belong to each. In a network `values` are a layer's inputs, and `slopes` the derivatives by its
    sums. Either Gram matrix takes several times less work from these factors than from J.
    """

    values: Array
    slopes: Array
    blocks: Blocks

    def times(self, change: Array) -> Array:
        """J · change."""
        product = np.zeros((len(self.slopes), self.values.shape[1]))
        _times(self.values, self.slopes, self.blocks, change, product)
        return product.ravel()

    def transposed_times(self, errors: Array) -> Array:
        """Jᵀ · errors."""
        product = np.empty(self.blocks[-1, 2])
        mixed = np.zeros(self.slopes.shape[1:])
        _transposed_times(self.values, self.slopes, self.blocks, errors, mixed, product)
        return product

    def transposed(self) -> Array:
        """Jᵀ itself, `[weight, output · point]`."""
        outputs, _, points = self.slopes.shape
        result = np.empty((self.blocks[-1, 2], outputs * points), self.values.dtype)
        for (row, column, first), (rows, columns, last) in pairwise(self.blocks):
            block = result[first:last].reshape(rows - row, columns - column, outputs, points)
            slopes = self.slopes[:, column:columns].swapaxes(0, 1)
            np.multiply(self.values[row:rows, None, None], slopes, out=block)
        return result

    def row_gram(self) -> Array:
        """JJᵀ. Only the upper triangle is to be read."""
        outputs, _, points = self.slopes.shape
        gram = np.zeros((outputs, points, outputs, points))
        _row_gram(self.values, self.slopes, self.blocks, np.empty((2, points, points)), gram)
        return gram.reshape(outputs * points, -1)

    def column_gram(self) -> Array:
        """JᵀJ. Only the upper triangle is to be read."""
        gram = np.zeros((self.blocks[-1, 2], self.blocks[-1, 2]))
        _column_gram(self.values, self.slopes, self.blocks, gram)
        return gram


@compiled
def _times(values: Array, slopes: Array, blocks: Blocks, change: Array, product: Array) -> None:
    for k in range(len(blocks) - 1):
        (row, column, first), (rows, columns, last) = blocks[k], blocks[k + 1]
        sums = np.dot(change[first:last].reshape(rows - row, columns - column).T, values[row:rows])
        for output in range(len(slopes)):
            for j in range(len(sums)):
                for point in range(values.shape[1]):
                    product[output, point] += slopes[output, column + j, point] * sums[j, point]


@compiled
def _transposed_times(
    values: Array, slopes: Array, blocks: Blocks, errors: Array, mixed: Array, product: Array
) -> None:
    by_output = errors.reshape(len(slopes), -1)
    for output in range(len(slopes)):
        for j in range(len(mixed)):
            for point in range(values.shape[1]):
                mixed[j, point] += slopes[output, j, point] * by_output[output, point]
    for k in range(len(blocks) - 1):
        (row, column, first), (rows, columns, last) = blocks[k], blocks[k + 1]
        matrix = product[first:last].reshape(rows - row, columns - column)
        np.dot(values[row:rows], mixed[column:columns].T, matrix)


@compiled
def _row_gram(values: Array, slopes: Array, blocks: Blocks, scratch: Array, gram: Array) -> None:
    by_rows, by_columns = scratch[0], scratch[1]
    for k in range(len(blocks) - 1):
        (row, column, _), (rows, columns, _) = blocks[k], blocks[k + 1]
        np.dot(values[row:rows].T, values[row:rows], by_rows)
        for one in range(len(slopes)):
            for other in range(one, len(slopes)):
                np.dot(slopes[one][column:columns].T, slopes[other][column:columns], by_columns)
                for p in range(len(by_rows)):
                    for q in range(len(by_rows)):
                        gram[one, p, other, q] += by_rows[p, q] * by_columns[p, q]


@compiled
def _pairs(factors: Array, one: int, ones: int, other: int, others: int) -> tuple[Array, Blocks]:
    """Σ factors[:, i] · factors[:, j] for i and j in two ranges, and the row that has each (i, j).

    Where the ranges are the same, (i, j) and (j, i) share a row.
    """
    m, n, points = ones - one, others - other, factors.shape[2]
    products = np.zeros((m * (m + 1) // 2 if one == other else m * n, points))
    places, count = np.empty((m, n), np.int64), 0
    for i in range(m):
        for j in range(n):
            if one == other and j < i:
                places[i, j] = places[j, i]
                continue
            for output in range(len(factors)):
                left, right = factors[output, one + i], factors[output, other + j]
                for point in range(points):
                    products[count, point] += left[point] * right[point]
            places[i, j] = count
            count += 1
    return products, places


@compiled
def _column_gram(values: Array, slopes: Array, blocks: Blocks, gram: Array) -> None:
    stacked = values.reshape(1, len(values), -1)
    for k in range(len(blocks) - 1):
        for n in range(k, len(blocks) - 1):
            a, b, c, d = blocks[k], blocks[k + 1], blocks[n], blocks[n + 1]
            by_rows, rows = _pairs(stacked, a[0], b[0], c[0], d[0])
            by_columns, columns = _pairs(slopes, a[1], b[1], c[1], d[1])
            sums, (height, width) = np.dot(by_rows, by_columns.T), columns.shape
            for i in range(len(rows)):
                for p in range(height):
                    line, places = gram[a[2] + i * height + p][c[2] :], columns[p]
                    for j in range(i if k == n else 0, rows.shape[1]):
                        source, target = sums[rows[i, j]], line[j * width :]
                        for q in range(width):
                            target[q] = source[places[q]]
