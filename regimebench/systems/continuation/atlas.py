"""The branches found so far, and the bifurcations on them and between them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from regimebench.contract import Array, Diagram
from regimebench.systems.continuation.curve import SAME, Curve
from regimebench.systems.continuation.grids import Grid, near
from regimebench.systems.continuation.unit_system import UnitSystem


@dataclass
class Atlas:
    """Traced branches.

    Attributes:
        visits: For each curve, where on it the seeds lie that led there.
    """

    unit: UnitSystem
    curves: list[Curve] = field(default_factory=list)
    visits: list[list[Grid]] = field(default_factory=list)

    def add(self, curve: Curve) -> None:
        self.curves.append(curve)
        self.visits.append([])

    def uncharted(self, seeds: Array, first: int = 0) -> Array:
        """The seeds on none of the curves from `first` on. The others count as visits."""
        for curve, visits in zip(self.curves[first:], self.visits[first:], strict=True):
            # So close to a singular point, a seed belongs to no one branch.
            seeds = seeds.compress(~near(seeds, curve.junctions, 10 * SAME), axis=0)
            on, grid = curve.locate(seeds)
            if len(grid.s):
                visits.append(grid)
                seeds = seeds.compress(~on, axis=0)
        return seeds

    @property
    def fewest_visits(self) -> int:
        """How many seeds have led to the branch that is the hardest to find."""
        return min((sum(len(grid.s) for grid in visits) for visits in self.visits), default=0)

    @property
    def loose_ends(self) -> list[Array]:
        """Where curves stop inside the box."""
        return [end for curve in self.curves for end, _ in curve.loose_ends]

    def overlap(self, curve: Curve) -> np.ndarray:
        """Which of a new curve's nodes lie on the known ones."""
        known = np.zeros(len(curve.nodes), dtype=bool)
        for other in self.curves:
            known |= other.locate(curve.nodes)[0]
        return known

    def _corners(self) -> dict[str, list[Array]]:
        """Where branches end on one another, and where two meet and the parameter turns back."""
        ends = [(curve, *end) for curve in self.curves for end in curve.loose_ends]
        found: dict[str, list[Array]] = {"branch_point": [], "fold": [], "hopf": []}
        for (_, z, arrival), (_, other, other_arrival) in combinations(ends, 2):
            if np.abs(z - other).max() < SAME and arrival @ other_arrival > -0.9999:
                slopes = arrival[-1], other_arrival[-1]
                if min(slopes) > 1e-8 or max(slopes) < -1e-8:
                    found["fold"].append((z + other) / 2)
        for own, z, _ in ends:
            arms = sum(np.abs(z - other).max() < SAME for _, other, _ in ends)
            passing = (
                curve.distances(z[None])[0] < SAME
                for curve in self.curves
                if curve is not own and not near(z[None], curve.nodes[[0, -1]], 10 * SAME)[0]
            )
            if arms > 2 or any(passing):
                found["branch_point"].append(z)
        return found

    @cached_property
    def special_points(self) -> dict[str, list[Array]]:
        """The bifurcations inside the box, by kind, each once. Add every curve first."""
        found: dict[str, list[Array]] = {"branch_point": [], "fold": [], "hopf": []}
        on_curves = map(Curve.special_points, self.curves, self.visits)
        crossings, corners = [], self._corners()
        for group in (*on_curves, corners):
            crossings += group["branch_point"]
            for kind, points in group.items():
                earlier = found[kind].copy()
                for z in filter(self.unit.inside, points):
                    radius = 10 * SAME if kind == "branch_point" else SAME / 100
                    twins = earlier
                    if kind == "fold" and group is not corners:
                        # Branches that nearly cross have a fold each, on either side of the gap.
                        twins = [other for other in earlier if abs(other[-1] - z[-1]) < radius]
                    if not (near(z[None], twins, SAME) | near(z[None], found[kind], radius)):
                        found[kind].append(z)

        def at_crossing(z: Array) -> bool:
            """The side branch of a pitchfork turns at the crossing, but that is no fold."""
            gaps = np.abs(np.reshape(crossings, (-1, len(z))) - z)
            reach = np.where(gaps[:, -1] < SAME / 100, 100 * SAME, 2 * SAME)
            return bool((gaps.max(axis=1) < reach).any())

        return found | {"fold": [z for z in found["fold"] if not (crossings and at_crossing(z))]}

    def paths(self) -> list[Array]:
        """The points `[point, n + 1]` along each branch, joined where two curves meet."""
        return self._joined([curve.dense.z for curve in self.curves])

    def _joined(self, paths: list[Array]) -> list[Array]:
        """Each curve's rows begin with its points, and may go on with other columns."""
        for corner in self.loose_ends:
            arms = [
                (k, arm)
                for k, path in enumerate(paths)
                for arm in (path, path[::-1])
                if np.abs(arm[0, : len(corner)] - corner).max() < SAME
            ]
            if len(arms) == 2 and arms[0][0] != arms[1][0]:
                (k, first), (other, second) = arms
                paths[k] = np.vstack([first[::-1], second])
                del paths[other]
        return paths

    def diagram(self) -> Diagram:
        unit, found = self.unit, self.special_points
        thresholds = [unit.threshold(kind, z) for kind, points in found.items() for z in points]
        paths = [np.column_stack([c.dense.z, c.stable]) for c in self.curves]
        pieces = [(path[:, :-1].copy(), path[:, -1] > 0) for path in self._joined(paths)]
        return Diagram(
            sorted(thresholds, key=lambda point: point.parameter),
            [branch for z, stable in pieces for branch in unit.branches(z, unit.inside(z), stable)],
        )
