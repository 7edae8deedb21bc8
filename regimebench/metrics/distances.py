"""Distances between two samples of a scalar. Samples of any shape are pooled."""

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array
from regimebench.metrics.inputs import finite


def _sorted(a: ArrayLike, b: ArrayLike) -> list[Array]:
    """Both samples in ascending order, the smaller one first."""
    return sorted((np.sort(finite("a", a), None), np.sort(finite("b", b), None)), key=len)


def midpoint_quantiles(values: ArrayLike, count: int = 2000) -> Array:
    """The quantiles at (k + ½)/count: a fixed-size stand-in for a large sample."""
    ordered = np.sort(finite("values", values), None)
    return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]


def wasserstein_distance(a: ArrayLike, b: ArrayLike) -> float:
    """The Wasserstein-1 distance: the area between the two quantile functions, exactly."""
    small, large = _sorted(a, b)
    if len(small) == len(large):
        return float(np.abs(small - large).mean())
    centre = large[len(large) // 2]
    small -= centre
    large -= centre
    cumulative = np.cumsum(large)

    def integral(rank: Array) -> Array:
        whole = np.minimum(rank.astype(np.intp), len(large) - 1)
        return np.asarray(cumulative[whole] + (rank - whole - 1) * large[whole])

    # Each small value faces a run of ranks of the large sample, which passes it at most once.
    edges = np.linspace(0, len(large), len(small) + 1)
    passes = np.clip(np.searchsorted(large, small).astype(float), edges[:-1], edges[1:])
    at_edges = integral(edges)
    area = small * (2 * passes - edges[:-1] - edges[1:])
    area += at_edges[:-1] + at_edges[1:] - 2 * integral(passes)
    return max(0.0, float(area.sum() / len(large)))


def kolmogorov_smirnov_distance(a: ArrayLike, b: ArrayLike) -> float:
    """The largest gap between the two empirical distribution functions."""
    small, large = _sorted(a, b)
    ranks = np.arange(len(small) + 1) / len(small)
    above = ranks[1:] - np.searchsorted(large, small, "right") / len(large)
    below = np.searchsorted(large, small, "left") / len(large) - ranks[:-1]
    return float(max(above.max(), below.max()))


def jensen_shannon_distance(a: ArrayLike, b: ArrayLike, bins: int = 64) -> float:
    """The root of the Jensen–Shannon divergence in bits, 0 to 1, on shared equal-width bins."""
    samples = finite("a", a), finite("b", b)
    span = min(x.min() for x in samples), max(x.max() for x in samples)
    p, q = (np.histogram(x - span[0], bins, (0, span[1] - span[0]))[0] / x.size for x in samples)
    divergence = sum(r[r > 0] @ np.log2(2 * r[r > 0] / (p + q)[r > 0]) for r in (p, q)) / 2
    return float(np.sqrt(np.clip(divergence, 0, 1)))
