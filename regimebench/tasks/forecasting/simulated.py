"""The source of series for a map or an ODE: it prepares every question by simulation."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from regimebench.contract import Array, UsageError
from regimebench.systems.attractors import MOST_ESCAPED, NotChaotic
from regimebench.systems.filtering import estimate
from regimebench.tasks.forecasting import climate, ftle, skill, tipping
from regimebench.tasks.forecasting.question import MOST_LOST, Sizes, under
from regimebench.tasks.forecasting.region import Region
from regimebench.tasks.forecasting.simulation import BATCH_VALUES, Simulation
from regimebench.tasks.forecasting.task import given

_log = logging.getLogger(__name__)

_SPLITS = ("test", "dev")
_TRUE_TWINS, _TRUE_RUNS, _TRIALS = 2048, 512, 12
# The most channels in a direction of the sliced distance.
_MIXED = 3
# Without noise nothing limits the truth's skill, so by convention it is measured with this much.
_LEAST_NOISE = 1e-5


@dataclass(frozen=True)
class Simulated:
    """Each question's arrays. Every split and every question has runs of its own.

    Attributes:
        noise: Added to all that a model is shown, as a share of each channel's spread.
    """

    simulation: Simulation
    region: Region
    noise: float
    sizes: Sizes = field(default_factory=Sizes)

    def observed(self, name: str, runs: Array, parameter: float | Array, noise: float) -> Array:
        """The channels of `runs`, with noise. They become the task's array `name`, if it has one.

        Args:
            parameter: That of all runs, or of each.
        """
        values, size = self.simulation.seen(runs), noise * self.region.scale
        return values + size * self.simulation.rng.normal(size=values.shape) if noise else values

    def offsets(self, name: str, runs: Array, tangents: Array) -> Array:
        """The channels of the `tangents` along `runs`, which become the task's array `name`."""
        return self.simulation.seen(tangents)

    def _shown(self, name: str, runs: Array, noise: float | None = None) -> Array:
        parameter = self.simulation.attractor.parameter
        return self.observed(name, runs, parameter, self.noise if noise is None else noise)

    def training(self, runs: dict[float, Array]) -> dict[str, Array]:
        """From runs at each parameter, which are shared out among the splits and their parts."""
        quarters = np.hstack([np.split(part, 4) for part in runs.values()])
        parameters = np.repeat(list(runs), quarters.shape[1] // len(runs))
        names = [f"{split}/{part}/values" for split in _SPLITS for part in ("train", "validation")]
        parts = [
            self.simulation.series(self.observed(name, part, parameters, self.noise), parameters)
            for name, part in zip(names, quarters, strict=True)
        ]
        return given("test", *parts[:2]) | given("dev", *parts[2:])

    def for_skill(self) -> dict[str, Array]:
        simulation = self.simulation
        arrays: dict[str, Array] = {}
        attractor, context, steps = (
            simulation.attractor,
            simulation.context,
            simulation.steps(self.sizes.horizon, 10),
        )
        noise = max(self.noise, _LEAST_NOISE)
        for split in _SPLITS:
            runs, tangents = simulation.with_tangents(self.sizes.forecasts + 64, context + 1)
            future = simulation.continued(runs[:, -1], steps)
            rows = np.flatnonzero(self.region.holds(simulation.seen(future)))
            rows, name = rows[: self.sizes.forecasts], f"{split}/skill/context"
            runs, tangents = runs[rows], tangents[rows, -1]
            future = self._shown(f"{split}/skill/targets", future[rows], 0)
            seen = self._shown(name, runs[:, 1:], noise)
            filtered = estimate(
                attractor, runs[:, 0], seen, simulation.columns, noise * self.region.scale
            )
            # A filter diverges where a variable must stay positive. An error of the size of the
            # noise, along the attractor, then stands in for it.
            displaced = runs[:, -1] + noise * tangents * simulation.rng.normal(size=(len(rows), 1))
            ideal = (simulation.seen(simulation.continued(s, steps)) for s in (filtered, displaced))
            shown = seen if self.noise >= _LEAST_NOISE else self._shown(name, runs[:, 1:])
            query = simulation.query(shown, steps)
            found = skill.cases(self.region, query, future, attractor.memory, ideal)
            arrays |= under(f"{split}/skill", found)
        return arrays

    def for_ftle(self) -> dict[str, Array]:
        simulation, attractor = self.simulation, self.simulation.attractor
        twins = ftle.Twins(self.region, attractor.memory, simulation.columns)
        window, recent = ftle.window(attractor.memory), ftle.measured_steps(attractor.memory)
        runs, tangents = simulation.with_tangents(_TRUE_TWINS, simulation.context)
        visible = twins.distance(tangents) > 1e-6
        if visible.mean() < 0.5:
            raise UsageError(
                "The system's chaos does not reach the observed variables. Observe others."
            )
        runs, offsets = runs[visible], twins.scaled(tangents[visible])

        def advance(states: Array, others: Array, _: int) -> tuple[Array, Array]:
            pairs = np.stack([states[:, -1], others[:, -1]], axis=1)
            found = attractor.system.run(pairs, np.full((len(pairs), window), attractor.parameter))
            return found[:, 0], found[:, 1]

        true = twins.exponents(advance, runs[:, -recent:], offsets[:, -recent:])
        if (lost := np.isnan(true[:, -1]).mean()) > MOST_LOST / 2:
            raise NotChaotic(f"escapes from {lost:.0%} of its states if they are slightly moved")
        arrays: dict[str, Array] = {}
        usable = np.flatnonzero(~np.isnan(true[:, 0]))[: 2 * self.sizes.twins]
        for split, rows in zip(_SPLITS, np.array_split(usable, 2), strict=True):
            query = simulation.query(self._shown(f"{split}/ftle/context", runs[rows]), window)
            own = self.offsets(f"{split}/ftle/offsets", runs[rows], offsets[rows])
            others = np.delete(true, rows, axis=0)
            found = ftle.cases(query, own, true[rows], others, attractor.exponent, simulation.rng)
            arrays |= under(f"{split}/ftle", found)
        return arrays

    def for_climate(self) -> dict[str, Array]:
        simulation, region, rollouts = self.simulation, self.region, self.sizes.rollouts
        lost: list[bool] = []
        context, dropped, kept = (
            simulation.context,
            simulation.steps(8, 200),
            simulation.steps(*self.sizes.climate),
        )
        width = max(16, BATCH_VALUES // (kept * len(simulation.attractor.scale)))

        def batches() -> Iterator[Array]:
            for first in range(0, _TRUE_RUNS, width):
                runs = simulation.seen(simulation.runs(min(width, _TRUE_RUNS - first), kept))
                lost.extend(gone := region.collapsed(runs))
                if np.mean(lost) > MOST_ESCAPED:
                    raise NotChaotic(
                        f"is chaotic only for a while: {np.mean(lost):.0%} of its long runs "
                        "escape, settle or leave the range of the others"
                    )
                yield runs[~gone]

        memory = simulation.attractor.memory
        known = climate.climatology(batches(), region, memory, rollouts, simulation.rng, _MIXED)
        losses = simulation.rng.binomial(rollouts, np.mean(lost), 999)
        known["forgiven"] = np.array(np.quantile(losses, 0.95) / rollouts)
        # Parroting has a period of at most one context. A model with few digits has a long one.
        known["loop"] = np.array(4 * context)
        arrays = under("climate", known)
        for split in _SPLITS:
            runs = simulation.sound_runs(rollouts, context + dropped + kept)
            shown = self._shown(f"{split}/climate/context", runs[:, :context])
            query = simulation.query(shown, dropped + kept)
            true = self._shown(f"{split}/climate/true_runs", runs[:, context:], 0)
            first = true[:, 0] if self._first_step_is_predictable(runs) else None
            arrays |= under(f"{split}/climate", climate.cases(known, region, query, true, first))
        return arrays

    def _first_step_is_predictable(self, runs: Array) -> bool:
        """Whether a simple guess would pass the climate's gate with room to spare.

        The guesses are the last value, and what followed the most similar past in other runs.
        """
        shown, true = self._shown("", runs), self.simulation.seen(runs[6:, -1])
        known, latest = (
            np.dstack([self.region.standard(part[:, k : k - 3]) for k in range(3)])
            for part in (shown[:6, :2003], shown[6:, -4:])
        )
        nearest = KDTree(np.concatenate(known)).query(latest[:, 0])[1]
        guesses = np.concatenate(shown[:6, 3:2003])[nearest], shown[6:, -2]
        return min(climate.first_error(guess, true, self.region) for guess in guesses) < 0.4

    def for_tipping(self, search: tipping.Search, name: str) -> dict[str, Array]:
        simulation, count = self.simulation, search.rows
        system = simulation.attractor.system
        contexts = simulation.sound_runs(2 * count, simulation.context, search.edge)
        width = max(16, BATCH_VALUES // (search.steps * contexts.shape[2]))
        states = contexts[:count, -1:]

        def towards(targets: Array) -> Iterator[Array]:
            for first in range(0, len(targets), width):
                ramps = search.ramps(targets[first : first + width])
                yield simulation.seen(system.run(states[first : first + len(ramps)], ramps)[:, 0])

        def collapses(targets: Array, _: int) -> np.ndarray:
            return np.concatenate([self.region.collapsed(runs) for runs in towards(targets)])

        trials, where = [], f"between {name} = {search.near:g} and {search.far:g}"
        for k in range(_TRIALS):
            _log.info("locating the true tipping point: %d%%", 100 * k / _TRIALS)
            held = np.full((count, simulation.steps(5, 50)), search.edge)
            states = system.run(states, held)[:, :, -1]
            trials.append(search.locate(collapses))
            if sum(np.isnan(trial["point"][0]) for trial in trials) > min(k / 2, _TRIALS / 4):
                raise UsageError(
                    f"The system already collapses at the training value {name} = {search.edge:g}. "
                    "Train further from the tipping point."
                    if trials[-1]["died"] > MOST_LOST
                    else f"The system does not tip {where}. Widen tipping, or leave it out."
                )
        known = tipping.truth(search, trials)
        point = float(known["truth/point"][0])
        before = next(towards(np.full(16, point + (search.edge - point) / 10)))
        self._require_tipping(search, known, before, f"{name} = {point:.6g}", where)
        arrays = under("tipping", known)
        for split, runs in zip(_SPLITS, np.split(contexts, 2), strict=True):
            key = f"{split}/tipping/context"
            arrays[key] = self.observed(key, runs, search.edge, self.noise)
        return arrays

    def _require_tipping(
        self, search: tipping.Search, known: dict[str, Array], before: Array, at: str, where: str
    ) -> None:
        """`before` are true runs a little short of the point."""
        low, high = self.region.low, self.region.high
        reach = np.abs((2 * before[self.region.holds(before)] - low - high) / (high - low))
        if len(reach) and np.median(reach.max(axis=(1, 2))) > 0.85:
            raise UsageError(
                f"The system does not tip {where} before its attractor gradually outgrows twice "
                f"its range in training, at {at}. Train nearer a collapse, or leave tipping out."
            )
        if search.near != search.edge and known["truth/collapsed"][0] > 0.75:
            raise UsageError(
                f"The system does not tip {where}: it has collapsed before that. Start tipping "
                f"at the training value {search.edge:g}."
            )
        if not 3 * known["best"] < known["worst"]:
            raise UsageError(
                f"The system tips at {at} ± {known['best']:.2g}, too near the training value "
                f"{search.edge:g} to tell models apart. Train further from it, or narrow tipping."
            )
