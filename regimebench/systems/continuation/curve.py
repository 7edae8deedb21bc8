"""A traced branch, and the bifurcations on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from regimebench.contract import Array, UsageError
from regimebench.systems.continuation.axis_crossings import axis_crossings
from regimebench.systems.continuation.grids import Grid, dots, lengths, merged, near, nearest_on
from regimebench.systems.continuation.sign_changes import batched_zeros
from regimebench.systems.continuation.unit_system import UnitSystem

# Kernels in other files hold these two as constants: after a change, delete Numba's cache.
MAX_STEP = 0.05
# Points closer than this are the same, and two branches that pass closer cross.
SAME = 1e-5
_MAX_HALVINGS = 20
# With more variables than this, eigenvalues are taken only when some coordinate has moved so far.
_THOROUGH, _SPECTRAL_STEP = 48, 0.01


def endless(limit: str) -> UsageError:
    """The refusal of a branch that is too long to follow."""
    return UsageError(
        f"A branch winds on for more than {limit}, so the diagram would be incomplete. "
        "Narrow the box or the parameter's range to the part that matters."
    )


@dataclass(frozen=True)
class Curve:
    """A traced branch, through `nodes [node, n + 1]` that are at most 0.05 apart.

    Attributes:
        at: Points and unit tangents at positions from 0 to the last node's index.
        crossed: Between which nodes another branch is known to cross, where `at` is unreliable.
        accuracy: An equilibrium that lies farther from it than this is on another branch.
    """

    unit: UnitSystem
    nodes: Array
    at: Callable[[Array | float], tuple[Array, Array]]
    crossed: np.ndarray
    accuracy: float = 1e-8

    @property
    def subdivisions(self) -> int:
        """Grid points a step. In many dimensions a step moves each coordinate very little."""
        return min(max(256 // self.nodes.shape[1], 128 // len(self.nodes), 1), 16)

    def part(self, first: int, stop: int) -> "Curve":
        """The stretch through `nodes[first:stop]`."""
        nodes, crossed = self.nodes[first:stop], self.crossed[first : stop - 1]
        return replace(self, nodes=nodes, at=lambda s: self.at(s + first), crossed=crossed)

    @cached_property
    def dense(self) -> Grid:
        """A grid that is finer than the steps, and finer still where the curve is rough."""
        s = np.arange((len(self.nodes) - 1) * self.subdivisions + 1) / self.subdivisions
        return self._refined(self._sample(s))

    def _refined(self, grid: Grid) -> Grid:
        most = 4 * len(grid.s) + 1000
        for _ in range(_MAX_HALVINGS):
            if not (rough := grid.rough(self.accuracy)).any():
                break
            more = merged([grid, self._sample((grid.s[1:] + grid.s[:-1])[rough] / 2)])[0]
            if not len(grid.s) < len(more.s) < most:
                break
            grid = more
        return grid

    def _reliable(self, s: Array) -> np.ndarray:
        return np.asarray(~np.append(self.crossed, False)[s.astype(int)] | (s == np.floor(s)))

    def _sample(self, s: Array) -> Grid:
        s = s[self._reliable(s)]
        grid = Grid(s, *(self.at(s) if len(s) else (self.nodes[:0], self.nodes[:0])))
        return grid.pick(np.isfinite(lengths(grid.z)).nonzero()[0])

    @cached_property
    def _solved(self) -> Array:
        return self.unit.solve(self.dense.z)

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the dense grid at which eigenvalues are taken, and those eigenvalues."""
        z = self.dense.z
        picked = np.arange(len(z))
        if self.unit.size > _THOROUGH:
            way = np.append(0, np.abs(z[1:] - z[:-1]).max(axis=1).cumsum())
            picked = np.union1d(np.unique(way // _SPECTRAL_STEP, return_index=True)[1], picked[-1:])
        return picked, self.unit.eigenvalues(z.take(picked, axis=0))

    @property
    def stable(self) -> np.ndarray:
        """Which points of the dense grid are stable equilibria."""
        picked, spectrum = self._spectrum
        shares = np.interp(np.arange(len(self.dense.s)), picked, spectrum[:, 0].real < 0)
        if (between := (shares > 0) & (shares < 1)).any():
            shares[between] = self.unit.eigenvalues(self.dense.z[between])[:, 0].real < 0
        return np.asarray(shares > 0)

    @cached_property
    def closed(self) -> bool:
        return bool(np.abs(self.nodes[0] - self.nodes[-1]).max() < SAME)

    @cached_property
    def loose_ends(self) -> list[tuple[Array, Array]]:
        """Where it stops inside the box, as at a corner, each with the direction it arrives in."""
        if self.closed:
            return []
        ends = []
        for nodes in (self.nodes, self.nodes[::-1]):
            if self.unit.inside(nodes[0]):
                chord = next(c for c in nodes[0] - nodes if np.abs(c).max() >= SAME)
                ends.append((nodes[0], chord / np.linalg.norm(chord)))
        return ends

    def _points(self, s: Array | list[float]) -> list[Array]:
        """Exactly on a crossing there is no convergence, and the neighbours stand in."""
        (grid, z, _), found = self.dense, self.at(np.array(s))[0] if len(s) else self.nodes[:0]
        return [
            point if np.isfinite(point).all() else np.array([np.interp(at, grid, x) for x in z.T])
            for at, point in zip(s, found, strict=True)
        ]

    @cached_property
    def crossings(self) -> list[Array]:
        """Where another branch crosses, so that the determinant of ∂F/∂z and the tangent is 0."""
        logs = np.sort(self._solved[:, -3] + self._solved[:, -2])
        typical = logs[len(logs) // 2]

        def determinants(solved: Array, tangents: Array) -> Array:
            signs = np.sign(dots(solved[:, self.unit.size + 1 : -3], tangents))
            found = signs * np.exp(np.minimum(solved[:, -3] + solved[:, -2] - typical, 700))
            return np.where(np.isnan(found), 0, found)

        def orientation(s: Array) -> Array:
            z, tangents = self.at(s)
            return determinants(self.unit.solve(z), tangents)

        values = determinants(self._solved, self.dense.tangents)
        known = self.crossed.nonzero()[0] + 0.5
        zeros = batched_zeros(orientation, self.dense.s, values, 0)
        unseen = self._points([s for s in zeros if not (np.abs(s - known) <= 0.5).any()])
        found = [*(self.nodes[:-1] + self.nodes[1:])[self.crossed] / 2, *unseen]
        # The two legs of a cusp touch, and the last steps into it hop between them.
        ends = [end for end, _ in self.loose_ends]
        return [z for z in found if not near(z[None], ends, 10 * SAME)[0]]

    @cached_property
    def junctions(self) -> Array:
        """Where other branches may begin: at crossings and loose ends, `[junction, n + 1]`."""
        points = [*self.crossings, *(end for end, _ in self.loose_ends)]
        return np.reshape(points, (-1, self.nodes.shape[1]))

    def jumps(self, visits: Sequence[Grid] = ()) -> Array:
        """Where it leaps sideways however fine the grid, as it does over a narrow S-bend.

        With `visits`, only a leap that they bring to light is sure to be found.
        """
        grid, solved = self.dense, self._solved
        if visits:
            coarse = self._with(visits)[0]
            if not coarse.rough(self.accuracy).any():
                return self.nodes[:0]
            grid = self._refined(coarse)
            solved = self.unit.solve(grid.z)
        middles = (grid.z[1:] + grid.z[:-1]) / 2
        rounding = np.where(near(middles, self.junctions, 100 * SAME), 3 * SAME, SAME / 10)
        allowed = np.maximum(rounding, self.accuracy)
        astray = lengths(solved[1:, : self.unit.size + 1]) > allowed
        leaps = middles[grid.rough(allowed) | astray]
        return np.asarray(leaps[self.unit.inside(leaps)])

    def _with(self, visits: Sequence[Grid]) -> tuple[Grid, np.ndarray]:
        if self.crossed.any():
            visits = [grid.pick(self._reliable(grid.s).nonzero()[0]) for grid in visits]
        return merged([self.dense, *visits])

    @cached_property
    def _arc(self) -> tuple[Array, float]:
        """The length up to each point of the dense grid, and its longest step."""
        steps = lengths(self.dense.z[1:] - self.dense.z[:-1])
        return np.append(0, steps.cumsum()), steps.max(initial=1e-300)

    def _closest(self, points: Array, reach: float) -> np.ndarray:
        found = np.empty(len(points), np.intp)
        nearest_on(self.dense.z, self._arc[1], np.ascontiguousarray(points), reach, found)
        return found

    def locate(self, points: Array) -> tuple[np.ndarray, Grid]:
        """Which of some equilibria lie on this branch, and where."""
        reach, arc = MAX_STEP / self.subdivisions, self._arc[0]
        nearest = self._closest(points, reach)
        on = nearest >= 0
        grid = self.dense.pick(nearest[on])
        if not on.any():
            return on, grid
        points, length = points.compress(on, axis=0), arc[nearest[on]]
        along = dots(points - grid.z, grid.tangents)
        for _ in range(2):
            length = length + np.where(np.isnan(along), 0, along)
            s = np.interp(length % arc[-1] if self.closed else length, arc, self.dense.s)
            grid = Grid(s, *self.at(s))
            along = dots(points - grid.z, grid.tangents)
            if np.abs(along).max() < SAME / 10:
                break
        across = lengths(points - grid.z - along[:, None] * grid.tangents)
        met = (np.abs(along) < reach / 10) & (across < self.accuracy + np.abs(along) / 100)
        on[on] = met
        return on, grid.pick(met.nonzero()[0])

    def distances(self, points: Array) -> Array:
        """How far some nearby points are from the branch's nearest tangent."""
        _, z, tangents = self.dense.pick(self._closest(points, math.inf))
        along = dots(points - z, tangents)
        across = lengths(points - z - along[:, None] * tangents)
        return np.where(np.abs(along) < MAX_STEP / self.subdivisions, across, np.inf)

    def _hop(self, z: Array) -> bool:
        """Whether the parameter only seems to turn here, between the two legs of a cusp."""
        at_end = near(z[None], [end for end, _ in self.loose_ends], 100 * SAME)[0]
        return bool(at_end and abs(self.unit.tangent(z)[-1]) > 1e-4)

    def special_points(self, visits: Sequence[Grid] = ()) -> dict[str, list[Array]]:
        """The bifurcations, by kind. The search takes in the `visits` besides its own grid."""
        grid, order = self._with(visits)
        folds = batched_zeros(lambda s: self.at(s)[1][:, -1], grid.s, grid.tangents[:, -1], 1e-10)
        pairs: list[float] = []
        reals: list[float] = []
        if self.unit.size > 1:
            (picked, spectrum), s = self._spectrum, grid.s
            if self.unit.size > _THOROUGH:
                s = self.dense.s[picked]
            else:
                spectrum = spectrum.take(order, axis=0, mode="clip")
                if (new := (order >= len(picked)).nonzero()[0]).size:
                    spectrum[new] = self.unit.eigenvalues(grid.z[new])
            pairs, reals = axis_crossings(
                lambda s: self.unit.eigenvalues(self.at(s)[0]), s, spectrum
            )
        # With a symmetry two eigenvalues cross at once, which leaves the orientation as it was.
        steady = self._points(reals if len(reals) > 1 else [])
        double = [a for a, b in combinations(steady, 2) if np.abs(a - b).max() < SAME / 10]
        return {
            "branch_point": [*self.crossings, *double],
            "fold": [z for z in self._points(folds) if not self._hop(z)],
            "hopf": self._points(pairs),
        }
