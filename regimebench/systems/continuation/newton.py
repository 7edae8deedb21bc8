"""Following a branch by predicting along its tangent and correcting with Newton's method.

An evaluation of the system costs about as much for dozens of points as for one. So each stride
corrects a whole ladder of points ahead of both ends, and keeps the rungs that join up smoothly.

A node is a row of z, the unit tangent in the direction of travel, and the sign and the logarithm
of the determinant of the scaled slopes and that tangent. The determinant is 0 where branches
cross, and small where they pass.
"""

import math
from typing import Any

import numpy as np

from regimebench.contract import Array
from regimebench.systems.continuation.curve import MAX_STEP, SAME, Curve, endless
from regimebench.systems.continuation.grids import lengths
from regimebench.systems.continuation.kernels import kernel
from regimebench.systems.continuation.unit_system import UnitSystem

_MIN_STEP = 1e-9
# The tangent may turn by about 11° a step.
_MIN_ALIGNMENT = 0.98
# The determinant may change by a factor of 2 a step.
_MAX_CHANGE = math.log(2)
# A step may miss the mean of its ends' tangents by this share of its length.
_MAX_SKEW = 0.03
# Each rung of a ladder is this much farther from the last, up to a little under half a step.
_LADDER, _WIDEST = 1.2 ** np.arange(32), 0.45 * MAX_STEP


def most_steps(unit: UnitSystem) -> int:
    """The limit on the steps along one branch, which cost more in more dimensions."""
    return max(3000, 60_000 // len(unit.low))


@kernel
def _update(z: Array, solved: Array, ahead: Array, planar: bool, nodes: Array) -> float:
    """Take a Newton step of `z` and record the `nodes`. Returns the longest move; 1 if unsteady."""
    size, longest = z.shape[1], 0.0
    for p in range(len(z)):
        lean, drift = 0.0, 0.0
        for k in range(size):
            lean += ahead[p, k] * solved[p, size + k]
            drift += ahead[p, k] * solved[p, k]
        sign, moved, turned = math.copysign(1.0, lean), 0.0, 0.0
        for k in range(size):
            solved[p, k] -= drift / lean * solved[p, size + k] if planar else 0.0
            moved = max(moved, abs(solved[p, k]))
            turned = max(turned, abs(solved[p, size + k] - nodes[p, -2] * nodes[p, size + k]))
        # Just beyond a corner the moves are small too, but they hop from one side to the other.
        steady, defined = turned < 0.1 or moved <= 1e-14, abs(solved[p, 0]) < math.inf
        for k in range(size):
            z[p, k] += solved[p, k] * min(1.0, 0.25 / moved) if defined else 0.0
            nodes[p, k] = z[p, k] if defined and steady and moved < 1e-6 else math.nan
            nodes[p, size + k] = sign * solved[p, size + k]
        nodes[p, -2], nodes[p, -1] = sign, solved[p, -3]
        longest = max(longest, (moved if steady else 1.0) if defined else 0.0)
    return longest


def _correct(unit: UnitSystem, z: Array, ahead: Array, planar: bool = True, most: int = 8) -> Array:
    """The nodes that Newton's method leads to, with z as NaN where it does not converge.

    The direction of travel is about `ahead [point, n + 1]`. If `planar`, each of `z` moves within
    the plane across that direction, and otherwise by the shortest way. `z` is overwritten.
    """
    nodes = np.zeros((len(z), 2 * z.shape[1] + 2))
    nodes[:, -2], nodes[:, z.shape[1]] = 1, 9
    moved = math.inf
    for _ in range(most):
        # The damping is far below any tolerance, but keeps a point on a crossing finite.
        before, moved = moved, _update(z, unit.solve(z, 1e-30), ahead, planar, nodes)
        # Small moves that have stopped shrinking are rounding in F.
        if moved <= 1e-9 or 0.8 * before < moved < 1e-6:
            break
    return nodes


@kernel
def _step(nodes: Array, a: int, b: int) -> tuple[float, bool]:
    """How far node b is ahead of node a, and whether one step may join them."""
    size = nodes.shape[1] // 2 - 1
    along, square, alignment = 0.0, 0.0, 0.0
    for k in range(size):
        chord = nodes[b, k] - nodes[a, k]
        along, square = along + chord * nodes[a, size + k], square + chord * chord
        alignment += nodes[a, size + k] * nodes[b, size + k]
    length, skew = math.sqrt(square), 0.0
    stretch = length / math.sqrt(2 + 2 * alignment)
    for k in range(size):
        miss = nodes[b, k] - nodes[a, k] - stretch * (nodes[a, size + k] + nodes[b, size + k])
        skew += miss * miss
    smooth = alignment > _MIN_ALIGNMENT and math.sqrt(skew) < _MAX_SKEW * length
    # A sudden change of the determinant means another branch nearby, to jump to by mistake.
    alone = nodes[a, -2] == nodes[b, -2] and abs(nodes[b, -1] - nodes[a, -1]) < _MAX_CHANGE
    return along, smooth and length <= MAX_STEP and (alone or length <= SAME)


@kernel
def _climb(nodes: Array, rungs: Array, limits: Array, kept: Any) -> tuple[int, int, int]:
    """Choose steps among `nodes`: the end of the branch, a ladder, and last the other end.

    Returns:
        How many indices of nodes were put in `kept`; the index of the last rung that was reached;
        and after how many of those steps the other end may be the next, or −1.
    """
    count, here, best, meeting, farthest = 0, 0, 0, -1, 0.0
    for j in range(1, len(nodes) - 1):
        along, joins = _step(nodes, here, j)
        if not joins and best != here and rungs[j] - rungs[here] > SAME:
            kept[count], count, here, farthest = best, count + 1, best, 0.0
            along, joins = _step(nodes, here, j)
        if not (joins and along > farthest):
            # A rung on a crossing does not converge, but the next one may.
            if rungs[j] - rungs[here] > SAME:
                break
            continue
        best, farthest = j, along
        along, joins = _step(nodes, here, len(nodes) - 1)
        if meeting < 0 and joins and along <= farthest:
            meeting = count
        outside = False
        for k in range(limits.shape[1]):
            outside |= not limits[0, k] <= nodes[j, k] <= limits[1, k]
        if outside:
            break
    if best != here:
        kept[count], count = best, count + 1
    return count, best, meeting


class _End:
    """One end of a branch as it is traced.

    Attributes:
        trail: Its nodes so far, in pieces.
        gap: The distance to the first rung of its next ladder.
    """

    def __init__(self, start: Array) -> None:
        self.trail, self.gap = [start], _WIDEST / 4

    @property
    def node(self) -> Array:
        return self.trail[-1][-1:]

    def ladder(self) -> Array:
        """The distances of the rungs, after a 0 for the end itself."""
        rungs = np.zeros(len(_LADDER) + 1)
        np.minimum(self.gap * _LADDER, _WIDEST).cumsum(out=rungs[1:])
        return rungs

    def climb(self, unit: UnitSystem, rungs: Array, nodes: Array, other: Array) -> bool:
        """Take the steps among the corrected rungs, and say if they reach the `other` end."""
        size, kept = unit.size + 1, np.empty(len(rungs), np.intp)
        nodes = np.concatenate([self.node, nodes, other])
        nodes[-1, size:-1] *= -1
        count, best, meeting = _climb(nodes, rungs, unit.limits, kept)
        if meeting >= 0:
            last = nodes[kept[meeting - 1] if meeting else 0, None]
            z, tangent, goal = last[:, :size], last[:, size:-2].copy(), other[:, :size]
            landing = _correct(unit, z + np.sum((goal - z) * tangent) * tangent, tangent)
            if np.abs(landing[:, :size] - goal).max() < 1e-6:
                self.trail.append(nodes[[*kept[:meeting], -1]])
                return True
        if count:
            self.trail.append(nodes[kept[:count]])
        if best == len(_LADDER):
            self.gap = rungs[-1] - rungs[-2]
        else:
            # The steps over a crossing must not be much shorter than they have to be.
            failed = rungs[best + 1] - rungs[best]
            self.gap = max(failed / (3 if count else 16), min(failed, SAME) / 2.5)
        if count and not unit.inside(self.node[0, :size]):
            self.gap = 0.0
        return False


def _march(unit: UnitSystem, start: Array) -> Array:
    """The nodes from one end to the other, where the branch leaves the box, stops or closes."""
    size, most = unit.size + 1, most_steps(unit)
    reverse = np.ones(start.shape[1])
    reverse[size:-1] = -1
    ends, closed = [_End(start), _End(start * reverse)], False
    going = ends if unit.inside(start[0, :size]) else []
    low, high = unit.ends[0] - MAX_STEP, unit.ends[1] + MAX_STEP
    while not closed and (going := [end for end in going if end.gap > _MIN_STEP / 2]):
        rungs = np.array([end.ladder() for end in going])
        tips = np.array([end.node for end in going])
        ahead = tips[..., size:-2].repeat(len(_LADDER), axis=1)
        guesses = np.minimum(np.maximum(tips[..., :size] + rungs[:, 1:, None] * ahead, low), high)
        nodes = _correct(unit, guesses.reshape(-1, size), ahead.reshape(-1, size), False, 4)
        for k, end in enumerate(going):
            own = nodes[k * len(_LADDER) : (k + 1) * len(_LADDER)]
            if closed := end.climb(unit, rungs[k], own, ends[end is ends[0]].node):
                break
            if sum(map(len, end.trail)) > most:
                raise endless(f"{most:,} steps")
    forwards, backwards = (np.concatenate(end.trail) for end in ends)
    return np.concatenate([backwards[:0:-1] * reverse, forwards])


def newton_curve(unit: UnitSystem, seed: Array) -> Curve:
    """The branch through an equilibrium, by predicting along its tangent and correcting."""
    size = unit.size + 1
    nodes = _march(unit, _correct(unit, seed[None].copy(), np.zeros((1, size)), planar=False))
    points, tangents = nodes[:, :size].copy(), nodes[:, size:-2]
    chords = points[1:] - points[:-1]
    length = lengths(chords)[:, None]
    first, second = tangents[:-1] * length, tangents[1:] * length
    cubics = np.array(
        [points[:-1], first, 3 * chords - 2 * first - second, first + second - 2 * chords, chords]
    )

    def at(s: Array | float) -> tuple[Array, Array]:
        """Corrected from a cubic through the neighbouring nodes."""
        s = np.asarray(s, float)
        k = np.minimum(s.ravel().astype(int), len(chords) - 1)
        u, (a, b, c, d, chord) = (s.ravel() - k).repeat(size).reshape(-1, size), cubics.take(k, 1)
        found = _correct(unit, a + u * (b + u * (c + u * d)), chord)
        return found[:, :size].reshape(*s.shape, size), found[:, size:-2].reshape(*s.shape, size)

    # Rounding in F, which a fit with large weights amplifies, blurs the branch by this much.
    blur = np.sort(np.fmax(lengths(unit.correction(points)), 0))[3 * len(points) // 4]
    return Curve(unit, points, at, nodes[1:, -2] != nodes[:-1, -2], max(1e-8, 30 * blur))
