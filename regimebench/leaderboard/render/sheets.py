"""From a board's standings to its tables: one for each task, and one for each family."""

from collections import Counter
from dataclasses import replace
from itertools import groupby
from typing import Any

import pandas as pd

from regimebench.leaderboard.board import Leaderboard
from regimebench.leaderboard.ranking import family_tasks, grouped, is_older, metric_means
from regimebench.leaderboard.render.cells import (
    ABSENT,
    DECLINED,
    NOT_RUN,
    Cell,
    error_cell,
    score_cell,
)
from regimebench.leaderboard.render.table import Row, Sheet
from regimebench.results.files import each_row
from regimebench.tasks import SUITES, TASKS

_SUBMITTED = {"": "", "self-reported": "†", "rerun": "‡"}


def _marks(entry: Any) -> str:
    declared = "*" * entry.uses_equations + "^" * entry.pretrained + _SUBMITTED[entry.submission]
    return str(declared + "!" * (entry.failed > 0) + "?" * (entry.seeds < 2))


def _ranges(chosen: set[int], ranks: list[int]) -> str:
    """Some of the `ranks`, as in "1–3,6"."""
    runs = [list(run) for inside, run in groupby(ranks, chosen.__contains__) if inside]
    return ",".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _rows(
    standings: list[Any], cells: dict[Any, list[Cell]], reasons: dict[Any, list[str]]
) -> list[Row]:
    ranks = {entry.model: entry.rank for entry in standings if not pd.isna(entry.rank)}
    shared = Counter(ranks.values())
    ordered = sorted(shared)
    return [
        Row(
            f"{entry.rank}{'=' * (shared[entry.rank] > 1)}" if entry.model in ranks else "–",
            entry.model,
            _marks(entry),
            entry.seeds,
            entry.margin,
            entry.published,
            entry.reference,
            [score_cell(entry), *cells[entry.model]],
            entry.failed,
            entry.indistinguishable_from,
            _ranges({ranks[model] for model in entry.indistinguishable_from}, ordered),
            reasons.get(entry.model, []),
        )
        for entry in standings
    ]


def _reasons(runs: list[Any]) -> dict[Any, list[str]]:
    """Each model's messages, the failures first. Seeds share a line only if they share the text."""
    groups: dict[tuple[str, str, str], list[int]] = {}
    for run in sorted(runs, key=lambda run: (run.status == "ok", run.seed)):
        if run.message:
            groups.setdefault((run.model, run.status, run.message), []).append(run.seed)
    reasons: dict[Any, list[str]] = {}
    for (model, status, message), seeds in groups.items():
        which = f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
        cause = "" if status == "ok" else f", {status}"
        reasons.setdefault(model, []).append(f"{which}{cause}: {message}")
    return reasons


def _names(task: str, runs: list[Any], alone: bool) -> tuple[str, str]:
    """A task's table's name and title. `alone` says that the board has one version of the task."""
    first = runs[0]
    fingerprint, version = first.task_fingerprint, first.task_version
    if first.current or (alone and task not in TASKS):
        return task, task
    if task not in TASKS:
        latest = f"{max(run.finished_at for run in runs):%Y-%m-%d %H:%M} UTC"
        return f"{task}-{fingerprint}", f"{task} ({fingerprint}, last run {latest})"
    if not any(run.older for run in runs):
        return f"{task}-{fingerprint}", f"{task}, on other data ({fingerprint})"
    if first.public:
        return f"{task}-v{version}", f"{task}, version {version}"
    return f"{task}-{fingerprint}", f"{task}, version {version}, on other data ({fingerprint})"


def task_sheets(board: Leaderboard) -> list[Sheet]:
    """For each task, the scores and the ranked metrics."""
    if board.scores.empty:
        return []
    means, scores, tasks, declined = map(
        grouped,
        (
            metric_means(board.runs),
            board.scores.assign(older=is_older(board.scores)),
            board.tasks,
            board.not_applicable,
        ),
    )
    sheets = []
    for key, standings in tasks.items():
        found = means.get(key, [])
        columns = list(dict.fromkeys((mean.metric, mean.case) for mean in found))
        errors = {(mean.model, mean.metric, mean.case): error_cell(mean) for mean in found}
        cells = {
            entry.model: [errors.get((entry.model, *column), ABSENT) for column in columns]
            for entry in standings
        }
        (task, fingerprint), runs = key, scores[key]
        name, title = _names(task, runs, sum(other == task for other, _ in scores) == 1)
        dev = all(run.split == "dev" for run in runs)
        saturated = {(mean.metric, mean.case) for mean in found if mean.saturated}
        sheets.append(
            Sheet(
                name + "-dev" * dev,
                title + " (dev split)" * dev,
                (task, fingerprint),
                [("score", ""), *columns],
                [True] + [False] * len(columns),
                _rows(standings, cells, _reasons(runs)),
                tuple(row.model for row in declined.get(key, [])),
                standings[0].family,
                (*[("score", "")] * any(run.saturated for run in runs), *sorted(saturated)),
                any(run.older for run in runs),
            )
        )
    return sheets


def _left_out(tasks: list[str], cells: list[Cell]) -> str:
    lacking = {
        words: [task for task, cell in zip(tasks, cells, strict=True) if cell is kind]
        for words, kind in (("not applicable to", DECLINED), ("not run on", NOT_RUN))
    }
    return "; ".join(f"{words} {', '.join(names)}" for words, names in lacking.items() if names)


def family_sheets(board: Leaderboard) -> list[Sheet]:
    """For each family whose tasks are all on the board, the scores on them."""
    current = [entry for entry in each_row(board.tasks) if entry.current]
    fingerprints = {entry.task_fingerprint for entry in current}
    scores = {
        (model, task): DECLINED
        for model, task, fingerprint in board.not_applicable.itertuples(False, None)
        if fingerprint in fingerprints
    } | {(entry.model, entry.task): score_cell(entry) for entry in current}
    saturated = set(board.scores.loc[board.scores["saturated"], "task"])
    sheets, dev = [], bool((board.runs["split"] == "dev").all())
    for family in dict.fromkeys(entry.family for entry in current):
        tasks = family_tasks(family)
        if not tasks or not {entry.task for entry in current}.issuperset(tasks):
            continue
        standings = list(each_row(board.families[board.families["family"] == family]))
        cells = {e.model: [scores.get((e.model, t), NOT_RUN) for t in tasks] for e in standings}
        rows = _rows(standings, cells, {})
        declined = {model for model, task in scores if task in tasks} - cells.keys()
        sheets.append(
            Sheet(
                f"family-{family}" + "-dev" * dev,
                f"Family {family}, suite version {SUITES[family].version}" + " (dev split)" * dev,
                (),
                [(name, "") for name in ["score", *tasks]],
                [True] * (1 + len(tasks)),
                [replace(row, left_out=_left_out(tasks, row.cells[1:])) for row in rows],
                tuple(sorted(declined)),
                family,
                tuple((task, "") for task in tasks if task in saturated),
            )
        )
    return sheets


def every_sheet(board: Leaderboard) -> list[Sheet]:
    """The tasks' tables, the families', and those of the tasks' earlier versions."""
    older = task_sheets(board.older) if board.older else []
    return task_sheets(board) + family_sheets(board) + older
