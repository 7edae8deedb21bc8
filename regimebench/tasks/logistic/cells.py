"""A cell: the FTLE distribution of a model's runs at one parameter, against the true one."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from regimebench.contract import Array
from regimebench.metrics import midpoint_quantiles, wasserstein_distance, window_means
from regimebench.systems.logistic import Warp
from regimebench.tasks.jackknife import leave_block_out
from regimebench.tasks.logistic.probe import MAX_MAP_ERROR, Probe, in_range

WORST_DISTANCE = 0.5
WINDOW = 30
BLOCKS = 8

_LANES, _DROPPED, _KEPT = 64, 500, 2001


@dataclass(frozen=True)
class Cell:
    """The `series [lane, time]` of the lanes that stayed in range, or why there are none."""

    mu: float
    failure: str = ""
    series: Array | None = None
    lanes: np.ndarray | None = None

    @classmethod
    def of(cls, series: Array, mu: float, warp: Warp) -> "Cell":
        """Gate `series [lane, time]`."""
        lanes = np.flatnonzero(in_range(series))
        if len(lanes) < 0.75 * len(series):
            return cls(mu, "over 25% of the lanes diverged or left the unit interval")
        kept = series[lanes] if len(lanes) < len(series) else series
        if all(_distinct(values) < 100 for values in (kept[0], kept)):
            return cls(mu, "the lanes settled on fewer than 100 distinct values")
        if warp.map_error(kept, mu).mean() > MAX_MAP_ERROR**2:
            return cls(mu, f"the steps are over {MAX_MAP_ERROR} RMS away from the true map's")
        return cls(mu, "", kept, lanes)

    def exponents(self, window: int = WINDOW) -> Array:
        """The FTLEs, `[lane, time]`; none if the cell failed."""
        if self.series is None:
            return np.empty((0, 0))
        from regimebench.metrics.binned_map import binned_stretches

        return window_means(binned_stretches(self.series), window)

    def distances(self, true_quantiles: Array, replicates: bool) -> Array:
        """The Wasserstein distance, then perhaps the same with each block of lanes left out."""
        if self.lanes is None:
            return np.full(1 + BLOCKS * replicates, WORST_DISTANCE)
        exponents = self.exponents()
        samples = (exponents[kept] for kept in leave_block_out(self.lanes, BLOCKS * replicates))
        return np.array(
            [
                wasserstein_distance(midpoint_quantiles(sample), true_quantiles)
                for sample in chain([exponents], samples)
            ]
        )


def _distinct(values: Array) -> int:
    return int(np.count_nonzero(np.bincount(np.rint((values + 1) * 1e4).astype(int).ravel())))


def measure_cells(probe: Probe, mus: list[float]) -> list[Cell]:
    """One query for the cells at all these parameters."""
    runs = probe.rollouts(mus, _LANES, _DROPPED, _KEPT)
    return [Cell.of(series, mu, probe.warp) for series, mu in zip(runs, mus, strict=True)]
