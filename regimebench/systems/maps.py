"""A system in discrete time, and what every simulated system offers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from regimebench.contract import Array

if TYPE_CHECKING:
    from regimebench.systems.rules import Rule


class Dynamics(Protocol):
    """A map, or an ODE seen at equal intervals."""

    @property
    def interval(self) -> float:
        """The time between two samples."""

    @property
    def separation(self) -> float:
        """How far apart neighbours show the slope, in units of each variable's scale."""

    def run(self, states: Array, parameters: Array) -> Array:
        """The samples after `states [lane, member, variable]` under `parameters [lane, step]`.

        The members of a lane are neighbours, whose differences are computed accurately.

        Returns:
            `[lane, member, step, variable]`. It is not finite once a lane is lost.
        """

    def suited_to(self, scale: Array, one_signed: np.ndarray) -> Self:
        """The same, accurate for variables of this spread, of which some never change sign."""


@dataclass(frozen=True)
class Map:
    """The next state is the rule's value."""

    rule: "Rule"
    interval: float = 1.0

    separation = 1e-6

    def run(self, states: Array, parameters: Array) -> Array:
        lanes, members, size = states.shape
        values = np.empty((parameters.shape[1] + 1, size, lanes * members))
        values[0] = states.reshape(-1, size).T
        with np.errstate(all="ignore"):
            for t, parameter in enumerate(parameters.T):
                self.rule(values[t], parameter.repeat(members), values[t + 1])
        return values[1:].transpose(2, 0, 1).reshape(lanes, members, -1, size)

    def suited_to(self, scale: Array, one_signed: np.ndarray) -> Self:
        return self
