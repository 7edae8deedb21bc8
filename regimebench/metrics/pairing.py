"""The best one-to-one pairing of two sets, among a list of the pairs that are allowed."""

import numpy as np

from regimebench.contract import Array


def best_pairs(rows: np.ndarray, columns: np.ndarray, costs: Array) -> np.ndarray:
    """The positions, ascending, of the most pairs that share no row or column, at the least cost.

    Args:
        rows: With `columns`, the allowed pairs, `[pair]`.
        costs: At least 0, `[pair]`.
    """
    if all(np.bincount(side).max(initial=0) <= 1 for side in (rows, columns)):
        return np.arange(len(rows))
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.cumsum(np.bincount(side) > 0)[side] - 1 for side in (rows, columns))
    if rows.max() > columns.max():
        rows, columns = columns, rows
    # Each row may take a column of its own instead, at more than any gain in the other costs. That
    # also keeps the table from being square, on which the solver can loop for ever.
    own = np.arange(rows.max() + 1)
    weights = np.append(costs + 1, np.full(len(own), (costs.max() + 1) * (len(own) + 1)))
    places = np.hstack([[rows, columns], [own, own + columns.max() + 1]]).astype(np.int32)
    partners = min_weight_full_bipartite_matching(csr_array((weights, tuple(places))))[1]
    return np.flatnonzero(partners[rows] == columns)
