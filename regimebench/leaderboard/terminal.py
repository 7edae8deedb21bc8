"""The leaderboard as tables in a terminal."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from regimebench.harness.progress import plain
from regimebench.leaderboard.board import Leaderboard
from regimebench.leaderboard.ranking import COLUMN, metric_means, task_standings
from regimebench.tasks import TASKS

_LEGEND = (
    "Scores run from 0 to 100, higher is better. Metrics are errors, lower is better, with their "
    "points in brackets: 100·clip(ln(worst/error)/ln(worst/best), 0, 1). All are means over n "
    "seeds.\n> your runs   * uses the true equations   ^ pretrained"
)


def _on(column: tuple[Any, ...], frame: pd.DataFrame) -> pd.DataFrame:
    here: pd.Series[bool] = (frame["task"] == column[0]) & (frame["task_fingerprint"] == column[1])
    return frame[here]


def _number(value: float, form: str) -> str:
    return "–" if pd.isna(value) else format(value, form)


def _error(value: Any) -> str:
    return _number(value, ".3g" if 0.01 <= value < 1000 else ".2g")


def _shortened(word: str) -> str:
    return word if len(word) <= 9 else word[:6] + "."


def _table(title: str, names: "pd.Series[str]", numeric: list[str], width: int) -> Table:
    room = max(21, width - 9 * len(numeric))
    table = Table(
        title=plain(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False,
        collapse_padding=True, show_edge=False,
    )  # fmt: skip
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("model", overflow="fold", width=min(names.str.len().max() + 3, room))
    for name in numeric:
        table.add_column(plain(name), justify="right", overflow="fold")
    return table


def _add(table: Table, rank: Any, entry: Any, cells: list[str]) -> None:
    marks = "*" * entry.uses_equations + "^" * entry.pretrained
    name = ("" if entry.published else "> ") + entry.model + marks
    style = "dim" if entry.reference else "" if entry.published else "bold"
    table.add_row(_number(rank, "d"), plain(name), *map(plain, cells), style=style)


def _task_table(standings: pd.DataFrame, means: pd.DataFrame, width: int) -> Table:
    task, fingerprint, current = standings.iloc[0][[*COLUMN, "current"]]
    metrics, cases = list(means["metric"].unique()), list(means["case"].unique()) or [""]
    # A crowded table puts each metric's points under its value.
    gap = " " if 14 * len(metrics) + 16 * (len(cases) > 1) + 36 <= width else "\n"
    cells = {
        (row.model, row.case, row.metric): f"{_error(row.value)}{gap}({row.points:.0f})"
        for row in means.itertuples()
    }
    title = task if current else f"{task}, on other data ({fingerprint})"
    headers = ["\n".join(map(_shortened, name.split("_"))) for name in metrics]
    by_case = ["case"] * (len(cases) > 1)
    table = _table(title, standings["model"], ["score", "n", *by_case, *headers], width)
    for entry in standings.itertuples():
        for k, case in enumerate(cases):
            values = [case] * len(by_case) + [
                cells.get((entry.model, case, m), "–") for m in metrics
            ]
            if k == 0:
                _add(table, entry.rank, entry, [f"{entry.score:.1f}", str(entry.seeds), *values])
            else:
                table.add_row(*[""] * 4, *map(plain, values), style=table.rows[-1].style)
    return table


def _family_table(family: str, board: Leaderboard, width: int) -> Table:
    tasks = [name for name, task in TASKS.items() if task.family == family]
    by_task = board.tasks[board.tasks["current"] & (board.tasks["family"] == family)]
    headers = [name.replace("-", "\n") for name in tasks]
    table = _table(f"Family {family}", by_task["model"], ["score", *headers], width)
    entries = {
        entry.model: entry for entry in by_task.sort_values("published").iloc[::-1].itertuples()
    }
    scores = {(entry.model, entry.task): f"{entry.score:.1f}" for entry in by_task.itertuples()}
    for row in board.families[board.families["family"] == family].itertuples():
        cells = [scores.get((row.model, task), "not run") for task in tasks]
        _add(table, row.rank, entries[row.model], [_number(row.score, ".1f"), *cells])  # type: ignore[arg-type]
    return table


def _reasons(runs: pd.DataFrame) -> Iterator[Text]:
    """Why the user's own runs failed or lost points at a gate; the first seed of each kind."""
    told = runs[(runs["metric"] == "score") & (runs["message"] != "") & ~runs["published"]]
    for (model, status), group in told.sort_values("seed").groupby(["model", "status"]):
        first, more = group.iloc[0], f" (and {len(group) - 1} more)" * (len(group) > 1)
        label = f"{model}, seed {first['seed']}{more}" + ("" if status == "ok" else f", {status}")
        yield plain(f"  {label}: {first['message']}", "yellow" if status == "ok" else "red")


def render(board: Leaderboard, width: int, everything: bool) -> Iterator[RenderableType]:
    """Each task's table and then its family's. Unless `everything`, only the user's tasks."""
    standings, means = board.tasks, metric_means(board.runs)
    own = standings[~standings["published"]]
    shown = standings if everything or own.empty else own
    order = {name: k for k, name in enumerate(TASKS)}
    shown = shown.sort_values("task", key=lambda names: names.map(order), kind="stable")
    for family, members in shown.groupby("family", sort=False):
        for key in members[COLUMN].drop_duplicates().itertuples(index=False):
            yield _task_table(_on(key, standings), _on(key, means), width)
            yield from _reasons(_on(key, board.runs))
            yield ""
        ranked = board.families[
            (board.families["family"] == family) & board.families["score"].notna()
        ]
        if members["current"].any() and len(ranked):
            yield _family_table(str(family), board, width)
            yield ""
    yield plain(_LEGEND, "dim")
    if board.superseded:
        names = ", ".join(board.superseded)
        yield plain(f"Left out: runs of earlier code or settings of {names}.", "dim")


def summary(runs: pd.DataFrame, width: int) -> Iterator[RenderableType]:
    """The tables of some runs on their own, of either split, without ranks."""
    own = runs.assign(published=False)
    if (runs["split"] == "dev").all():
        yield plain("\nOn the dev split, which is never ranked:")
    standings, means = task_standings(own).assign(rank=None), metric_means(own)
    for key in runs[COLUMN].drop_duplicates().itertuples(index=False):
        yield ""
        yield _task_table(_on(key, standings), _on(key, means), width)
