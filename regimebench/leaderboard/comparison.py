"""Whether one model really beats another."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regimebench.contract import UsageError, unknown
from regimebench.leaderboard import ranking
from regimebench.leaderboard.board import build_leaderboard


def compare(first: str, second: str, results: Path | str | None = "results") -> pd.DataFrame:
    """The difference in score, first minus second, on each task and family that both have run.

    Returns:
        `on`, the two scores, `difference`, the `margin` of its 95% interval, whether it is `real`,
        and a `verdict` in words. One seed gives no interval, and nothing is real on it.
    """
    scores = ranking.score_rows(build_leaderboard(results).runs)
    for name in (first, second):
        if name not in set(scores["model"]):
            raise unknown("model", name, sorted(set(scores["model"])))
    scores = scores[scores["model"].isin([first, second])]
    shared = scores.groupby(ranking.COLUMN).filter(lambda rows: rows["model"].nunique() == 2)
    if shared.empty:
        raise UsageError(f"{first!r} and {second!r} are not two models with a task in common.")

    groups: list[tuple[str, pd.DataFrame]] = []
    for family, members in shared.groupby("family"):
        for (task, fingerprint), rows in members.groupby(ranking.COLUMN):
            groups.append((str(task) if rows["current"].all() else f"{task} ({fingerprint})", rows))
        public = members[members["current"]]
        if len(public) and set(public["task"]) == set(ranking.family_tasks(str(family))):
            groups.append((f"family {family}", public))
    return pd.DataFrame(
        [{"on": label} | _difference(rows, first, second) for label, rows in groups]
    )


def _difference(scores: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    found = ranking.paired(scores, first, second)
    leader = first if found["difference"] > 0 else second
    if scores.groupby([*ranking.COLUMN, "model"]).size().min() > 1:
        return found | {"verdict": f"{leader} is better" if found["real"] else "no real difference"}
    lead = f"{leader} leads by more than the test set's noise" if found["real"] else "a tie so far"
    return found | {"margin": np.nan, "real": False, "verdict": f"undecided with one seed; {lead}"}
