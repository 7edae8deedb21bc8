"""A branch of equilibria as a network over one coordinate."""

from dataclasses import dataclass

import numpy as np

from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.contract import Array
from regimebench.systems.continuation import UnitSystem, hopf_points, zeros

_GRID = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class BranchNetwork:
    """A branch as a network from the lead coordinate to the others and the parameter.

    Position s runs from 0 to 1 over `interval`, a range of the lead in z, and training is at the
    positions `nodes`. The network reads `input_map[0] + input_map[1] · s`, and its outputs are
    `(z − output_map[0]) / output_map[1]`.
    """

    unit: UnitSystem
    lead: int
    interval: Array
    network: TanhNetwork
    weights: Array
    input_map: tuple[float, float]
    output_map: Array
    nodes: Array

    @property
    def grid(self) -> Array:
        """Positions at which the branch is read: even ones, and more where the nodes crowd."""
        crowded = np.flatnonzero(np.diff(self.nodes) < 8 * _GRID[1])
        between = np.linspace(self.nodes[crowded], self.nodes[crowded + 1], 4, endpoint=False)
        return np.union1d(_GRID, between)

    @property
    def misfit(self) -> float:
        """The distance from equilibrium that all but a twentieth of the branch keeps within."""
        distances = np.linalg.norm(self.unit.correction(self.points(self.grid)), axis=1)
        return float(np.quantile(np.nan_to_num(distances, nan=1.0), 0.95))

    def inputs(self, s: Array) -> Array:
        return self.input_map[0] + self.input_map[1] * s[:, None]

    def points(self, s: Array, outputs: Array | None = None) -> Array:
        """The branch in the coordinates z, `[point, n + 1]`."""
        outputs = self.network(self.weights, self.inputs(s)) if outputs is None else outputs
        others = self.output_map[0] + self.output_map[1] * outputs
        lead = self.interval[0] + (self.interval[1] - self.interval[0]) * s[:, None]
        return np.hstack([others[:, : self.lead], lead, others[:, self.lead :]])

    def parameter_slope(self, s: Array) -> Array:
        if self.lead == len(self.unit.low) - 1:
            return np.ones(len(s))
        return self.network.with_slopes(self.weights, self.inputs(s))[1][:, -1, 0]

    def valid(self, z: Array, tolerance: float) -> np.ndarray:
        """Which points lie in the box, within `tolerance` of an equilibrium."""
        return np.asarray(
            self.unit.inside(z) & (np.linalg.norm(self.unit.correction(z), axis=-1) < tolerance)
        )

    def bifurcations(self, tolerance: float) -> dict[str, list[Array]]:
        """The parameter's extrema and the Hopf points, within `tolerance` of an equilibrium."""

        def at(s: float) -> Array:
            return np.asarray(self.points(np.array([s]))[0])

        grid = self.grid
        z, slopes = self.points(grid), self.parameter_slope(grid)
        valid = self.valid(z, tolerance)
        turns = zeros(lambda s: self.parameter_slope(np.array([s]))[0], grid, slopes, 1e-10)
        found = {
            "fold": [at(s) for s in turns],
            "hopf": hopf_points(self.unit, at, grid[valid], z[valid]),
        }
        return {kind: [z for z in found[kind] if self.valid(z, tolerance)] for kind in found}
