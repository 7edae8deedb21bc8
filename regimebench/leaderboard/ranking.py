"""From runs to standings. No mean here skips a missing value."""

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from regimebench.contract.support import NOT_APPLICABLE
from regimebench.leaderboard import uncertainty
from regimebench.leaderboard.entries import Entry, entries, task_scores
from regimebench.results.files import each_row
from regimebench.results.published import SEEDS
from regimebench.tasks import SUITES, TASKS

# Results are compared only within one of these.
COLUMN = ["task", "task_fingerprint"]
# An entry is as doubtful as its most doubtful run, and "self-reported" sorts last.
_MARKS: dict[str, Any] = dict.fromkeys(["reference", "uses_equations", "pretrained"], any) | {
    "published": all,
    "submission": max,
}
_STANDING = ["model", "rank", "score", "margin", "seeds", "failed", "missing", *_MARKS]


def is_current(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows are on the public data of today's version of a task."""
    current = {name: TASKS[name].fingerprint for name in runs["task"].unique() if name in TASKS}
    return runs["task_fingerprint"] == runs["task"].map(current)


def is_older(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows are on an earlier version of one of the package's tasks."""
    versions, families = (
        runs["task"].map({name: getattr(task, key) for name, task in TASKS.items()})
        for key in ("version", "family")
    )
    return (runs["family"] == families) & (runs["task_version"] < versions.astype(float))


def applicable(runs: pd.DataFrame) -> pd.DataFrame:
    """Without the tasks that a model cannot do. To decline only some seeds is to fail on them."""
    declined = runs["status"] == NOT_APPLICABLE
    if not declined.any():
        return runs
    always = declined.groupby([runs[name] for name in [*COLUMN, "model"]]).transform("all")
    failed = {
        "status": runs["status"].mask(declined, "error"),
        "value": runs["value"].mask(declined, 0),
    }
    return runs.assign(**failed)[~always.to_numpy()]


def score_rows(runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each run that counts, with `current`."""
    scores = applicable(runs[runs["metric"] == "score"])
    return scores.assign(current=is_current(scores))


def family_tasks(family: str) -> list[str]:
    """Those that a model must have run to be ranked in a family."""
    return list(SUITES[family].tasks) if family in SUITES else []


def paired(scores: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    """Two models' means over the tasks among `scores`, and whether their `difference` is `real`."""
    by_name = {entry.model: entry for entry in entries(each_row(scores))}
    tasks = task_scores([by_name[first], by_name[second]])
    difference, margin = (matrix[0, 1] for matrix in uncertainty.differences(tasks))
    first_score, second_score = uncertainty.scores(tasks)
    return {
        "first": first_score,
        "second": second_score,
        "difference": difference,
        "margin": margin,
        "real": bool(uncertainty.is_real(difference, margin)),
    }


def grouped(frame: pd.DataFrame) -> dict[tuple[str, str], list[Any]]:
    """A frame's rows, by their `COLUMN`."""
    groups: dict[tuple[str, str], list[Any]] = {}
    for row in each_row(frame):
        groups.setdefault((row.task, row.task_fingerprint), []).append(row)
    return groups


def by_column(scores: pd.DataFrame) -> list[list[Any]]:
    """The rows of each version of each task, in the tasks' usual order and then by name."""
    groups = grouped(scores)
    places = {name: place for place, name in enumerate(TASKS)}
    return [groups[key] for key in sorted(groups, key=lambda k: (places.get(k[0], len(places)), k))]


def _line(entry: Entry, tasks: Sequence[str]) -> dict[str, Any]:
    """An entry's line before it is scored."""
    done = {task for task, _ in entry.tasks}
    runs = entry.runs
    line = {name: join(map(attrgetter(name), runs)) for name, join in _MARKS.items()}
    return line | {
        "model": entry.model,
        "rank": None,
        "score": np.nan,
        "margin": np.nan,
        "seeds": entry.seeds,
        "failed": entry.failed,
        "missing": ", ".join(task for task in tasks if task not in done),
        "indistinguishable_from": [],
    }


def _score(complete: Sequence[Entry], lines: Sequence[dict[str, Any]]) -> None:
    """Fill in the lines of the entries that have every task."""
    parts = task_scores(complete)
    scores, margins = uncertainty.scores(parts), np.full(len(complete), np.nan)
    if any(entry.finished > 1 for entry in complete):
        margins = uncertainty.means(parts)[1]
    printed = np.array([round(score, 1) for score in scores.tolist()])
    ranked = np.array(
        [not (x["reference"] or (x["submission"] and x["seeds"] < SEEDS)) for x in lines]
    )
    # A wide interval that comes from a failure must not put a model beside better ones.
    sound = ranked & [entry.seeds > 1 and not entry.failed for entry in complete]
    alike = sound & sound[:, None] & ~np.eye(len(complete), dtype=bool)
    if alike.any():
        alike &= ~uncertainty.is_real(*uncertainty.differences(parts))
    names = [entry.model for entry in complete]
    for k, (entry, line) in enumerate(zip(complete, lines, strict=True)):
        measured = entry.finished > 1 and (margins[k] > 0 or entry.shows_spread)
        line["score"], line["margin"] = scores[k], margins[k] if measured else np.nan
        line["rank"] = 1 + np.sum(printed[ranked] > printed[k]) if ranked[k] else None
        line["indistinguishable_from"] = list(compress(names, alike[k]))


def _standings(runs: Sequence[Any], tasks: Sequence[str]) -> list[dict[str, Any]]:
    """A line for each model. Only those that have run all `tasks` get a score.

    Those without a rank come last, by how many tasks they have and then by their mean on those.
    """
    everyone = entries(runs)
    lines = {entry.model: _line(entry, tasks) for entry in everyone}
    if complete := [entry for entry in everyone if not lines[entry.model]["missing"]]:
        _score(complete, [lines[entry.model] for entry in complete])

    def place(entry: Entry) -> tuple[Any, ...]:
        line, mean = lines[entry.model], np.mean([run.value for run in entry.runs])
        return (
            line["reference"],
            line["rank"] or np.inf,
            -len(entry.tasks),
            -mean * (not line["rank"]),
        )

    return [lines[entry.model] for entry in sorted(everyone, key=place)]


def _frame(lines: list[dict[str, Any]], keys: list[str]) -> pd.DataFrame:
    columns = [*keys, *_STANDING, "indistinguishable_from"]
    return pd.DataFrame(lines, columns=columns).astype({"rank": "Int64"})


def task_standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean score on each task, with 0 for a failed run, in the tasks' usual order."""
    keys = [*COLUMN, "family", "current"]
    lines = [
        line | {key: getattr(rows[0], key) for key in keys}
        for rows in by_column(score_rows(runs))
        for line in _standings(rows, [rows[0].task])
    ]
    return _frame(lines, keys).drop(columns="missing")


def family_standings(runs: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean over each family's tasks, on the public data; or the tasks `missing`."""
    scores = score_rows(runs)
    current = list(each_row(scores[scores["current"]]))
    lines = []
    for family in sorted(set(scores["family"])):
        tasks = family_tasks(family)
        standings = _standings([run for run in current if run.task in tasks], tasks)
        lines += [line | {"family": family} for line in standings]
    return _frame(lines, ["family"])


def is_penalty(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Which ranked rows hold no measurement: a gate failed, and the value is a stand-in."""
    return ~runs["gate_passed"] & ((runs["value"] == runs["worst"]) | runs["value"].isna())


def metric_means(runs: pd.DataFrame) -> pd.DataFrame:
    """Each ranked metric's mean `value` and `points` over a model's `seeds`, with its anchors.

    A failed run has no value and nor has one of the `penalties`, so then the mean has none either.
    Their points count as 0, like those of the seeds that are `gated`.
    """
    entry = [*COLUMN, "model"]
    seeds = runs[runs["metric"] == "score"].groupby(entry).size().rename("seeds")
    ranked = runs[runs["weight"] > 0].sort_values("reference", kind="stable")
    penalty = is_penalty(ranked)
    means = (
        ranked.assign(
            value=ranked["value"].mask(penalty), penalties=penalty, gated=~ranked["gate_passed"]
        )
        .groupby([*entry, "case", "metric"], as_index=False, sort=False)
        .agg(
            value=("value", "mean"),
            counted=("value", "count"),
            **{name: (name, "sum") for name in ("points", "penalties", "gated")},
            **{name: (name, "mean") for name in ("worst", "best", "weight")},
            saturated=("saturated", "any"),
        )
        .join(seeds, on=entry)
    )
    means["value"] = means["value"].where(means["counted"] == means["seeds"])
    means["points"] /= means["seeds"]
    return means.drop(columns="counted")
