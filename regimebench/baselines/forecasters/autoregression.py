"""Linear autoregression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from regimebench.baselines.forecasters.self_tuning import Regressing, most_reliable
from regimebench.baselines.numerics.encoding import Encoding, unit_gain
from regimebench.baselines.numerics.readout import BLOCK_EXAMPLES, Regression, in_blocks
from regimebench.baselines.numerics.rehearsal import Stage
from regimebench.baselines.numerics.search import CHOSEN, Settings, descend
from regimebench.contract import Array, Trajectories

_WINDOWS = 1, 2, 4, 8, 16, 32, 64
_MOST_FEATURES = 1000
# Training samples and validation lanes, for the search and for its finalists.
_STAGES = (6000, 32), (60_000, 64)
# In multiplications, roughly.
_SEARCH_WORK, _ROLLOUT_WORK = 6e10, 1e9


@dataclass(kw_only=True)
class Autoregression(Regressing):
    """The next value as a linear function of the last `window` values, plus Gaussian noise.

    Settings left as None are chosen in `fit`.

    Attributes:
        window: The number of lags.
        ridge: The penalty on the weights, beside the summed squared error.
        standardise: Give each channel mean 0 and variance 1, and each parameter a range 2 wide.
        deterministic: Never add noise, even when a sample is asked for.
    """

    window: int = CHOSEN
    ridge: float = CHOSEN
    standardise: bool = True
    deterministic: bool = False

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "holstein-[qt]*": {"window": 200, "ridge": 1e-20, "standardise": False},
        "logistic-*": {"window": 10, "ridge": 1e-20, "standardise": False},
    }

    def features(self, history: Array, parameters: Array) -> Array:
        """What the next value is linear in, `[example, feature]`."""
        return np.column_stack([np.ones(len(history)), history.reshape(len(history), -1)])

    def regression(self, data: Trajectories) -> Regression:
        values, parameters = self._encoding.scaled(data.values, data.parameters)

        def blocks() -> Iterator[tuple[Array, Array]]:
            size = max(1, BLOCK_EXAMPLES // values.shape[1])
            for first in range(0, len(values), size):
                runs = Trajectories(values[first : first + size], parameters[first : first + size])
                for *given, following in in_blocks(*self.pairs(runs)):
                    yield self.features(*given), following

        return Regression.of(blocks())

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        choosing = self._reopen()
        self._prepare(train)
        if choosing:
            self._become(self._tuned(train, validation))
        else:
            self._fit_as_given(train, validation)

    def _prepare(self, train: Trajectories) -> None:
        self._channels, self._encoding = train.values.shape[2], Encoding()
        if self.standardise:
            self._encoding = Encoding.standardising(train, False, unit_gain(train))

    def _fit_as_given(self, train: Trajectories, validation: Trajectories) -> None:
        self._readout = self.regression(train).solve(self.ridge)

    def _tuned(self, train: Trajectories, validation: Trajectories) -> Self:
        """Settings are searched on part of the data, and the best are retried on more."""
        brief, full = (Stage.of(train, validation, *size, self._least_window()) for size in _STAGES)
        longest = min(brief.rehearsals[0].context_steps, train.values.shape[1] // 4)
        ladders, starts = self._choices([w for w in _WINDOWS if w == 1 or w <= longest])

        def loss(settings: Settings) -> float:
            return self._candidate(settings)._solved(brief).loss

        def cost(settings: Settings) -> float:
            size = self._size(settings)
            return _ROLLOUT_WORK + size**2 * (brief.samples + 6 * size)

        def settle(settings: Settings) -> Settings:
            return self._settled(settings, min(_MOST_FEATURES, brief.samples // 2), longest)

        ranked = descend(ladders, starts, loss, _SEARCH_WORK, cost, settle)
        return most_reliable(ranked, self._candidate, full)

    def _least_window(self) -> int:
        return self.window or 1

    def _choices(self, windows: list[int]) -> tuple[dict[str, Any], list[Settings]]:
        """The ladders of the search, and its starts."""
        return self._ladders(window=windows), [{"window": window} for window in windows]

    def _settled(self, settings: Settings, most: int, longest: int) -> Settings:
        """The nearest settings with at most `most` features, as far as the given ones allow."""
        return {"window": self.window or max(1, min(settings["window"], most // self._channels))}

    def _size(self, settings: Settings) -> int:
        """The number of features."""
        return int(1 + settings["window"] * self._channels)

    def _candidate(self, settings: Settings) -> Self:
        return self._with(settings)

    def step(self, history: Array, parameters: Array, rng: Generator | None) -> Array:
        features = self.features(*self._encoding.scaled(history, parameters))
        target = self._readout(features, None if self.deterministic else rng)
        return self._encoding.decode(history, target)
