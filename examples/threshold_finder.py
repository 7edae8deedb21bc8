"""A threshold finder: regimebench run examples/threshold_finder.py:Sweep --tasks paper"""

import numpy as np
from scipy.optimize import fsolve

from regimebench import Diagram, Threshold


class Sweep:
    """Steps along the lead coordinate, solves for the rest, and reports the turns."""

    def __init__(self, points=200):
        self.points = points

    def find_thresholds(self, system, rng):
        def residual(rest, lead):
            *state, parameter = np.insert(rest, system.lead, lead)
            return system.residual(state, parameter)

        rest, branch = np.delete(system.bounds.mean(axis=1), system.lead), []
        for lead in np.linspace(*system.lead_interval or system.box[system.lead], self.points):
            rest = fsolve(residual, rest, args=lead)
            branch.append(np.insert(rest, system.lead, lead))
        branch = np.array(branch)
        turns = 1 + np.flatnonzero(np.diff(np.diff(branch[:, -1]) > 0))
        return Diagram([Threshold("fold", point[-1], point[:-1]) for point in branch[turns]])
