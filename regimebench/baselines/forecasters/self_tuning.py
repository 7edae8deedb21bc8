"""What the forecasters share in choosing the settings that they are not given."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from operator import attrgetter
from statistics import mean
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.readout import Readout, Regression, RidgePath
from regimebench.baselines.numerics.rehearsal import NO_SKILL, Stage
from regimebench.baselines.numerics.search import Settings
from regimebench.contract import Array, Autoregressive, Query, Step, Trajectories

_log = logging.getLogger(__name__)

_RIDGES = 10.0 ** np.arange(-24, 5)
_RIDGE_FACTOR, _MOST_RIDGES = 30, 9
# The places in a search's ranking that are retried. Neighbours there are much alike.
_FINALISTS, _RESERVE = (1, 3, 7), 14
_LOSS = attrgetter("loss")
# The share of its skill that a candidate loses if its long best guesses all escape, and the most
# that it loses for samples whose distribution is further from the data's than chance explains.
_ESCAPE_PENALTY, _CLIMATE_PENALTY, _CHANCE_CLIMATE = 0.2, 0.8, 0.1
_MOSTLY_SAFE = 0.2


class SelfTuning:
    """A model whose settings that are None are chosen in `fit`.

    Attributes:
        chosen: The settings that `fit` chose. Each is also set on the model, until the next `fit`.
    """

    chosen: Mapping[str, Any] = {}

    def _reopen(self) -> list[str]:
        """The settings left to choose, once an earlier fit's choices are forgotten."""
        for name, value in self.chosen.items():
            if getattr(self, name) == value:
                setattr(self, name, None)
        self.chosen = {}
        return [name for name, value in vars(self).items() if value is None and name[0] != "_"]

    def _with(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these in place of the settings that are still open."""
        other = copy(self)
        vars(other).update({k: v for k, v in settings.items() if getattr(self, k, None) is None})
        return other

    def _ladders(self, **ladders: Sequence[Any]) -> dict[str, Sequence[Any]]:
        """The values to try for each setting: just the one given, if there is one."""
        given = {k: [v] for k in ladders if (v := getattr(self, k, None)) is not None}
        return ladders | given

    def _become(self, winner: Self) -> None:
        names = self._reopen()
        vars(self).update(vars(winner))
        self.chosen = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.chosen:
            _log.info("chose %s", ", ".join(f"{k}={v}" for k, v in self.chosen.items()))


class Windowed(SelfTuning, Autoregressive):
    """A one-step model, with two guards that apply once it has chosen settings of its own.

    A context shorter than the past that it chose to read is lengthened by holding its first value.
    Samples stay within `_limits`, or the range of their context: noise would otherwise push them
    to where a nonlinear model has seen no data and explodes. Best guesses are free to escape, as a
    system does beyond a tipping point, unless they did so at the training parameters.
    """

    _limits: Array | None = None
    _limits_guesses = False

    def _reopen(self) -> list[str]:
        self._limits, self._limits_guesses = None, False
        return super()._reopen()

    def _limited(self, step: Step, context: Trajectories) -> Step:
        if self._limits is None:
            return step
        low = np.fmin(self._limits[0], context.values.min(axis=1))
        high = np.fmax(self._limits[1], context.values.max(axis=1))

        def limited(history: Array, parameters: Array, rng: Generator | None) -> Array:
            value = step(history, parameters, rng)
            return value if rng is None and not self._limits_guesses else np.clip(value, low, high)

        return limited

    def _chosen_past(self) -> int:
        return int(self.chosen.get("window", 0))

    def forecast(self, query: Query, rng: Generator) -> Array:
        context = query.context
        if (missing := self._chosen_past() - context.values.shape[1]) > 0:
            values, parameters = (
                np.pad(part, [(0, 0), (missing, 0), (0, 0)], "edge")
                for part in (context.values, context.parameters)
            )
            query = Query(Trajectories(values, parameters), query.parameters, query.sample)
        return super().forecast(query, rng)


class Regressing(Windowed, ABC):
    """A model whose step is a ridge regression on features."""

    ridge: float
    _readout: Readout

    @abstractmethod
    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        """Learn from the data."""

    @abstractmethod
    def regression(self, data: Trajectories) -> Regression:
        """The one-step examples in `data`."""

    def _solved(self, stage: Stage, to_beat: float = -np.inf) -> "Trial[Self]":
        """A copy with a readout, and its loss on the stage.

        Unless it is given, the ridge starts as the best for one step and is raised until that has
        twice not helped: rollouts need more of it to stay on the attractor.

        Args:
            to_beat: A lower loss than this also pays for long rollouts that go wrong.
        """
        kept, *withheld = map(self.regression, stage.parts)
        paths = [RidgePath(kept.joined(part)) for part in withheld] + [RidgePath(kept)]
        ridges = [self.ridge]
        if self.ridge is None:
            least = paths[0].cross_validated(_RIDGES)
            ridges = [float(f"{least * _RIDGE_FACTOR**k:.1g}") for k in range(_MOST_RIDGES)]
        trials: list[Trial[Self]] = []
        for ridge in ridges:
            models = [self._with({"ridge": ridge}) for _ in paths]
            for model, path in zip(models, paths, strict=True):
                model._readout = path.at(ridge)
            loss = mean(r.loss(m) for r, m in zip(stage.rehearsals, models, strict=True))
            escaping = 0.0
            if loss < to_beat:
                escaping = stage.rehearsals[0].escaping(models[0])
                loss += _ESCAPE_PENALTY * escaping * (NO_SKILL - loss)
                models[0]._limits_guesses = escaping > _MOSTLY_SAFE
            if loss < to_beat:
                climate = stage.rehearsals[0].climate_error(models[0])
                loss += min(max(0.0, climate - _CHANCE_CLIMATE), _CLIMATE_PENALTY) * (
                    NO_SKILL - loss
                )
            to_beat = min(to_beat, loss)
            trials.append(Trial(loss, escaping > 0, models[0]))
            best = min(trials, key=_LOSS)
            if all(best is not trial for trial in trials[-2:]) and not best.escapes:
                break
        return best


Model = TypeVar("Model", bound=Regressing)


class Trial(NamedTuple, Generic[Model]):
    """A fitted candidate, and whether a long best guess of it was seen to escape."""

    loss: float
    escapes: bool
    model: Model


def most_reliable(
    ranked: Sequence[Settings], build: Callable[[Settings], Model], stage: Stage
) -> Model:
    """The best of a few of the leading settings on a larger stage."""
    best = build(ranked[0])._solved(stage, np.inf)
    for rank, settings in enumerate(ranked):
        if rank in _FINALISTS or (rank == _RESERVE and best.escapes):
            best = min(best, build(settings)._solved(stage, best.loss), key=_LOSS)
    return best.model
