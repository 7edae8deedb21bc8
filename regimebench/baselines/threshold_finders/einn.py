"""The equilibrium-informed neural network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.random import Generator

from regimebench.baselines.numerics.branch_network import BranchNetwork
from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian
from regimebench.baselines.numerics.optimizers import Evaluation, adam, levenberg_marquardt
from regimebench.baselines.numerics.outline import Outline, longest_outline
from regimebench.baselines.numerics.tanh_network import TanhNetwork
from regimebench.baselines.threshold_finders.separable_surrogate import SeparableSurrogate
from regimebench.baselines.threshold_finders.surrogate import folds_only
from regimebench.contract import Array, Diagram, Samples, System, Threshold, require_count, unknown
from regimebench.systems.continuation import Atlas, UnitSystem, stretches, trace_some

_DEFAULT_ITERATIONS = {"lm": 1000, "adam": 400_000}
_SCOUTED_BRANCHES = 8
# The sketch only picks the branch. The digits come from training on the residual.
_SKETCH_ITERATIONS, _SKETCH_ERROR = 200, 1e-3
# A fit from random weights that strays further than this from the branch is made again.
_CONVERGED = 1e-4
# A point that is off by more than this, as at a corner, gets a network of its own.
_RESOLVED = 1e-5


@dataclass(kw_only=True)
class Einn:
    """An equilibrium-informed neural network (EINN), which learns one branch of equilibria.

    It is a tanh network from one coordinate to the rest and the parameter, trained on the residual.

    Folds are the learned parameter's extrema, never polished by Newton's method. It follows
    one branch, and only where that is a graph over the lead coordinate. Given samples, it runs on
    a separable fit of them.

    Continuation supplies no reported value, but it vetoes extrema that are no folds, such as a
    pitchfork's or a mere wiggle. If the system names no lead or no interval, or training from
    random weights fails, it sketches the longest stretch for training to start on. And where the
    network blurs a point of that stretch, another is trained on a short piece around it.

    Attributes:
        width: Units in each hidden layer.
        layers: Hidden layers.
        nodes: Points at which the residual is taken.
        optimizer: `"lm"`, Levenberg–Marquardt with geodesic acceleration, or the paper's `"adam"`.
        iterations: The most training steps; by default 1,000 for `"lm"`, 400,000 for `"adam"`.
        learning_rate: The step size of `"adam"`.
        target_loss: Training stops below this mean squared residual.
        rescale: Scale inputs and outputs to the box and use Chebyshev nodes. Otherwise use
            physical units, even nodes and one network from random weights, as the paper does.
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
        unit, lead, graph = UnitSystem(system), system.lead, None
        with np.errstate(all="ignore"):
            if lead is not None and system.lead_interval:
                graph = self._from_scratch(unit, lead, system.lead_interval, rng)
            learned = None if graph is None else unit.place(graph.points(graph.nodes))
            atlas = trace_some(system, rng, _SCOUTED_BRANCHES, learned)
            outline = _chosen_outline(atlas)
            if outline and (graph is None or (self.rescale and graph.misfit > _CONVERGED)):
                guided = self._from_outline(atlas.unit, outline, rng)
                graph = graph if graph and graph.misfit < guided.misfit else guided
            if graph is None:
                return Diagram([], [])
            thresholds = list(self._thresholds(graph, atlas, outline, rng))
            z = graph.points(graph.grid)
            branches = graph.unit.branches(z, graph.valid(z, self.tolerance))
        thresholds.sort(key=lambda point: (point.kind, [*point.state, point.parameter][graph.lead]))
        return Diagram(thresholds, branches)

    def _network(self, unit: UnitSystem) -> TanhNetwork:
        return TanhNetwork((1, *[self.width] * self.layers, len(unit.low) - 1))

    def _chebyshev_nodes(self) -> Array:
        return np.asarray((1 - np.cos(np.pi * (np.arange(self.nodes) + 0.5) / self.nodes)) / 2)

    def _from_scratch(
        self, unit: UnitSystem, lead: int, ends: Sequence[float] | Array, rng: Generator
    ) -> BranchNetwork:
        """The fit between two physical values of the lead, from random weights."""
        others, network = np.delete(np.arange(len(unit.low)), lead), self._network(unit)
        interval = (np.array(ends) - unit.low[lead]) / unit.span[lead]
        if self.rescale:
            s = self._chebyshev_nodes()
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
        graph = BranchNetwork(unit, lead, interval, network, weights, input_map, output_map, s)
        return self._trained(graph)

    def _from_outline(self, unit: UnitSystem, outline: Outline, rng: Generator) -> BranchNetwork:
        """The fit of a stretch of branch, starting from a sketch of it."""
        lead, interval, network = outline.lead, outline.interval, self._network(unit)
        if not self.rescale:
            ends = unit.place(outline.z)[[0, -1], lead]
            return self._from_scratch(UnitSystem(unit.system), lead, ends, rng)
        z = outline.spread(self._chebyshev_nodes())
        s, others = (z[:, lead] - interval[0]) / np.ptp(interval), np.delete(z, lead, axis=1)
        low, high = others.min(axis=0), others.max(axis=0)
        output_map = np.array([low + high, np.maximum(high - low, outline.length / 100)]) / 2
        weights = network.fit(
            network.initial_weights(rng, gain=1.7),
            2 * s[:, None] - 1,
            (others - output_map[0]) / output_map[1],
            _SKETCH_ITERATIONS,
            target=_SKETCH_ERROR**2,
        )
        graph = BranchNetwork(unit, lead, interval, network, weights, (-1.0, 2.0), output_map, s)
        gauge = _distance_gauge(unit.slopes(z)) / output_map[1].max()
        return self._trained(graph, gauge)

    def _trained(self, graph: BranchNetwork, gauge: Array | None = None) -> BranchNetwork:
        """The graph after training on the residual, times `gauge [node, n, n]` if given."""
        unit, network, weights, s = graph.unit, graph.network, graph.weights, graph.nodes
        inputs, axes = graph.inputs(s), np.eye(len(unit.low))
        origins = graph.points(s, np.zeros((len(s), len(axes) - 1)))
        directions = graph.output_map[1][:, None] * np.delete(axes, graph.lead, axis=0)
        others = np.delete(np.arange(len(axes)), graph.lead)
        iterations = self.iterations or _DEFAULT_ITERATIONS[self.optimizer]

        def evaluate(weights: Array) -> Evaluation:
            outputs, activations = network.forward(weights, inputs)
            z = origins + outputs.dot(directions)
            errors = unit.residual(z)

            def linearise() -> FactoredJacobian:
                seeds = unit.slopes(z).take(others, axis=-1) * graph.output_map[1]
                seeds = seeds if gauge is None else gauge @ seeds
                return network.jacobian(weights, activations, seeds)

            return errors if gauge is None else (gauge @ errors[..., None])[..., 0], linearise

        if self.optimizer == "adam":
            weights = adam(evaluate, weights, iterations, self.target_loss, self.learning_rate)
        else:
            weights = levenberg_marquardt(evaluate, weights, iterations, self.target_loss)
        return replace(graph, weights=weights)

    def _thresholds(
        self, graph: BranchNetwork, atlas: Atlas, outline: Outline | None, rng: Generator
    ) -> Iterator[Threshold]:
        """The networks' estimate of each true point that they resolve."""
        unit, special = atlas.unit, atlas.special_points
        everything = np.reshape([*chain(*special.values())], (-1, len(unit.low)))

        def estimates(fit: BranchNetwork) -> dict[str, Array]:
            found = fit.bifurcations(self.tolerance)
            shaped = {kind: np.reshape(found[kind], (-1, len(unit.low))) for kind in found}
            return {kind: fit.unit.place(z) for kind, z in shaped.items()}

        for kind, whole in estimates(graph).items():
            true = np.array(special[kind])
            for k, z in enumerate(true):
                places, errors = whole, _errors(unit.locate(whole), true, k)
                windows = outline.close_ups(z, everything) if outline and self.rescale else []
                for window in windows:
                    if errors.min(initial=np.inf) < _RESOLVED:
                        break
                    closer = estimates(self._from_outline(unit, window, rng))[kind]
                    places = np.vstack([places, closer])
                    errors = _errors(unit.locate(places), true, k)
                if errors.min(initial=np.inf) < self.tolerance:
                    *state, parameter = places[errors.argmin()]
                    yield Threshold(kind, parameter, state)


def _chosen_outline(atlas: Atlas) -> Outline | None:
    """Over the system's lead, or any variable, or the parameter if no variable ever moves."""
    unit, system = atlas.unit, atlas.unit.system
    branches = [z[first:stop] for z in atlas.paths() for first, stop in stretches(unit.inside(z))]
    if system.lead is None:
        size = len(system.box)
        return longest_outline(branches, range(size)) or longest_outline(branches, [size])
    ends = np.array(system.lead_interval or system.box[system.lead])
    return longest_outline(branches, [system.lead], unit.locate(ends[:, None])[:, system.lead])


def _distance_gauge(slopes: Array) -> Array:
    """Matrices `[node, n, n]` that turn F into about the distance from the branch.

    Without them a slow equation counts for nothing beside a fast one.
    """
    slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
    sizes = np.median(np.hypot.reduce(slopes, axis=-1), axis=0) + 1e-300
    directions, gains, _ = np.linalg.svd(slopes / sizes[:, None], full_matrices=False)
    gains = np.maximum(gains, np.median(gains, axis=0) / 10) + 1e-300
    return np.asarray(directions.mT / gains[..., None] / sizes)


def _errors(ours: Array, true: Array, k: int) -> Array:
    """How far each of our points is from `true[k]`; infinite if another true one is nearer.

    The parameter is stationary at a fold, so the state's error counts by its square.
    """
    gaps = np.abs(ours[:, None] - true)
    errors = np.maximum(gaps[..., :-1].max(axis=-1) ** 2, gaps[..., -1])
    return np.where(errors.argmin(axis=1) == k, errors[:, k], np.inf)
