"""Multi-start pseudo-arclength continuation, and the bifurcations along a curve of equilibria.

Everything here works on points z = (state, parameter) in the coordinates of a `UnitSystem`.
"""

from regimebench.systems.continuation.atlas import Atlas
from regimebench.systems.continuation.axis_crossings import hopf_points
from regimebench.systems.continuation.curve import Curve
from regimebench.systems.continuation.diagram import trace_branch, trace_diagram, trace_some
from regimebench.systems.continuation.sign_changes import stretches, zeros
from regimebench.systems.continuation.unit_system import UnitSystem, inside

__all__ = [
    "Atlas",
    "Curve",
    "UnitSystem",
    "hopf_points",
    "inside",
    "stretches",
    "trace_branch",
    "trace_diagram",
    "trace_some",
    "zeros",
]
