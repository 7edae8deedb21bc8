"""Whether one model really beats another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from regimebench.contract import Array, UsageError, unknown
from regimebench.leaderboard import ranking, uncertainty
from regimebench.leaderboard.board import Leaderboard, board_of, stored_results
from regimebench.leaderboard.entries import Entry, entries, task_scores
from regimebench.results.privacy import public_text
from regimebench.tasks import SPLITS, TASKS

# In the order in which `Contest.of` tries them. The model with the higher score is the leader.
VERDICTS = (
    "undecided with one seed; {leader} leads by more than the test set's noise",
    "undecided with one seed; {leader} leads",
    "undecided with one seed; a tie so far",
    "undecided without an interval; {leader} leads",
    "undecided without an interval; a tie so far",
    "{leader} is better",
    "undecided",
    "no real difference",
)


@dataclass(frozen=True)
class Contest:
    """Every pair of the models that ran a task, or all of a family's.

    Attributes:
        on: The task or the family, in words.
        column: The task and its fingerprint; empty for a family.
        difference: Row model minus column model, `[model, model]` like the next three.
        margin: Half of its 95% interval, or NaN.
        verdict: A place in `VERDICTS`.
        failures: What each model adds to a verdict about its failed runs.
    """

    on: str
    column: tuple[str, ...]
    models: list[str]
    scores: Array
    difference: Array
    margin: Array
    real: np.ndarray
    verdict: np.ndarray
    failures: list[str]

    @classmethod
    def of(cls, on: str, column: tuple[str, ...], rivals: Sequence[Entry]) -> "Contest":
        """From entries that all have the same tasks."""
        tasks = task_scores(rivals)
        difference, margin = uncertainty.differences(tasks)

        def either(holds: Callable[[Entry], bool]) -> np.ndarray:
            flags = np.array([holds(entry) for entry in rivals])
            return np.asarray(flags | flags[:, None])

        real, leads = uncertainty.is_real(difference, margin), uncertainty.is_real(difference, 0)
        spread = (margin > 0) | either(lambda entry: entry.shows_spread)
        lone, unsure = either(lambda e: e.seeds < 2), either(lambda e: e.finished < 2) | ~spread
        cases = [lone & real & (margin > 0), lone & leads, lone, unsure & leads, unsure, real]
        verdict = np.select([*cases, either(lambda entry: entry.failed > 0)], range(7), 7)
        failures = [
            f"; {e.model} failed in {e.failed} of {len(e.runs)} runs, which score 0"
            * (e.failed > 0)
            for e in rivals
        ]
        models, means = [entry.model for entry in rivals], uncertainty.scores(tasks)
        margin = np.where(unsure, np.nan, margin)
        return cls(on, column, models, means, difference, margin, real & ~unsure, verdict, failures)

    def between(self, first: str, second: str) -> dict[str, Any]:
        """A row of `compare`."""
        pair = i, j = self.models.index(first), self.models.index(second)
        leader = first if self.difference[pair] > 0 else second
        failures = "".join(self.failures[k] for k in sorted({i, j}))
        return {
            "on": self.on,
            "first": self.scores[i],
            "second": self.scores[j],
            "difference": self.difference[pair],
            "margin": self.margin[pair],
            "real": bool(self.real[pair]),
            "verdict": VERDICTS[self.verdict[pair]].format(leader=leader) + failures,
        }


def contests(scores: pd.DataFrame) -> Iterator[Contest]:
    """One for each version of each task among `scores`, and one for each family of several."""
    versions = scores.groupby("task")["task_fingerprint"].nunique()
    families: dict[str, list[list[Any]]] = {}
    for runs in ranking.by_column(scores.assign(older=ranking.is_older(scores))):
        families.setdefault(runs[0].family, []).append(runs)
    for family, columns in families.items():
        for runs in columns:
            run, label = runs[0], f"{runs[0].task} ({runs[0].task_fingerprint})"
            if run.current or (run.task not in TASKS and versions[run.task] == 1):
                label = run.task
            elif run.public and run.older:
                label = f"{run.task} (version {run.task_version})"
            yield Contest.of(label, (run.task, run.task_fingerprint), entries(runs))
        tasks = ranking.family_tasks(family)
        public = entries(
            run for runs in columns for run in runs if run.current and run.task in tasks
        )
        complete = [entry for entry in public if len(entry.tasks) == len(tasks)]
        if len(tasks) > 1 and complete:
            yield Contest.of(f"family {family}", (), complete)


def compare(
    first: str, second: str, results: Path | str | None = "results", split: str | None = None
) -> pd.DataFrame:
    """The difference in score, first minus second, on each task and family that both have run.

    Versions of a task are never mixed. An earlier one gets a row if the two do not share today's.

    Args:
        split: `"test"` or `"dev"`. By default test, unless only the dev split has both models.

    Returns:
        `on`, the two scores, `difference`, the `margin` of its 95% interval, whether it is `real`,
        a `verdict` in words, and the `split`. One seed gives no interval, and nothing is real on
        it. The verdict also counts any failed runs.
    """
    first, second = public_text(first), public_text(second)
    scores = _scores([first, second], results, split)
    shared = scores[scores.groupby(ranking.COLUMN)["model"].transform("nunique") == 2]
    if shared.empty:
        both = scores.groupby("task")["model"].transform("nunique") == 2
        stale = ", ".join(sorted(set(scores.loc[both & ranking.is_older(scores), "task"])))
        raise UsageError(
            f"{first!r} and {second!r} are not two models with a task in common."
            + f" Runs on an earlier version of {stale} cannot be compared with today's."
            * bool(stale)
        )
    todays = shared.loc[shared["current"], "task"]
    shared = shared[~(ranking.is_older(shared) & shared["task"].isin(todays))]
    rows = [contest.between(first, second) for contest in contests(shared)]
    return pd.DataFrame(rows).assign(split=scores["split"].iloc[0])


def every_score(board: Leaderboard) -> pd.DataFrame:
    """The runs that count, on today's versions of the tasks and on earlier ones."""
    boards = [part for part in (board, board.older) if part and len(part.scores)]
    return pd.concat([part.scores for part in boards], ignore_index=True)


def _scores(names: list[str], results: Path | str | None, split: str | None) -> pd.DataFrame:
    """The runs of these models, on the first split that has them all."""
    known: set[str] = set()
    if split and split not in SPLITS:
        raise unknown("split", split, SPLITS)
    stored = stored_results(results)
    for choice in [split] if split else SPLITS:
        if choice != "test" and not split and not (stored["split"] == choice).any():
            continue
        scores = every_score(board_of(stored, results, choice))
        if set(names) <= set(scores["model"]):
            return scores[scores["model"].isin(names)]
        known |= set(scores["model"])
    for name in names:
        if name not in known:
            raise unknown("model", name, sorted(known))
    raise UsageError(f"{names[0]!r} and {names[1]!r} have no runs on the same split.")
