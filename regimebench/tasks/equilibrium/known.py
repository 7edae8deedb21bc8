"""The equilibrium tasks that give the model the equations."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, Diagram, System, ThresholdFinder
from regimebench.contract.equilibria import BatchedFunction
from regimebench.metrics.thresholds import ERROR_FLOOR
from regimebench.tasks.equilibrium import audit, catalogue, scoring
from regimebench.tasks.frozen import PUBLIC_SEED, Evidence, FrozenTask
from regimebench.tasks.interface import Measurement, Outcome, generator

if TYPE_CHECKING:
    from regimebench.tasks.charts import Chart

_log = logging.getLogger(__name__)

_PAPER_SYSTEMS = ("scheffer", "may", "amyloid")
# Dev and private data multiply each constant by a factor within this of 1.
_VARIATION = 0.05


@dataclass(frozen=True, kw_only=True)
class KnownEquationsTask(FrozenTask):
    """Find the bifurcations of `kinds` in each of the named `systems`."""

    family: str = "equilibrium"
    systems: tuple[str, ...]
    kinds: tuple[str, ...]

    methods = ("find_thresholds",)

    @property
    def protocol(self) -> str:
        equations = json.dumps([catalogue.SYSTEMS[name] for name in self.systems]).encode()
        record = json.loads(super().protocol) | {"equations": hashlib.sha256(equations).hexdigest()}
        return json.dumps(record, sort_keys=True)

    def build(self, rng: Generator, device: str) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name in self.systems:
            _log.info("continuing %s", name)
            public = _solved(
                name, np.array([*catalogue.SYSTEMS[name]["constants"].values()], float)
            )
            for split in ("test", "dev"):
                same = split == "test" and self.data_seed == PUBLIC_SEED
                solved = public if same else _variant(name, public, rng)
                arrays |= {f"{split}/{name}/{key}": value for key, value in solved.items()}
        return arrays

    def load_data(self, seed: int = 0, split: str = "test") -> dict[str, System]:
        """The systems, by name."""
        return {
            name: _system(name, self.arrays[f"{split}/{name}/constants"]) for name in self.systems
        }

    def _problems(self, systems: dict[str, System], split: str) -> list[scoring.Problem]:
        return [
            scoring.Problem(
                name,
                system.bounds,
                self.arrays[f"{split}/{name}/truth"],
                self.arrays[f"{split}/{name}/outline"],
                system.lead or 0,
            )
            for name, system in systems.items()
        ]

    def score(self, model: ThresholdFinder, seed: int, split: str) -> Outcome:
        named = self.load_data(seed, split)
        problems = self._problems(named, split)
        return examine(model, list(named.values()), problems, self.kinds, (self.name, seed))

    def audit(self, outcome: Outcome) -> Iterator[str]:
        return audit.problems(outcome, self._problems(self.load_data(), "test"), self.kinds)

    def charts(self, evidence: Evidence, truth: Evidence) -> "list[Chart]":
        from regimebench.tasks.equilibrium import figures

        return figures.charts(evidence)

    def reference(self, seed: int, split: str) -> Outcome:
        problems = self._problems(self.load_data(seed, split), split)
        diagrams = [problem.true_diagram() for problem in problems]
        return scoring.grade(problems, diagrams, self.kinds, ERROR_FLOOR)


def examine(
    model: ThresholdFinder,
    systems: Sequence[System],
    problems: Sequence[scoring.Problem],
    kinds: Sequence[str],
    labels: tuple[str, int],
) -> Outcome:
    """Give the model each system, with a generator made from `labels`, and grade its diagrams."""
    evaluations = Counter(residual_evaluations=0, jacobian_evaluations=0)

    def solve(k: int) -> Diagram:
        rng = generator(*labels, "system", k)
        return model.find_thresholds(_counting(systems[k], evaluations), rng)

    source = f"{model.__class__.__name__}.find_thresholds"
    diagrams, message = scoring.collect(problems, solve, source)
    outcome = scoring.grade(problems, diagrams, kinds, ERROR_FLOOR)
    extra = dict(evaluations) | _branch_quality(systems, diagrams)
    return Outcome(
        [*outcome.measurements, *(Measurement(name, value) for name, value in extra.items())],
        message or outcome.message,
        outcome.evidence,
    )


def tabulated(system: System, diagram: Diagram) -> dict[str, Array]:
    """What is stored of a system's true diagram."""
    return {
        "truth": catalogue.to_table(diagram.thresholds, len(system.box)),
        "outline": catalogue.outline(diagram, system.lead or 0),
    }


def _system(name: str, constants: Array) -> System:
    names = catalogue.SYSTEMS[name]["constants"]
    return catalogue.system(name, **dict(zip(names, constants, strict=True)))


def _solved(name: str, constants: Array) -> dict[str, Array]:
    system = _system(name, constants)
    return {"constants": constants} | tabulated(system, catalogue.true_diagram(system))


def _variant(name: str, public: dict[str, Array], rng: Generator) -> dict[str, Array]:
    """Other constants, redrawn until there are as many folds and Hopf points as before."""
    while True:
        factors = 1 + rng.uniform(-_VARIATION, _VARIATION, len(public["constants"]))
        solved = _solved(name, public["constants"] * factors)
        if sorted(solved["truth"][:, 0]) == sorted(public["truth"][:, 0]):
            return solved


def _counting(system: System, evaluations: Counter[str]) -> System:
    """A copy that counts the points it is evaluated at. ∂F/∂parameter counts as a residual."""

    def counted(function: BatchedFunction, name: str, entries: int) -> BatchedFunction:
        def evaluate(state: Any, parameter: Any) -> Any:
            values = function(state, parameter)
            evaluations[name] += len(values.reshape(-1)) // entries
            return values

        if hasattr(function, "nonzeros"):
            formulas: Any = function

            def nonzeros(state: Array, parameter: Array) -> Any:
                evaluations[name] += len(state)
                return formulas.nonzeros(state, parameter)

            vars(evaluate).update(nonzeros=nonzeros, slots=formulas.slots)
        return evaluate

    size = len(system.box)
    return replace(
        system,
        box=system.box.copy(),
        residual=counted(system.residual, "residual_evaluations", size),
        jacobian=counted(system.jacobian, "jacobian_evaluations", size**2),
        parameter_derivative=counted(system.parameter_derivative, "residual_evaluations", size),
    )


def _branch_quality(systems: Sequence[System], diagrams: Sequence[Diagram]) -> dict[str, float]:
    """The branches' median distance from equilibrium, and their share of right stabilities."""
    from regimebench.systems.continuation import UnitSystem

    distances, agreements = [], []
    for unit, diagram in zip(map(UnitSystem, systems), diagrams, strict=True):
        for branch in diagram.branches:
            z = (np.column_stack([branch.state, branch.parameter]) - unit.low) / unit.span
            with np.errstate(all="ignore"):
                distances += np.linalg.norm(unit.correction(z), axis=1).tolist()
                agreements += ((unit.eigenvalues(z)[:, 0].real < 0) == branch.stable).tolist()
    if not distances:
        return {}
    return {
        "branch_residual": float(np.median(distances)),
        "branch_stability": float(np.mean(agreements)),
    }


PAPER = KnownEquationsTask(
    name="equilibrium-paper",
    summary="The folds of three systems, equations given",
    systems=_PAPER_SYSTEMS,
    kinds=("fold",),
)
CATALOGUE = KnownEquationsTask(
    name="equilibrium-catalogue",
    summary="Folds and Hopf points of 15 systems, equations given",
    systems=tuple(name for name in catalogue.SYSTEMS if name not in _PAPER_SYSTEMS),
    kinds=catalogue.KINDS,
)
