"""The Holstein tasks: their data, their anchors and the order of their queries."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from regimebench.contract import Array, Forecaster, Query, Trajectories, UsageError, require_count
from regimebench.metrics.climate import CLIMATE_METRICS, resampled_errors
from regimebench.systems.holstein.simulator import simulate
from regimebench.tasks.auditing import rows_of
from regimebench.tasks.frozen import Evidence, FrozenTask
from regimebench.tasks.holstein import audit, ensembles, scoring
from regimebench.tasks.holstein.ensembles import CONTEXT as CONTEXT
from regimebench.tasks.holstein.evidence import climate_evidence, skill_evidence
from regimebench.tasks.holstein.scoring import INTERVAL as INTERVAL
from regimebench.tasks.interface import Measurement, Outcome, generator
from regimebench.tasks.questions import ask, held, scalar_series

if TYPE_CHECKING:
    from regimebench.tasks.charts import Chart

_log = logging.getLogger(__name__)

_START, _SAMPLES = 1000.0, 1233
_GUESS_STEPS = 96
# The anchors come from this many ensembles, drawn from a pool this many times the test set.
_ANCHOR_DRAWS, _POOL_FACTOR = 400, 8
# The largest Lyapunov exponent, by (sites, coupling, adiabatic).
LYAPUNOV_EXPONENTS = {(32, 0.67, 0.5): 0.0120}


@dataclass(frozen=True, kw_only=True)
class HolsteinTask(FrozenTask):
    """Forecast the order parameter after a quench.

    Attributes:
        coupling: The values of λ in training.
        test_coupling: The values of λ in the test, which models then see as a parameter. If there
            are none, the test is at the training value and the parameter axis is empty.
        train_runs: Runs at each coupling, as are `validation_runs` and `test_runs`.
    """

    family: str = "holstein"
    version: int = 2
    sites: int = 32
    adiabatic: float = 0.5
    coupling: tuple[float, ...] = (0.67,)
    test_coupling: tuple[float, ...] = ()
    train_runs: int = 256
    validation_runs: int = 32
    test_runs: int = 256

    methods = ("fit", "forecast")
    adjustable = (
        *("sites", "adiabatic", "coupling", "test_coupling"),
        *("train_runs", "validation_runs", "test_runs"),
    )
    builds_on_gpu = True

    def __post_init__(self) -> None:
        for name in ("coupling", "test_coupling", "adiabatic"):
            given = getattr(self, name)
            values = list(given) if isinstance(given, list | tuple) else [given]
            if not all(isinstance(value, Real) and float(value) > 0 for value in values):
                raise UsageError(f"{name} takes positive numbers; got {given!r}.")
            if name != "adiabatic":
                object.__setattr__(self, name, tuple(dict.fromkeys(map(float, values))))
        for name, least in ("sites", 4), ("validation_runs", 8), ("test_runs", 8):
            require_count(name, getattr(self, name), least)
        require_count("train_runs", self.train_runs, self.validation_runs + 1)
        if not self.coupling or (len(self.coupling) > 1) != bool(self.test_coupling):
            raise UsageError(
                "Give either one coupling and no test_coupling, or several couplings and at "
                f"least one test_coupling; got {self.coupling} and {self.test_coupling}."
            )

    def _couplings(self, split: str) -> tuple[float, ...]:
        return self.coupling[-1:] if split == "dev" else self.test_coupling or self.coupling

    def _case(self, coupling: float) -> str:
        return f"coupling={coupling:g}" if self.test_coupling else ""

    def _parameters(self, couplings: tuple[float, ...], rows_each: int) -> Array:
        return np.repeat(couplings, rows_each)[:, None][:, : bool(self.test_coupling)]

    def _scored_runs(self, arrays: dict[str, Array], split: str) -> Array:
        """The runs among `arrays` that a split scores, `[coupling, run, time]`."""
        if split == "test":
            return arrays["test"]
        parts = ["train", "validation"] if self.test_coupling else ["validation"]
        return np.concatenate([arrays[part][-1:] for part in parts], axis=1)

    def _quench(self, coupling: float, runs: int, label: str, rng: Generator, device: str) -> Array:
        order_parameter = simulate(
            rng.normal(0, 1e-4, (runs, self.sites)),
            coupling=coupling,
            adiabatic=self.adiabatic,
            start=_START,
            interval=INTERVAL,
            samples=_SAMPLES,
            device=device,
            progress=lambda done: _log.info("%s runs at λ = %g: %d%%", label, coupling, 100 * done),
        ).order_parameter
        locked = np.mean(np.ptp(np.sign(order_parameter), axis=1) == 0)
        if locked > 0.25 and label in ("train", "test"):
            _log.warning(
                "%d%% of the %s runs at λ = %g lock into one domain: Δ never changes sign, so "
                "there are no mobile kinks to learn. Rings whose length divides by 4, at "
                "moderate couplings, have them.",
                *(100 * locked, label, coupling),
            )
        return order_parameter.astype(np.float32).astype(float)

    def build(self, rng: Generator, device: str) -> dict[str, Array]:
        arrays = {
            part: np.stack([self._quench(c, runs, part, rng, device) for c in couplings])
            for part, couplings, runs in (
                ("train", self.coupling, self.train_runs),
                ("validation", self.coupling, self.validation_runs),
                ("test", self._couplings("test"), self.test_runs),
            )
        }
        pools: dict[float, Array] = {}
        for split in ("test", "dev"):
            scored = self._scored_runs(arrays, split)
            for k, (coupling, runs) in enumerate(zip(self._couplings(split), scored, strict=True)):
                size = _POOL_FACTOR * len(runs)
                if len(pools.get(coupling, ())) < size:
                    pools[coupling] = self._quench(coupling, size, "anchor", rng, device)
                _log.info("measuring the anchors at λ = %g", coupling)
                anchors = _anchors(runs, pools[coupling][:size], rng)
                ratio = ensembles.best_ratio(self.sites, coupling, self.adiabatic)
                anchors |= ensembles.anchors(runs, anchors["twins"], ratio)
                arrays |= {f"{split}/{k}/{name}": value for name, value in anchors.items()}
        return arrays

    def load_data(self, seed: int = 0, split: str = "test") -> tuple[Trajectories, Trajectories]:
        """The training and validation runs. On the dev split, neither holds a scored run."""
        train, validation, couplings = (
            self.arrays["train"],
            self.arrays["validation"],
            self.coupling,
        )
        if split == "dev" and self.test_coupling:
            train, validation, couplings = train[:-1], validation[:-1], couplings[:-1]
        elif split == "dev":
            train, validation = np.split(train, [-self.validation_runs], axis=1)
        first, second = (
            scalar_series(np.concatenate(part), self._parameters(couplings, part.shape[1]))
            for part in (train, validation)
        )
        return first, second

    def score(self, model: Forecaster, seed: int, split: str) -> Outcome:
        model.fit(*self.load_data(seed, split), generator(self.name, seed, "fit"))
        runs, couplings = self._scored_runs(self.arrays, split), self._couplings(split)

        parameters = self._parameters(couplings, runs.shape[1])
        starts = scalar_series(np.concatenate(runs)[:, :CONTEXT], parameters)

        def forecast(steps: int, sample: bool, label: str) -> Array:
            _log.info("forecasting: %s", label)
            query = Query(starts, held(parameters, steps), sample)
            answer = ask(model, query, generator(self.name, seed, label))
            return answer.reshape(*runs.shape[:2], steps)

        # The members' contexts hold what the other two are scored on, and so come last.
        rollouts = forecast(_SAMPLES - CONTEXT, True, "climate")
        guesses = forecast(_GUESS_STEPS, False, "best guess")
        rng = generator(self.name, seed, "members")
        members = ensembles.members(model, runs, self._parameters(couplings, 1), rng)
        return self._outcome(seed, split, rollouts, (members, guesses))

    def audit(self, outcome: Outcome) -> Iterator[str]:
        for coupling, runs in zip(self._couplings("test"), self.arrays["test"], strict=True):
            case, truth = self._case(coupling), runs[:, CONTEXT:]
            yield from audit.problems(rows_of(outcome), case, outcome.evidence, truth)

    def charts(self, evidence: Evidence, truth: Evidence) -> "list[Chart]":
        from regimebench.tasks.holstein import figures

        return figures.charts(evidence)

    def reference(self, seed: int, split: str) -> Outcome:
        """The climate of independent true runs; the truth has no forecast skill to measure."""
        twins = [self.arrays[f"{split}/{k}/twins"] for k in range(len(self._couplings(split)))]
        return self._outcome(seed, split, np.stack(twins), None)

    def _outcome(
        self, seed: int, split: str, rollouts: Array, short: tuple[Array, Array] | None
    ) -> Outcome:
        training = np.concatenate([part.values[..., 0] for part in self.load_data(0, split)])
        measurements: list[Measurement] = []
        failures, evidence = [], {}
        for k, runs in enumerate(self._scored_runs(self.arrays, split)):
            coupling, truth = self._couplings(split)[k], runs[:, CONTEXT:]
            case = self._case(coupling)
            measure = partial(Measurement, case=case)
            best = dict(zip(CLIMATE_METRICS, self.arrays[f"{split}/{k}/best"], strict=True))
            rng = generator(self.name, seed, "replay", k)
            found, failure = scoring.climate(rollouts[k], truth, training, best, measure, rng)
            reasons, shown = [failure], climate_evidence(rollouts[k], truth)
            if short:
                members, guesses = (part[k] for part in short)
                scale, targets = truth.std(), ensembles.futures(runs)
                climatology = self.arrays[f"{split}/{k}/climatology"]
                anchors = float(climatology.mean()), self.arrays[f"{split}/{k}/best_crps"].item()
                skill, by_lead, failure = scoring.skill(
                    members, targets, scale, self.sites / 2, anchors, measure
                )
                shown |= skill_evidence(members, targets, by_lead, climatology)
                one_step, valid = scoring.best_guess(
                    guesses, truth[:, :_GUESS_STEPS], scale, INTERVAL
                )
                found = [skill, *found, measure("one_step_rmse", one_step)]
                found.append(measure("valid_time", valid))
                if exponent := LYAPUNOV_EXPONENTS.get((self.sites, coupling, self.adiabatic)):
                    found.append(measure("valid_lyapunov_times", valid * exponent))
                reasons.append(failure)
            measurements += found
            failures += [f"{case}: {reason}" if case else reason for reason in reasons if reason]
            for name, array in shown.items():
                evidence[f"{case}/{name}".lstrip("/")] = array
        return Outcome(measurements, " ".join(failures), evidence)


def _anchors(runs: Array, pool: Array, rng: Generator) -> dict[str, Array]:
    """What independent true runs, `pool`, score against `runs`."""
    truth, others = runs[:, CONTEXT:], pool[:, CONTEXT:]
    draws = [rng.choice(len(others), len(runs), replace=False) for _ in range(_ANCHOR_DRAWS)]
    found = resampled_errors(others, truth, [(rows, slice(None)) for rows in draws])
    errors = [list(draw.values()) for draw in found]
    best = np.quantile(errors, 0.95, axis=0)
    for name, floor in zip(CLIMATE_METRICS, best, strict=True):
        if not floor < scoring.CLIMATE_WORST[name]:
            raise UsageError(
                f"These runs cannot be scored: true ensembles differ by {floor:.2g} in {name}, "
                "as much as knowing nothing. Use more runs, or another ring or coupling."
            )
    return {"best": best, "twins": others[: len(runs)]}


QUENCH = HolsteinTask(
    name="holstein-quench", summary="Forecast skill and climate of the order parameter"
)
TRANSFER = HolsteinTask(
    name="holstein-transfer",
    summary="Forecast skill and climate at couplings never seen",
    coupling=(0.64, 0.67, 0.70, 0.73),
    test_coupling=(0.60, 0.80),
    train_runs=64,
    validation_runs=8,
    test_runs=128,
)
