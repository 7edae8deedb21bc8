"""The equilibrium-informed neural network."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from regimebench.baselines.optimizers import adam, levenberg_marquardt
from regimebench.baselines.separable_surrogate import SeparableSurrogate
from regimebench.baselines.surrogate import folds_only
from regimebench.baselines.tanh_network import TanhNetwork
from regimebench.continuation import UnitSystem, hopf_points, inside, stretches, zeros
from regimebench.contract import Array, Diagram, Samples, System, require_count, unknown

_DEFAULT_ITERATIONS = {"lm": 1000, "adam": 400_000}
_GRID = np.linspace(0, 1, 1001)
_SCOUTING_ROUNDS, _SCOUTING_ITERATIONS = 4, 25


@dataclass(frozen=True)
class _Graph:
    """A branch as a network from the lead coordinate to the others and the parameter.

    Position s runs from 0 to 1 over `interval`, a part of the unit box's side. The network reads
    `input_map[0] + input_map[1] · s`, and its outputs are `(z − output_map[0]) / output_map[1]`.
    """

    unit: UnitSystem
    lead: int
    interval: Array
    network: TanhNetwork
    weights: Array
    input_map: tuple[float, float]
    output_map: Array

    def inputs(self, s: Array) -> Array:
        return self.input_map[0] + self.input_map[1] * s[:, None]

    def points(self, s: Array, outputs: Array | None = None) -> Array:
        """The branch in the unit box, `[point, n + 1]`."""
        outputs = self.network(self.weights, self.inputs(s)) if outputs is None else outputs
        others = self.output_map[0] + self.output_map[1] * outputs
        lead = self.interval[0] + (self.interval[1] - self.interval[0]) * s[:, None]
        return np.hstack([others[:, : self.lead], lead, others[:, self.lead :]])

    def parameter_slope(self, s: Array) -> Array:
        return self.network.input_jacobian(self.weights, self.inputs(s))[:, -1, 0]

    def valid(self, z: Array, tolerance: float) -> np.ndarray:
        """Which points lie in the box, within `tolerance` of an equilibrium."""
        return np.asarray(
            inside(z) & (np.linalg.norm(self.unit.correction(z), axis=-1) < tolerance)
        )


@dataclass(kw_only=True)
class Einn:
    """A tanh network from one coordinate to the rest and the parameter, trained on the residual.

    Folds are the learned parameter's extrema, never polished by Newton's method. It follows
    one branch, and only where that is a graph over the lead coordinate. If the system names no
    lead or no interval, short fits choose them. Given samples, it runs on a separable fit of them.

    Attributes:
        nodes: Points at which the residual is taken.
        optimizer: `"lm"`, Levenberg–Marquardt with geodesic acceleration, or the paper's `"adam"`.
        iterations: The most training steps; by default 1,000 for `"lm"`, 400,000 for `"adam"`.
        learning_rate: Adam's.
        target_loss: Training stops below this mean squared residual.
        rescale: Scale inputs and outputs to the box and use Chebyshev nodes. Otherwise use
            physical units and even nodes, as the paper does.
        tolerance: How far from an equilibrium, as a share of the box, a reported point may lie.
    """

    width: int = 10
    layers: int = 4
    nodes: int = 64
    optimizer: str = "lm"
    iterations: int | None = None
    learning_rate: float = 1e-3
    target_loss: float = 0.0
    rescale: bool = True
    tolerance: float = 0.01

    presets = {"equilibrium-sparse": {"iterations": 60}, "equilibrium-noisy": {"iterations": 60}}
    recipes = {"paper": {"optimizer": "adam", "rescale": False, "target_loss": 2e-10}}

    def __post_init__(self) -> None:
        if self.optimizer not in _DEFAULT_ITERATIONS:
            raise unknown("optimizer", str(self.optimizer), _DEFAULT_ITERATIONS)
        for name in ("width", "layers", "nodes"):
            require_count(name, getattr(self, name))

    def infer_thresholds(self, samples: Samples, rng: Generator) -> Diagram:
        preset = SeparableSurrogate.presets["equilibrium-noisy"] if samples.noise else {}
        surrogate = SeparableSurrogate(**preset)
        return folds_only(self.find_thresholds(surrogate.surrogate(samples, rng), rng))

    def find_thresholds(self, system: System, rng: Generator) -> Diagram:
        unit = UnitSystem(system)
        with np.errstate(all="ignore"):
            if system.lead is not None and system.lead_interval:
                lead = system.lead
                interval = (np.array(system.lead_interval) - unit.low[lead]) / unit.span[lead]
            else:
                leads = range(len(system.box)) if system.lead is None else [system.lead]
                scouted = {lead: self._scout(unit, lead, rng) for lead in leads}
                lead = max(scouted, key=lambda lead: scouted[lead][0])
                interval = scouted[lead][1]
            iterations = self.iterations or _DEFAULT_ITERATIONS[self.optimizer]
            return self._diagram(self._fit(unit, lead, interval, iterations, rng))

    def _scout(self, unit: UnitSystem, lead: int, rng: Generator) -> tuple[float, Array]:
        """The length of branch that is a graph over a coordinate, and the interval that it covers.

        Nodes beyond a branch's end have no solution and spoil the fit, so each round drops some.
        """
        interval, length, scout = np.array([0.0, 1.0]), 0.0, Einn(nodes=32)
        for _ in range(_SCOUTING_ROUNDS):
            graph = scout._fit(unit, lead, interval, _SCOUTING_ITERATIONS, rng)
            z = graph.points(_GRID[::5])
            valid = graph.valid(z, 2 * self.tolerance)
            if valid.sum() < 2:
                continue
            pieces = [np.diff(z[first:stop], axis=0) for first, stop in stretches(valid)]
            length = sum(np.linalg.norm(piece, axis=1).sum() for piece in pieces)
            interval = z[valid, lead][[0, -1]]
            if valid.mean() > 0.98:
                break
        return length, interval

    def _fit(
        self, unit: UnitSystem, lead: int, interval: Array, iterations: int, rng: Generator
    ) -> _Graph:
        others = np.delete(np.arange(len(unit.low)), lead)
        network = TanhNetwork((1, *[self.width] * self.layers, len(others)))
        if self.rescale:
            s = (1 - np.cos(np.pi * (np.arange(self.nodes) + 0.5) / self.nodes)) / 2
            input_map, output_map = (-1.0, 2.0), np.full((2, len(others)), 0.5)
        else:
            s = np.linspace(0, 1, self.nodes)
            first, last = unit.low[lead] + unit.span[lead] * interval
            input_map = first, last - first
            output_map = (np.array([-unit.low, np.ones_like(unit.low)]) / unit.span)[:, others]
        weights = network.initial_weights(rng, gain=1.7 if self.rescale else 1.0)
        if self.rescale:
            # Start on the box's centre line, where the equations are surely defined.
            weights[-(self.width + 1) * len(others) :] *= 0.1
        graph = _Graph(unit, lead, interval, network, weights, input_map, output_map)
        inputs = graph.inputs(s)

        def residuals(weights: Array) -> Array:
            return unit.residual(graph.points(s, network(weights, inputs))).ravel()

        def forward(weights: Array) -> tuple[list[Array], Array, Array]:
            """The activations, F, and its derivatives by the network's outputs."""
            values = network.activations(weights, inputs)
            z = graph.points(s, values[-1])
            return values, unit.residual(z), unit.slopes(z)[..., others] * output_map[1]

        def linearise(weights: Array) -> tuple[Array, Array]:
            values, errors, seeds = forward(weights)
            return errors.ravel(), network.weight_jacobian(weights, values, seeds)

        def objective(weights: Array) -> tuple[float, Array]:
            values, errors, seeds = forward(weights)
            pull = (errors[:, None] @ seeds)[:, 0] * (2 / errors.size)
            return np.vdot(errors, errors) / errors.size, network.gradient(weights, values, pull)

        if self.optimizer == "adam":
            weights = adam(objective, weights, iterations, self.target_loss, self.learning_rate)
        else:
            weights = levenberg_marquardt(
                residuals, linearise, weights, iterations, self.target_loss
            )
        return replace(graph, weights=weights)

    def _diagram(self, graph: _Graph) -> Diagram:
        def at(s: float) -> Array:
            return np.asarray(graph.points(np.array([s]))[0])

        z, slopes = graph.points(_GRID), graph.parameter_slope(_GRID)
        valid = graph.valid(z, self.tolerance)
        turns = zeros(lambda s: graph.parameter_slope(np.array([s]))[0], _GRID, slopes, 1e-10)
        found = [("fold", at(s)) for s in turns]
        found += [("hopf", point) for point in hopf_points(graph.unit, at, _GRID[valid], z[valid])]
        thresholds = [
            graph.unit.threshold(kind, point)
            for kind, point in found
            if graph.valid(point, self.tolerance)
        ]
        return Diagram(thresholds, graph.unit.branches(z, valid))
