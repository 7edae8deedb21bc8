"""Why a model has its score on a task: what each metric adds, seed by seed, with diagnostics."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from regimebench import definitions
from regimebench.leaderboard import ranking
from regimebench.leaderboard.board import Leaderboard
from regimebench.leaderboard.render.cells import ABSENT, FAILED, Cell, number_text
from regimebench.leaderboard.render.legend import GATE
from regimebench.leaderboard.render.table import Row, Sheet
from regimebench.results.files import each_row
from regimebench.tasks import TASKS
from regimebench.tasks.drawing import BUILT_FAMILIES

_FIELDS = ["model", *ranking.COLUMN, "seed", "metric", "case", "value", "points", "gate_passed"]
# Diagnostics that are a parameter's value, whose late digits matter.
_PLACES = "onset", "crisis", "tipping_point"


@dataclass(frozen=True)
class Measure:
    """A metric of one model on one task.

    Attributes:
        seeds: Its value in each run.
        truth: A diagnostic's value for the true system, on the first seed.
        mean: A ranked metric's cell in the task's table.
    """

    name: str
    case: str
    definition: definitions.Definition | None
    seeds: list[Cell]
    truth: Cell
    mean: Cell
    weight: float
    worst: float
    best: float

    @property
    def adds(self) -> float:
        """To the score."""
        return self.weight * self.mean.points

    @property
    def loses(self) -> float:
        return 100 * self.weight - self.adds


@dataclass(frozen=True)
class Account:
    """A model's `runs` on a task, as rows of the scores in the order of their seeds."""

    sheet: Sheet
    row: Row
    runs: list[Any]
    ranked: list[Measure]
    diagnostics: list[Measure]


def metric_definition(sheet: Sheet, metric: str) -> definitions.Definition | None:
    """None on a task that is wholly the user's, where a familiar name may mean anything."""
    ours = sheet.column[0] in TASKS or sheet.family in BUILT_FAMILIES
    return definitions.of_kind("metric").get(metric) if ours else None


def _cell(found: Any, definition: definitions.Definition | None) -> Cell:
    if found is None:
        return ABSENT
    if found.weight > 0:
        text = FAILED if found.penalty else number_text(found.value)
        return Cell(found.value, text, f"({found.points:.0f}{GATE * (not found.gate_passed)})")
    if definition and found.value == definition.penalty:
        return Cell(math.nan, FAILED)
    digits = 6 if found.metric in _PLACES or float(found.value).is_integer() else 3
    text = ABSENT.text if math.isnan(found.value) else f"{found.value:.{digits}g}"
    return Cell(found.value, text)


def accounts(board: Leaderboard, sheets: Sequence[Sheet]) -> Iterator[Account]:
    """One for each row of these task tables of the board."""
    runs: dict[Any, list[Any]] = defaultdict(list)
    scores = board.scores.assign(seconds=lambda s: s["fit_seconds"] + s["predict_seconds"])
    for run in each_row(scores.sort_values("seed")):
        runs[run.model, run.task, run.task_fingerprint].append(run)
    measured: dict[Any, dict[Any, dict[int, Any]]] = defaultdict(lambda: defaultdict(dict))
    rows = board.runs[board.runs["metric"] != "score"]
    rows = rows[[*_FIELDS, "weight", "worst", "best"]].assign(penalty=ranking.is_penalty(rows))
    for m in each_row(rows):
        measured[m.model, m.task, m.task_fingerprint][m.metric, m.case][m.seed] = m

    for sheet in sheets:
        true = measured["truth", *sheet.column]
        for row in sheet.rows:
            key, measures = (row.model, *sheet.column), []
            means = dict(zip(sheet.columns, row.cells, strict=True))
            for (name, case), by_seed in measured[key].items():
                definition, first = metric_definition(sheet, name), next(iter(by_seed.values()))
                seeds = [_cell(by_seed.get(run.seed), definition) for run in runs[key]]
                truth = _cell(true.get((name, case), {}).get(runs[key][0].seed), definition)
                mean = means.get((name, case), ABSENT)
                anchors = first.weight, first.worst, first.best
                measures.append(Measure(name, case, definition, seeds, truth, mean, *anchors))
            diagnostics = [measure for measure in measures if not measure.weight]
            diagnostics.sort(
                key=lambda measure: (bool(measure.case), measure.case and measure.name)
            )
            yield Account(sheet, row, runs[key], [m for m in measures if m.weight], diagnostics)
