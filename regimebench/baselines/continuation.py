"""Classical numerical continuation."""

from dataclasses import dataclass

from numpy.random import Generator

from regimebench.continuation import trace_diagram
from regimebench.contract import Diagram, System


@dataclass(kw_only=True)
class Continuation:
    """Pseudo-arclength continuation of every branch that one of `starts` random points leads to."""

    starts: int = 256

    def find_thresholds(self, system: System, rng: Generator) -> Diagram:
        return trace_diagram(system, rng, self.starts)
