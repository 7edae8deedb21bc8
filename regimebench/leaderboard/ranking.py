"""From runs to standings. No mean here skips a missing value."""

import numpy as np
import pandas as pd

from regimebench.tasks import TASKS

# Results are compared only within one of these.
COLUMN = ["task", "task_fingerprint"]


def is_current(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Which rows are on the public data of today's version of a task."""
    current = {name: TASKS[name].fingerprint for name in runs["task"].unique() if name in TASKS}
    return runs["task_fingerprint"] == runs["task"].map(current)


def _ranks(standings: pd.DataFrame, within: list[str]) -> "pd.Series[int]":
    """Equal scores, as printed, share a rank. A reference or a missing score has none."""
    scores = standings["score"].round(1).mask(standings["reference"])
    ranks = scores.groupby([standings[name] for name in within]).rank(method="min", ascending=False)
    return ranks.astype("Int64")


def task_standings(runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each model on each task: its mean score over the seeds, with 0 for a failure."""
    scores = runs[runs["metric"] == "score"]
    standings = (
        scores.assign(failed=scores["status"] != "ok", current=is_current(scores))
        .groupby([*COLUMN, "model"], as_index=False)
        .agg(
            family=("family", "first"),
            current=("current", "first"),
            score=("value", "mean"),
            seeds=("seed", "size"),
            failed=("failed", "sum"),
            reference=("reference", "any"),
            uses_equations=("uses_equations", "any"),
            pretrained=("pretrained", "any"),
            published=("published", "all"),
        )
    )
    standings["rank"] = _ranks(standings, COLUMN)
    order = [*COLUMN, "reference", "rank", "model"]
    return standings.sort_values(order, ignore_index=True)


def family_standings(by_task: pd.DataFrame) -> pd.DataFrame:
    """One row for each model in each family. Without all the family's tasks it has no score."""
    rows = []
    for (family, model), group in by_task[by_task["current"]].groupby(["family", "model"]):
        done = set(group["task"])
        missing = [
            name for name, task in TASKS.items() if task.family == family and name not in done
        ]
        score = np.nan if missing else group["score"].mean()
        rows.append((family, model, score, ", ".join(missing), group["reference"].any()))
    standings = pd.DataFrame(rows, columns=["family", "model", "score", "missing", "reference"])
    standings = standings.astype({"score": float, "reference": bool})
    standings["rank"] = _ranks(standings, ["family"])
    return standings.sort_values(["family", "reference", "rank", "model"], ignore_index=True)


def metric_means(runs: pd.DataFrame) -> pd.DataFrame:
    """Each ranked metric's mean `value` and `points` over a model's seeds.

    A failed run has no value, so then the mean has none either; its points count as 0.
    """
    entry = [*COLUMN, "model"]
    seeds = runs[runs["metric"] == "score"].groupby(entry).size().rename("seeds")
    means = (
        runs[runs["weight"] > 0]
        .sort_values("reference", kind="stable")
        .groupby([*entry, "case", "metric"], as_index=False, sort=False)
        .agg(value=("value", "mean"), counted=("value", "count"), points=("points", "sum"))
        .join(seeds, on=entry)
    )
    means["value"] = means["value"].where(means["counted"] == means["seeds"])
    means["points"] /= means["seeds"]
    return means.drop(columns=["counted", "seeds"])
