"""The order of the logistic queries, and the measurements made from their answers."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array
from regimebench.metrics import (
    jensen_shannon_distance,
    kolmogorov_smirnov_distance,
    midpoint_quantiles,
    tail_exponent,
)
from regimebench.systems.logistic import CRISIS, ONSET
from regimebench.tasks.interface import Measurement, Outcome
from regimebench.tasks.logistic.cells import WORST_DISTANCE, Cell, measure_cells
from regimebench.tasks.logistic.probe import SCAN, Probe

_log = logging.getLogger(__name__)

# Each ranked FTLE metric is the median over the cells at these true parameters.
REGIMES = {
    "ftle_typical": (3.69, 3.695, 3.7, 3.705, 3.71),
    "ftle_full_chaos": (3.98, 3.985, 3.99),
}
TRANSITIONS = {"ftle_intermittency": ONSET - 1e-4, "ftle_crisis": CRISIS + 1e-4}
DEV_REGIMES = {"ftle_3.80": (3.80,), "ftle_3.88": (3.88,), "ftle_3.97": (3.97,)}
ULAM = 4.0
TRUE_CELLS = (
    *(mu for mus in (REGIMES | DEV_REGIMES).values() for mu in mus),
    *TRANSITIONS.values(),
    ULAM,
)

WORST_SHIFT, _BEST_SHIFT = 0.1, 1e-5
_TAIL_OFFSET, _TAIL_WINDOW = 1e-5, 300
_HISTOGRAM_EDGES = np.linspace(-0.3, 0.9, 121)


def cell_case(mu: float) -> str:
    """What a cell's diagnostics and evidence are filed under."""
    return f"mu={mu:.6g}"


@dataclass
class Examination:
    """One model's questioning.

    Attributes:
        truth: The true FTLE quantiles, by parameter.
        best: The measured anchors, by metric. Without them only the bare distances are measured.
    """

    probe: Probe
    truth: Mapping[float, Array]
    best: Mapping[str, float] | None
    _measurements: list[Measurement] = field(default_factory=list)
    _failures: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _evidence: dict[str, ArrayLike] = field(default_factory=dict)

    def outcome(self, split: str) -> Outcome:
        """Ask everything. The true transitions come last, so their μ cannot guide the search."""
        if split == "dev":
            self._regimes(DEV_REGIMES, [], weight=1 / 3)
        else:
            (ulam,) = self._regimes(REGIMES, [ULAM], weight=1 / 8)
            if self.best:
                self._diagnose("ftle_ulam", ulam)
            self._transitions()
            if self.best:
                _log.info("forecasting: the true transitions")
                cells = measure_cells(self.probe, list(TRANSITIONS.values()))
                for name, cell in zip(TRANSITIONS, cells, strict=True):
                    self._diagnose(f"{name}_at_true_mu", cell)
        reasons = [
            f"At μ = {', '.join(mus)}, {reason}." if mus else reason
            for reason, mus in self._failures.items()
        ]
        return Outcome(self._measurements, " ".join(reasons), self._evidence)

    def _add(self, metric: str, value: float, case: str = "") -> None:
        self._measurements.append(Measurement(metric, value, case))

    def _regimes(
        self, regimes: Mapping[str, tuple[float, ...]], extra: list[float], weight: float
    ) -> list[Cell]:
        _log.info("forecasting: chaotic regimes")
        mus = [mu for group in regimes.values() for mu in group]
        cells = dict(zip(mus + extra, measure_cells(self.probe, mus + extra), strict=True))
        for name, group in regimes.items():
            self._rank(name, {mu: cells[mu] for mu in group}, weight)
        if self.best:
            self._add("mean_exponent_error", float(np.mean([self._gap(cells[mu]) for mu in mus])))
        return [cells[mu] for mu in extra]

    def _gap(self, cell: Cell) -> float:
        """Between the mean exponents."""
        return np.nan if cell.failure else abs(cell.exponents().mean() - self.truth[cell.mu].mean())

    def _transitions(self) -> None:
        window, evidence = self.probe.find_window()
        self._evidence |= evidence
        onset, crisis = window or (np.nan, np.nan)
        if window:
            _log.info("forecasting: the model's own transitions")
            *cells, tail = measure_cells(
                self.probe, [onset - 1e-4, crisis + 1e-4, onset - _TAIL_OFFSET]
            )
        else:
            reason = f"No period-3 window opens and closes between μ = {SCAN[0]} and {SCAN[-1]}."
            self._failures[reason] = []
            *cells, tail = [Cell(np.nan, reason)] * 3
        for (name, mu), cell in zip(TRANSITIONS.items(), cells, strict=True):
            self._rank(name, {mu: cell}, 1 / 8)
        for name, own, true in ("onset", onset, ONSET), ("crisis", crisis, CRISIS):
            error = abs(own - true) if window else WORST_SHIFT
            self._measurements.append(
                Measurement(
                    f"{name}_error", error, "", 1 / 4, WORST_SHIFT, _BEST_SHIFT, bool(window)
                )
            )
            self._add(name, own)
        if self.best:
            slope = np.nan if tail.failure else tail_exponent(tail.exponents(_TAIL_WINDOW))
            self._add("tail_exponent", slope)

    def _rank(self, name: str, cells: Mapping[float, Cell], weight: float) -> None:
        """The median distance of `cells`, each from the truth at its key."""
        table = np.array(
            [cell.distances(self.truth[mu], bool(self.best)) for mu, cell in cells.items()]
        )
        value, *replicates = np.median(table, axis=0)
        if not self.best:
            self._add(name, value)
            return
        passed = sum(bool(cell.failure) for cell in cells.values()) < len(cells) / 2
        self._measurements.append(
            Measurement(
                name, value, "", weight, WORST_DISTANCE, self.best[name], passed, replicates
            )
        )
        for (mu, cell), distance in zip(cells.items(), table[:, 0], strict=True):
            case = cell_case(mu)
            self._add("ftle_wasserstein", distance, case)
            self._histograms(case, cell, mu)
            if cell.failure and np.isfinite(cell.mu):
                self._failures[cell.failure].append(f"{cell.mu:.6g}")
            ours = None if cell.failure else midpoint_quantiles(cell.exponents())
            for metric, distance_between in (
                ("ftle_kolmogorov_smirnov", kolmogorov_smirnov_distance),
                ("ftle_jensen_shannon", jensen_shannon_distance),
            ):
                self._add(
                    metric, 1.0 if ours is None else distance_between(ours, self.truth[mu]), case
                )

    def _diagnose(self, name: str, cell: Cell) -> None:
        self._add(name, cell.distances(self.truth[cell.mu], False)[0])
        self._histograms(name, cell, cell.mu)

    def _histograms(self, label: str, cell: Cell, mu: float) -> None:
        self._evidence["ftle_edges"] = _HISTOGRAM_EDGES
        for name, values in ("ftle", cell.exponents()), ("true_ftle", self.truth[mu]):
            shares = np.histogram(values, _HISTOGRAM_EDGES)[0] / max(1, values.size)
            self._evidence[f"{label}/{name}"] = shares
