"""Distances between two samples, channel by channel.

A sample is `[time]`, `[lane, time]` or `[..., time, channel]`. Lanes and times are pooled, without
the masked values. With several channels a distance is an array, `[channel]`.

SciPy has these distances too, but importing them takes longer than a whole logistic task.
"""

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError, require_count
from regimebench.metrics.channels import PerChannel, by_channel
from regimebench.metrics.inputs import observed, with_gaps

_MOST_COLUMNS = 16


def sample(name: str, values: ArrayLike) -> Array:
    """`values` as `[value, channel]`."""
    array = with_gaps(name, values)
    if array.ndim == 2 and _could_be_channels(array):
        raise UsageError(
            f"{name} has shape {array.shape}, and its columns differ as channels would. Give "
            f"numpy.asanyarray({name})[None] if it is [time, channel], or numpy.ravel({name}) to "
            "pool it."
        )
    return array.reshape(-1, array.shape[-1] if array.ndim > 2 else 1)


def _could_be_channels(table: Array) -> bool:
    """Whether a tall table has a few columns that clearly come from different distributions."""
    if not 1 < table.shape[1] <= min(_MOST_COLUMNS, len(table)):
        return False
    columns = [column for column in map(observed, table.T) if column.size]
    # Independent lanes of one distribution pass this bound about once in a million.
    return any(
        _kolmogorov_smirnov(columns[0], other) ** 2 > 7 / len(columns[0]) + 7 / len(other)
        for other in columns[1:]
    )


def _sorted(*samples: Array) -> list[Array]:
    """The samples in ascending order, the smallest one first."""
    return sorted((np.sort(observed(values), None) for values in samples), key=len)


def midpoint_quantiles(values: ArrayLike, count: int = 2000) -> Array:
    """A small stand-in for a large sample: its quantiles at (k + ½)/count.

    Returns:
        `[count]`, or `[1, count, channel]` for several channels, which the distances take as it is.
    """
    require_count("count", count)

    def quantiles(channel: Array) -> Array:
        (ordered,) = _sorted(channel)
        return ordered[(2 * np.arange(count) + 1) * len(ordered) // (2 * count)]

    found: Array = by_channel(quantiles, values=sample("values", values))
    return found if found.ndim == 1 else found[None]


def wasserstein_distance(a: ArrayLike, b: ArrayLike) -> PerChannel:
    """The Wasserstein-1 distance: the area between the two quantile functions, exactly."""
    return by_channel(pooled_wasserstein, a=sample("a", a), b=sample("b", b))


def pooled_wasserstein(a: Array, b: Array) -> float:
    """`wasserstein_distance` between checked samples of one channel."""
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


def kolmogorov_smirnov_distance(a: ArrayLike, b: ArrayLike) -> PerChannel:
    """The largest gap between the two empirical distribution functions."""
    return by_channel(_kolmogorov_smirnov, a=sample("a", a), b=sample("b", b))


def _kolmogorov_smirnov(a: Array, b: Array) -> float:
    """The gap is widest at a value of the smaller sample, or just below one."""
    small, large = _sorted(a, b)
    shares = np.arange(len(small) + 1) / len(small)
    below, at = (np.searchsorted(large, small, side) / len(large) for side in ("left", "right"))
    return float(max((shares[1:] - at).max(), (below - shares[:-1]).max()))


def jensen_shannon_distance(a: ArrayLike, b: ArrayLike, bins: int = 64) -> PerChannel:
    """The root of the Jensen–Shannon divergence in bits, 0 to 1, on shared equal-width bins."""

    def distance(*channels: Array) -> float:
        samples = [observed(channel) for channel in channels]
        low, high = min(x.min() for x in samples), max(x.max() for x in samples)
        shares = np.array(
            [np.histogram(x - low, bins, (0, high - low))[0] / x.size for x in samples]
        )
        ratios = np.divide(shares, shares.mean(axis=0), out=np.ones_like(shares), where=shares > 0)
        # Rounding can take the divergence of nearly equal histograms below 0.
        return float(np.sqrt(np.clip(np.sum(shares * np.log2(ratios)) / 2, 0, 1)))

    return by_channel(distance, a=sample("a", a), b=sample("b", b))
