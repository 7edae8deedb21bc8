"""Multi-start pseudo-arclength continuation, and the bifurcations along a curve of equilibria.

Everything here works on points z = (state, parameter) scaled to the unit box.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from regimebench.contract import Array, Branch, Diagram, System, Threshold

_MAX_STEP, _MIN_STEP, _MAX_STEPS = 0.05, 1e-8, 5000
# The tangent may turn by about 11° a step.
_MIN_ALIGNMENT = 0.98
# Two branches that pass closer than this are taken to cross.
_CROSSING_STEP = 1e-5
_EDGE = 1e-7


class UnitSystem:
    """A system on the unit box of its state and parameter."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.low, self.span = system.bounds[:, 0], np.diff(system.bounds)[:, 0]

    def physical(self, z: Array) -> tuple[Array, Array]:
        """State and parameter in the system's own units."""
        x = self.low + self.span * z
        return x[..., :-1], x[..., -1]

    def residual(self, z: Array) -> Array:
        return np.asarray(self.system.residual(*self.physical(z)))

    def slopes(self, z: Array) -> Array:
        """∂F/∂z, `[..., n, n + 1]`."""
        x = self.physical(z)
        parts = self.system.jacobian(*x), self.system.parameter_derivative(*x)[..., None]
        return np.asarray(np.concatenate(parts, axis=-1) * self.span)

    def linearise(self, z: Array) -> tuple[Array, Array]:
        """F and ∂F/∂z, with each equation scaled to a gradient of length 1."""
        slopes = self.slopes(z)
        norms = np.sqrt((slopes * slopes).sum(axis=-1)) + 1e-300
        return self.residual(z) / norms, slopes / norms[..., None]

    def correction(self, z: Array) -> Array:
        """The shortest move that solves the linearised equations, `[..., n + 1]`."""
        values, slopes = self.linearise(z)
        gram = slopes @ slopes.mT + 1e-14 * np.eye(values.shape[-1])
        return np.asarray(-(slopes.mT @ np.linalg.solve(gram, values[..., None]))[..., 0])

    def tangent(self, z: Array) -> Array:
        """A unit vector along the branch through one equilibrium."""
        return np.asarray(np.linalg.svd(self.linearise(z)[1])[2][-1])

    def eigenvalues(self, z: Array) -> np.ndarray:
        """Those of ∂F/∂state, in descending order of their real parts."""
        jacobian = np.nan_to_num(self.system.jacobian(*self.physical(z)), posinf=0, neginf=0)
        return np.sort_complex(np.linalg.eigvals(jacobian))[..., ::-1]

    def threshold(self, kind: str, z: Array) -> Threshold:
        state, parameter = self.physical(z)
        return Threshold(kind, float(parameter), state)

    def branches(self, z: Array, keep: np.ndarray) -> list[Branch]:
        """The unbroken stretches of the points `z [point, n + 1]` that are marked `keep`."""
        pieces = [z[first:stop] for first, stop in stretches(keep)]
        return [
            Branch(*self.physical(piece)[::-1], self.eigenvalues(piece)[:, 0].real < 0)
            for piece in pieces
        ]


def inside(z: Array, margin: float = _EDGE) -> np.ndarray:
    """Which points lie in the unit box, widened by `margin`."""
    return np.asarray((np.abs(z - 0.5) <= 0.5 + margin).all(axis=-1))


def stretches(flags: np.ndarray) -> np.ndarray:
    """The first index and the stop of each run of True, `[run, 2]`."""
    return np.flatnonzero(np.diff(np.pad(flags, 1))).reshape(-1, 2)


def zeros(function: Callable[[float], float], grid: Array, values: Array, noise: float) -> Array:
    """Where `function` changes sign, from its `values` on `grid` that exceed `noise`."""
    clear = np.abs(values) > noise
    grid, signs = grid[clear], np.sign(values[clear])
    roots = []
    for k in np.flatnonzero(np.diff(signs)):
        try:
            roots.append(brentq(function, grid[k], grid[k + 1], xtol=1e-13))
        except (ValueError, RuntimeError):
            # The function is singular or mere rounding here, so this is no regular zero.
            continue
    return np.array(roots)


def hopf_points(
    unit: UnitSystem, curve: Callable[[float], Array], grid: Array, z: Array
) -> list[Array]:
    """Where a complex pair crosses the imaginary axis along `curve`, which is `z` on `grid`.

    Real parts in sorted order are continuous, and a neutral saddle changes the sign of none.
    """
    if z.shape[1] < 3 or not len(z):
        return []
    spectrum, found = unit.eigenvalues(z), []
    noise = 1e-12 * np.median(np.abs(spectrum).max(axis=1))
    for k in range(spectrum.shape[1]):

        def eigenvalue(s: float, k: int = k) -> complex:
            return complex(unit.eigenvalues(curve(s))[k])

        roots = zeros(lambda s: eigenvalue(s).real, grid, spectrum[:, k].real, noise)
        found += [
            curve(s) for s in roots if eigenvalue(s).imag > 1e3 * abs(eigenvalue(s).real) + noise
        ]
    return found


def _correct(unit: UnitSystem, z: Array, normal: Array) -> tuple[Array, Array, Array]:
    """Newton's method within the plane through `z` across `normal`.

    Returns:
        The equilibrium (NaN without convergence), the unit tangent, and the curve's orientation,
        a sign that flips only where branches cross.
    """
    size = z.shape[-1]
    sides = np.zeros((*z.shape, 2))
    sides[..., -1, 1] = 1
    # Far below any tolerance, but it keeps a point exactly on a crossing from raising.
    nudge = 1e-15 * np.eye(size)
    for _ in range(8):
        sides[..., :-1, 0], slopes = unit.linearise(z)
        matrix = np.concatenate([slopes, normal[..., None, :]], axis=-2) + nudge
        solution = np.linalg.solve(matrix, sides)
        z = z - solution[..., 0]
        moved = np.abs(solution[..., 0]).max(axis=-1, keepdims=True)
        if not (moved > 1e-9).any():
            break
    tangent = solution[..., 1] / np.linalg.norm(solution[..., 1], axis=-1, keepdims=True)
    return (
        np.where(moved < 1e-6, z, np.nan),
        tangent,
        np.sign(np.linalg.det(matrix)),
    )


_Node = tuple[Array, Array, Array]


def _march(unit: UnitSystem, start: _Node) -> tuple[list[_Node], bool]:
    """Follow a branch until it leaves the box, ends, or closes. Also says whether it closed."""
    nodes, step = [start], _MAX_STEP / 4
    while step > _MIN_STEP and len(nodes) < _MAX_STEPS and inside(nodes[-1][0]):
        z, tangent, orientation = nodes[-1]
        ahead = (start[0] - z) @ tangent
        returning = ahead > _MIN_ALIGNMENT * np.linalg.norm(start[0] - z) and ahead <= step
        guess = z + (ahead if returning else step) * tangent
        node = _correct(unit, guess, tangent)
        smooth = node[1] @ tangent > _MIN_ALIGNMENT and np.linalg.norm(node[0] - guess) < step / 5
        if not smooth or (node[2] != orientation and step > _CROSSING_STEP):
            step /= 2
            continue
        nodes.append(node)
        if returning and np.abs(node[0] - start[0]).max() < 1e-6:
            return nodes, True
        step = min(1.5 * step, _MAX_STEP)
    return nodes, False


@dataclass(frozen=True)
class Curve:
    """A traced branch, through `nodes [node, n + 1]` that are at most 0.05 apart.

    Attributes:
        at: Points and unit tangents at positions from 0 to the last node's index.
        crossed: Whether another branch crosses this one, between each two nodes.
    """

    unit: UnitSystem
    nodes: Array
    at: Callable[[Array | float], tuple[Array, Array]]
    crossed: np.ndarray

    @property
    def subdivisions(self) -> int:
        """Grid points a step. In many dimensions a step moves each coordinate very little."""
        return int(np.clip(256 // self.nodes.shape[1], 1, 16))

    @cached_property
    def dense(self) -> tuple[Array, Array, Array]:
        """Positions, points and tangents on a grid finer than the steps."""
        grid = np.arange((len(self.nodes) - 1) * self.subdivisions + 1) / self.subdivisions
        grid = grid[~np.append(self.crossed, False)[grid.astype(int)] | (grid % 1 == 0)]
        z, tangents = self.at(grid)
        converged = np.isfinite(z).all(axis=1)
        return grid[converged], z[converged], tangents[converged]

    def covers(self, points: Array) -> np.ndarray:
        _, z, tangents = self.dense
        nearest = cdist(points, z).argmin(axis=1)
        offsets, tangents = points - z[nearest], tangents[nearest]
        along = np.sum(offsets * tangents, axis=1, keepdims=True)
        across = np.linalg.norm(offsets - along * tangents, axis=1)
        return np.asarray(
            (np.abs(along[:, 0]) < _MAX_STEP / self.subdivisions)
            & (across < 5e-3 / self.subdivisions**2)
        )

    def special_points(self) -> dict[str, list[Array]]:
        grid, z, tangents = self.dense
        folds = zeros(lambda s: float(self.at(s)[1][-1]), grid, tangents[:, -1], 1e-10)
        return {
            "branch_point": list((self.nodes[:-1] + self.nodes[1:])[self.crossed] / 2),
            "fold": [self.at(s)[0] for s in folds],
            "hopf": hopf_points(self.unit, lambda s: self.at(s)[0], grid, z),
        }


def _newton_curve(unit: UnitSystem, seed: Array) -> Curve:
    """The branch through an equilibrium, by predicting along its tangent and correcting."""
    z, tangent, orientation = _correct(unit, seed, unit.tangent(seed))
    nodes, closed = _march(unit, (z, tangent, orientation))
    if not closed:
        behind, _ = _march(unit, (z, -tangent, -orientation))
        nodes = [(z, -tangent, -sign) for z, tangent, sign in behind[:0:-1]] + nodes
    points, tangents, orientations = map(np.array, zip(*nodes, strict=True))

    def at(s: Array | float) -> tuple[Array, Array]:
        """Corrected from a cubic through the neighbouring nodes."""
        k = np.minimum(np.asarray(s).astype(int), len(points) - 2)
        u = np.asarray(s - k)[..., None]
        chord = points[k + 1] - points[k]
        length = np.linalg.norm(chord, axis=-1, keepdims=True)
        first, second = tangents[k] * length - chord, tangents[k + 1] * length - chord
        guess = points[k] + u * chord + u * (1 - u) * ((1 - u) * first - u * second)
        return _correct(unit, guess, chord / length)[:2]

    return Curve(unit, points, at, np.diff(orientations) != 0)


def _seeds(unit: UnitSystem, count: int, rng: Generator) -> Array:
    """Equilibria reached from random points, by damped Gauss–Newton steps within the box."""
    z, found = rng.random((count, len(unit.low))), []
    for _ in range(40):
        move = unit.correction(z)
        size = np.abs(move).max(axis=1)
        found.append(z[size < 1e-8])
        going = size >= 1e-8
        z = np.clip(z + move * np.minimum(1, 0.25 / size)[:, None], 0, 1)[going]
        if not len(z):
            break
    seeds = np.concatenate(found)
    return np.compress(np.abs(unit.linearise(seeds)[0]).max(axis=1) < 1e-7, seeds, axis=0)


def trace_diagram(
    system: System,
    rng: Generator,
    starts: int = 256,
    follow: Callable[[UnitSystem, Array], Curve] = _newton_curve,
) -> Diagram:
    """Every branch that one of `starts` random points leads to, with its bifurcations.

    The kinds are `"fold"`, `"hopf"` and, where branches cross, `"branch_point"`. Two bifurcations
    of a kind that lie within 0.3% of the box of each other along a branch can be missed.
    `follow` traces the branch through an equilibrium.
    """
    unit = UnitSystem(system)
    found: dict[str, list[Array]] = {"branch_point": [], "fold": [], "hopf": []}
    branches = []
    with np.errstate(all="ignore"):
        seeds = _seeds(unit, starts, rng)
        while len(seeds):
            curve, seeds = follow(unit, seeds[0]), seeds[1:]
            if len(curve.nodes) < 2:
                continue
            seeds = seeds[~curve.covers(seeds)]
            branches += unit.branches(curve.dense[1], inside(curve.dense[1]))
            for kind, points in curve.special_points().items():
                found[kind] += [z for z in points if inside(z)]

    def near(z: Array, others: list[Array], radius: float) -> bool:
        return any(np.abs(z - other).max() < radius for other in others)

    # The side branch of a pitchfork turns at the crossing, but that is no fold.
    found["fold"] = [z for z in found["fold"] if not near(z, found["branch_point"], 1e-3)]
    thresholds = [
        unit.threshold(kind, z)
        for kind, points in found.items()
        for k, z in enumerate(points)
        if not near(z, points[:k], 1e-3 if kind == "branch_point" else 1e-5)
    ]
    return Diagram(sorted(thresholds, key=lambda point: point.parameter), branches)
