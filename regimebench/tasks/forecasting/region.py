"""Where a system's series lie, which gives every question its units and its idea of a lost run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from regimebench.contract import Array

# A run whose spread is below this share of the usual one has come to rest.
_QUIET = 0.25


@dataclass(frozen=True)
class Region:
    """The extent of true series, in the user's units.

    Attributes:
        centre: Their mean, `[channel]`.
        scale: Their standard deviation, `[channel]`.
        low: With `high`, the box: their range, widened by half of it on each side.
        quiet: The spread, in units of `scale`, that true runs keep over any `window` steps.
    """

    centre: Array
    scale: Array
    low: Array
    high: Array
    quiet: float
    window: int

    @classmethod
    def measure(cls, runs: Array, window: int) -> Self:
        """From finite true runs `[run, time, channel]`, with no constant channel."""
        low, high, scale = runs.min(axis=(0, 1)), runs.max(axis=(0, 1)), runs.std(axis=(0, 1))
        window = min(window, runs.shape[1])
        pieces = runs[:, : runs.shape[1] // window * window].reshape(-1, window, len(scale))
        # A bursting system rests for long spells, and a model may then do so too.
        calmest = np.quantile((pieces.std(axis=1) / scale).max(axis=1), 0.002)
        margin, quiet = (high - low) / 2, min(_QUIET, float(calmest) / 2)
        return cls(runs.mean(axis=(0, 1)), scale, low - margin, high + margin, quiet, window)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        centre, scale, low, high, quiet, window = (arrays[item.name] for item in fields(cls))
        return cls(centre, scale, low, high, float(quiet), int(window))

    def standard(self, values: Array) -> Array:
        """`values [..., channel]` less the centre, over the scale. What is not finite is far."""
        with np.errstate(all="ignore"):
            found = values - self.centre
            found /= self.scale
        return np.maximum(np.fmin(found, 1e6, out=found), -1e6, out=found)

    def holds(self, runs: Array) -> np.ndarray:
        """Which of `runs [run, time, channel]` are finite and inside the box throughout."""
        return np.asarray(((runs >= self.low) & (runs <= self.high)).all(axis=(1, 2)))

    def collapsed(self, runs: Array) -> np.ndarray:
        """Which runs leave the box, or have come to rest by their end."""
        spread = self.standard(runs[:, -self.window :]).std(axis=1).max(axis=1)
        return np.asarray(~self.holds(runs) | (spread < self.quiet))
