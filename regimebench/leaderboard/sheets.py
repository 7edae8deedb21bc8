"""The leaderboard's tables as text and numbers, which every output format then lays out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from regimebench.leaderboard.board import Leaderboard
from regimebench.leaderboard.ranking import COLUMN, family_tasks, metric_means, score_rows

FORMULA = "points = 100 · clip(ln(worst / error) / ln(worst / best), 0, 1)"
LEGEND = (
    "Scores run from 0 to 100, higher is better; ± is the 95% interval over the n seeds and the "
    "test set, which one seed cannot give. Ranks with = are ties. Metrics are errors, "
    "lower is better, with their points in brackets. * uses the true equations. ^ is pretrained. "
    "† is self-reported. ‡ was submitted, and then rerun."
)
_SUBMITTED = {"": "", "self-reported": "†", "rerun": "‡"}


@dataclass(frozen=True)
class Cell:
    """A number as it is printed, with its interval or its points as a `note`."""

    value: float
    text: str
    note: str = ""


@dataclass(frozen=True)
class Row:
    """A model's line. `reason` says why its runs failed, or lost points at a gate."""

    rank: str
    model: str
    marks: str
    seeds: int
    margin: float
    published: bool
    reference: bool
    cells: list[Cell]
    reason: str = ""


@dataclass(frozen=True)
class Sheet:
    """A table whose first column is the score. `higher` says of each column which way is better.

    Attributes:
        name: Unique on the board.
        column: The task and its fingerprint; empty for a family.
        columns: Each one's heading, and the case that it is about if there are several.
    """

    name: str
    title: str
    column: tuple[str, ...]
    columns: list[tuple[str, str]]
    higher: list[bool]
    rows: list[Row]

    def subset(self, columns: list[int]) -> "Sheet":
        """The score and these other columns."""
        kept = [0, *columns]
        return replace(
            self,
            columns=[self.columns[k] for k in kept],
            higher=[self.higher[k] for k in kept],
            rows=[replace(row, cells=[row.cells[k] for k in kept]) for row in self.rows],
        )

    def by_case(self) -> dict[str, "Sheet"]:
        """A table for each case, since all of them side by side would fit no page."""
        cases = [case for _, case in self.columns[1:]]
        return {
            case: self.subset([k for k, about in enumerate(cases, 1) if about == case])
            for case in cases or [""]
        }

    @cached_property
    def best(self) -> list[set[str]]:
        """The printed values to set in bold: the scores ranked first, and each column's best."""
        return [self._best(column) for column in range(len(self.columns))]

    def _best(self, column: int) -> set[str]:
        entries = [
            row for row in self.rows if not row.reference and pd.notna(row.cells[column].value)
        ]
        if column == 0 or not entries:
            return {row.cells[0].text for row in entries if row.rank.rstrip("=") == "1"}
        choose = max if self.higher[column] else min
        return {choose((row.cells[column] for row in entries), key=lambda cell: cell.value).text}


_ABSENT = Cell(float("nan"), "–")


def _score(entry: Any) -> Cell:
    if pd.isna(entry.score):
        return _ABSENT
    return Cell(
        entry.score, f"{entry.score:.1f}", "" if pd.isna(entry.margin) else f"±{entry.margin:.1f}"
    )


def _error(mean: Any) -> Cell:
    if pd.isna(mean.value):
        text = "–"
    elif 0.001 <= mean.value < 999:
        text = format(mean.value, "#.3g" if mean.value >= 0.01 else "#.2g").rstrip(".")
    else:
        text = re.sub(r"e\+?(-?)0?", r"e\1", f"{mean.value:.1e}")
    return Cell(mean.value, text, f"({mean.points:.0f})")


def _rows(
    standings: pd.DataFrame, cells: dict[Any, list[Cell]], reasons: dict[Any, str]
) -> list[Row]:
    shared = standings["rank"].value_counts()
    entries: Iterator[Any] = standings.itertuples()
    return [
        Row(
            "–" if pd.isna(entry.rank) else f"{entry.rank}{'=' * int(shared[entry.rank] > 1)}",
            entry.model,
            "*" * entry.uses_equations + "^" * entry.pretrained + _SUBMITTED[entry.submission],
            entry.seeds,
            entry.margin,
            entry.published,
            entry.reference,
            [_score(entry), *cells[entry.model]],
            reasons.get(entry.model, ""),
        )
        for entry in entries
    ]


def _reasons(scores: pd.DataFrame) -> dict[Any, str]:
    """Each model's first message, a failure's before a gate's."""
    told = scores[scores["message"] != ""].assign(ok=lambda rows: rows["status"] == "ok")
    counts = told["model"].value_counts()
    firsts: Iterator[Any] = told.sort_values(["ok", "seed"]).drop_duplicates("model").itertuples()
    return {
        run.model: f"seed {run.seed}"
        + (f" and {counts[run.model] - 1} more" if counts[run.model] > 1 else "")
        + ("" if run.ok else f", {run.status}")
        + f": {run.message}"
        for run in firsts
    }


def task_sheets(board: Leaderboard) -> list[Sheet]:
    """For each task, the scores and the ranked metrics."""
    means, scores = (
        dict(list(frame.groupby(COLUMN)))
        for frame in (metric_means(board.runs), score_rows(board.runs))
    )
    sheets = []
    for key, standings in board.tasks.groupby(COLUMN, sort=False):
        found: list[Any] = list(means[key].itertuples()) if key in means else []
        columns = list(dict.fromkeys((mean.metric, mean.case) for mean in found))
        errors = {(mean.model, mean.metric, mean.case): _error(mean) for mean in found}
        cells = {
            m: [errors.get((m, *column), _ABSENT) for column in columns] for m in standings["model"]
        }
        task, fingerprint = map(str, key)
        current = standings["current"].iloc[0]
        sheets.append(
            Sheet(
                task if current else f"{task}-{fingerprint}",
                task if current else f"{task}, on other data ({fingerprint})",
                (task, fingerprint),
                [("score", ""), *columns],
                [True] + [False] * len(columns),
                _rows(standings, cells, _reasons(scores[key])),
            )
        )
    return sheets


def family_sheets(board: Leaderboard) -> list[Sheet]:
    """For each family in which some model is complete, the scores on its tasks."""
    entries: Iterator[Any] = board.tasks[board.tasks["current"]].itertuples()
    scores = {(entry.model, entry.task): _score(entry) for entry in entries}
    sheets = []
    for family in board.tasks.loc[board.tasks["current"], "family"].unique():
        standings, tasks = board.families[board.families["family"] == family], family_tasks(family)
        if standings["score"].isna().all():
            continue
        not_run = Cell(float("nan"), "not run")
        cells = {m: [scores.get((m, task), not_run) for task in tasks] for m in standings["model"]}
        columns = [(name, "") for name in ["score", *tasks]]
        rows = _rows(standings, cells, {})
        sheets.append(
            Sheet(f"family-{family}", f"Family {family}", (), columns, [True] * len(columns), rows)
        )
    return sheets
