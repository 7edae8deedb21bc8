"""Equilibrium-informed networks that are parametrised along the branch."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.linalg import null_space

from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian
from regimebench.baselines.numerics.optimizers import Evaluation, levenberg_marquardt
from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.contract import Array, Diagram, System, require_count
from regimebench.systems.continuation import Curve, UnitSystem, trace_diagram
from regimebench.systems.continuation.curve import SAME, endless

_LONGEST, _SHORTEST, _MAX_ARCS = 0.3, 1e-7, 5000
_CHECKED = np.linspace(0, 1, 41)
_NODES_PER_ARC = 8
# The tangent may turn by about 37° along an arc.
_MIN_ALIGNMENT = 0.8
# An arc starts close to its branch, so its first step needs next to no damping.
_DAMPING = 1e-14


@dataclass(frozen=True)
class _Arc:
    """z(s) = origin + s · chord + network(2s − 1) · across, for s from 0 to 1.

    The chord lies along the branch's tangent at the origin, and `across [n, n + 1]` spans the rest.
    """

    origin: Array
    chord: Array
    across: Array
    network: TanhNetwork
    weights: Array

    def points(self, s: Array, outputs: Array) -> Array:
        return self.origin + s[:, None] * self.chord + outputs @ self.across

    def at(self, s: Array) -> tuple[Array, Array]:
        """Points and unit tangents, `[point, n + 1]`."""
        outputs, slopes = self.network.with_slopes(self.weights, 2 * s[:, None] - 1)
        points, velocity = self.points(s, outputs), self.chord + 2 * slopes[..., 0] @ self.across
        return points, velocity / np.linalg.norm(velocity, axis=1, keepdims=True)

    def passes(self, z: Array) -> float | None:
        """The position at which it meets a point, if it does."""
        s = (z - self.origin) @ self.chord / (self.chord @ self.chord)
        met = 0 < s <= 1 and np.abs(self.at(np.array([s]))[0] - z).max() < SAME
        return float(s) if met else None


def _on_a_branch(unit: UnitSystem, z: Array, tolerance: float) -> bool:
    """Whether all points are near equilibria, and not merely where F is steep, as at a cusp."""
    moves = unit.correction(z)
    alignments = np.sum(unit.linearise(z)[1] * unit.linearise(z + moves)[1], axis=-1)
    return bool(np.linalg.norm(moves, axis=1).max() < tolerance and alignments.min() > 0)


@dataclass(kw_only=True)
class ArclengthEinn:
    """A chain of small EINNs, each a graph over the tangent at the end of the one before.

    So it follows isolas, and branches that are a graph over no coordinate. It starts again from
    each equilibrium that rounds of `starts` random points lead to and no chain has passed.
    Folds and Hopf points are read off the networks, never polished by Newton's method.

    Attributes:
        width: Units in each hidden layer.
        layers: Hidden layers.
        nodes: Points of each arc at which the residual is taken.
        iterations: The most Levenberg–Marquardt steps for an arc.
        tolerance: How far from an equilibrium, as a share of the box, an arc may stray. One that
            strays further is fitted again at half the length.
        starts: Random points in a round.
    """

    width: int = 10
    layers: int = 1
    nodes: int = 16
    iterations: int = 40
    tolerance: float = 1e-8
    starts: int = 256

    def __post_init__(self) -> None:
        for name in ("width", "layers", "nodes", "iterations", "starts"):
            require_count(name, getattr(self, name))

    def find_thresholds(self, system: System, rng: Generator) -> Diagram:
        return trace_diagram(system, rng, self.starts, partial(self._follow, rng=rng))

    def _fit(self, unit: UnitSystem, origin: Array, chord: Array, rng: Generator) -> _Arc:
        size, length = len(origin) - 1, np.linalg.norm(chord)
        network = TanhNetwork((1, *[self.width] * self.layers, size))
        weights = network.initial_weights(rng, gain=1.0)
        # Start on the tangent, so that training ends on this branch and not on a neighbour.
        weights[-(self.width + 1) * size :] = 0
        arc = _Arc(origin, chord, length * null_space(chord[None]).T, network, weights)
        s = (1 - np.cos(np.linspace(0, np.pi, self.nodes))) / 2
        inputs = 2 * s[:, None] - 1
        # Turns F into roughly the error of the network's outputs, however F is scaled.
        slopes = np.nan_to_num(unit.slopes(origin), posinf=0, neginf=0)
        sizes = np.hypot.reduce(slopes, axis=1) + 1e-300
        gauge = np.linalg.pinv(slopes / sizes[:, None] @ arc.across.T) / sizes

        straight = origin + s[:, None] * chord

        def evaluate(weights: Array) -> Evaluation:
            outputs, activations = network.forward(weights, inputs)
            z = straight + outputs.dot(arc.across)

            def linearise() -> FactoredJacobian:
                seeds = gauge @ unit.slopes(z) @ arc.across.T
                return network.jacobian(weights, activations, seeds)

            return unit.residual(z).dot(gauge.T), linearise

        # However loose the tolerance, arcs must meet closely enough to count as one branch.
        target = float(min(self.tolerance, SAME) / length / 10) ** 2 / size
        weights = levenberg_marquardt(evaluate, weights, self.iterations, target, damping=_DAMPING)
        return replace(arc, weights=weights)

    def _chain(
        self, unit: UnitSystem, seed: Array, tangent: Array, rng: Generator
    ) -> tuple[list[_Arc], float | None]:
        """Arcs until the branch leaves the box or ends, or the position at which it closes."""
        arcs: list[_Arc] = []
        origin, length = seed, _LONGEST / 2
        while length > _SHORTEST and unit.inside(origin):
            if len(arcs) > _MAX_ARCS:
                raise endless(f"{_MAX_ARCS:,} arcs")
            arc = self._fit(unit, origin, length * tangent, rng)
            z, tangents = arc.at(_CHECKED)
            if not (
                _on_a_branch(unit, z, self.tolerance)
                and np.abs(z[0] - origin).max() < SAME
                and (tangents @ tangent).min() > _MIN_ALIGNMENT
            ):
                length /= 2
                continue
            if arcs and (closing := arc.passes(seed)):
                return [*arcs, arc], len(arcs) + closing
            arcs.append(arc)
            origin, tangent, length = z[-1], tangents[-1], min(1.3 * length, _LONGEST)
        return arcs, None

    def _follow(self, unit: UnitSystem, seed: Array, rng: Generator) -> Curve:
        direction = unit.tangent(seed)
        ahead, closing = self._chain(unit, seed, direction, rng)
        behind = [] if closing else self._chain(unit, seed, -direction, rng)[0]
        arcs = [(arc, -1) for arc in behind[::-1]] + [(arc, 1) for arc in ahead]

        def along(position: Array | float) -> tuple[Array, Array]:
            """Positions count arcs, from the far end of those behind the seed."""
            flat = np.ravel(position)
            index = np.minimum(flat.astype(int), len(arcs) - 1)
            z, tangents = np.tile(seed, (len(flat), 1)), np.tile(direction, (len(flat), 1))
            for k in np.unique(index[index >= 0]):
                (arc, sense), here = arcs[k], index == k
                z[here], forwards = arc.at(0.5 + sense * (flat[here] - k - 0.5))
                tangents[here] = sense * forwards
            shape = (*np.shape(position), -1)
            return z.reshape(shape), tangents.reshape(shape)

        grid = np.linspace(0, closing or len(arcs), _NODES_PER_ARC * len(arcs) + 1)

        def at(s: Array | float) -> tuple[Array, Array]:
            """The tangents are the Jacobian's: a network's own wiggles would pass for folds."""
            z, forwards = along(np.interp(s, np.arange(len(grid)), grid))
            tangents = unit.tangent(z + np.nan_to_num(unit.correction(z)))
            return z, tangents * np.sign(np.sum(tangents * forwards, axis=-1, keepdims=True))

        crossed = np.zeros(len(grid) - 1, dtype=bool)
        return Curve(unit, along(grid)[0], at, crossed, accuracy=10 * self.tolerance)
