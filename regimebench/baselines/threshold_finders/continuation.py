"""Classical numerical continuation."""

from dataclasses import dataclass

from numpy.random import Generator

from regimebench.contract import Diagram, System


@dataclass(kw_only=True)
class Continuation:
    """Pseudo-arclength continuation of every branch.

    Attributes:
        starts: Random points in a round. Rounds are drawn until they lead to no new branch. A
            system with more than 256 branches or coexisting equilibria is refused, unless
            `starts` is larger than their number.
    """

    starts: int = 256

    def find_thresholds(self, system: System, rng: Generator) -> Diagram:
        from regimebench.systems.continuation import trace_diagram

        return trace_diagram(system, rng, self.starts)
