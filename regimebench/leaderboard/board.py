"""The leaderboard: a user's runs beside the published ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regimebench.contract import Array, UsageError, unknown
from regimebench.harness.task_choice import TaskChoice, listed, own_tasks
from regimebench.leaderboard import ranking
from regimebench.leaderboard.disclosure import public_rows
from regimebench.leaderboard.saturation import is_saturated
from regimebench.leaderboard.submissions.naming import LOCAL
from regimebench.leaderboard.submissions.verification import accepted
from regimebench.results.evidence import evidence_by_run, stored_evidence, with_evidence
from regimebench.results.files import to_frame
from regimebench.results.outputs import BOARD_FILE, require_free
from regimebench.results.privacy import public_text
from regimebench.results.published import SEEDS, published_file, published_results
from regimebench.results.schema import RUN_KEY, SCHEMA, run_key
from regimebench.results.store import current_versions, load_results
from regimebench.tasks import SPLITS, TASKS, task_names
from regimebench.tasks.array_tables import write_parquet
from regimebench.tasks.drawing import BUILT_FAMILIES

# The columns that a board adds to each row, as they are for a user's own runs on their own task.
ORIGIN: dict[str, Any] = {"published": False, "submission": "", "declared": "", "saturated": False}
_STANDING = {"score": pa.float64(), "margin": pa.float64()} | dict.fromkeys(
    ("rank", "seeds", "failed"), pa.int64()
)


@dataclass(frozen=True)
class Leaderboard:
    """Standings, and the rows that they are computed from.

    Attributes:
        runs: The result columns, and those of `ORIGIN`.
        superseded: Models that also have runs of an earlier version, which are left out.
        results: The folder that the user's runs came from.
        submitted: The files that submitted runs came from.
        stored_names: What the results folder calls each of the user's models.
        older: The runs on earlier versions of the tasks, if there are any, as a board of their own.
    """

    runs: pd.DataFrame
    superseded: Sequence[str] = ()
    results: Path | None = None
    submitted: Sequence[Path] = ()
    stored_names: Mapping[str, str] = field(default_factory=dict)
    older: "Leaderboard | None" = None

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row for each run that counts."""
        return ranking.score_rows(self.runs)

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """Each model's `score`, 95% `margin`, `rank` and who it is `indistinguishable_from`."""
        return ranking.task_standings(self.runs)

    @cached_property
    def families(self) -> pd.DataFrame:
        """The same in each family, or the tasks that a model is `missing` for a rank."""
        return ranking.family_standings(self.runs)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """Each model's `score` on each task, and the median `seconds` that a run spent in it."""
        runs = self.scores[~self.scores["reference"]]
        return (
            runs.assign(seconds=runs["fit_seconds"] + runs["predict_seconds"])
            .groupby([*ranking.COLUMN, "model"], as_index=False)
            .agg(
                score=("value", "mean"),
                seconds=("seconds", "median"),
                published=("published", "all"),
            )
        )

    @cached_property
    def _submitted(self) -> dict[tuple[Any, ...], dict[str, Array]]:
        return {k: v for file in self.submitted for k, v in evidence_by_run(file).items()}

    @cached_property
    def not_applicable(self) -> pd.DataFrame:
        """Each `model`, `task` and `task_fingerprint` where the model declined the task."""
        keys = ["model", *ranking.COLUMN]
        every, counted = (rows[keys].drop_duplicates() for rows in (self.runs, self.tasks))
        return pd.concat([every, counted]).drop_duplicates(keep=False)

    def _evidence(self, run: Any, private: bool) -> dict[str, Array] | None:
        if not (run.public or private or run.family in BUILT_FAMILIES):
            return None
        if run.submission:
            return self._submitted.get(run_key(run))
        if run.published:
            file = published_file(run.model, run.task, run.task_version)
            return evidence_by_run(file).get(run_key(run))
        stored = run._replace(model=self.stored_names.get(run.model, run.model))
        return stored_evidence(self.results or Path(), stored)

    def write(self, folder: Path | str, evidence: bool = False, private: bool = False) -> Path:
        """Write `leaderboard.parquet`: the runs' rows, each with its model's scores and ranks.

        Args:
            evidence: Add what the figures are drawn from, for public data and built tasks.
            private: Add it for the other runs too. It holds their true answers.
        """
        require_free(Path(folder), [BOARD_FILE])
        frame = self.runs
        current = self.families.assign(current=True)
        for level, standings, keys, extra in (
            ("task", self.tasks, [*ranking.COLUMN, "model"], ["current"]),
            ("family", current, ["family", "model", "current"], []),
        ):
            names = {name: f"{level}_{name}" for name in _STANDING}
            frame = frame.merge(
                standings[[*keys, *extra, *names]].rename(columns=names), "left", keys
            )
        added = pa.schema(
            {name: pa.scalar(value).type for name, value in ORIGIN.items()}
            | {
                f"{level}_{k}": kind
                for level in ("task", "family")
                for k, kind in _STANDING.items()
            }
        )
        table = pa.Table.from_pandas(frame, pa.unify_schemas([SCHEMA, added]), preserve_index=False)
        if evidence:
            table = with_evidence(table, self.runs, partial(self._evidence, private=private))
        path = Path(folder) / BOARD_FILE
        write_parquet(table.replace_schema_metadata(), path)
        return path


def build_leaderboard(
    results: Path | str | None = "results",
    models: str | Sequence[str] = (),
    tasks: TaskChoice | Sequence[TaskChoice] = (),
    submissions: Path | str | None = None,
    split: str = "test",
) -> Leaderboard:
    """Rank the test runs in a results folder together with the published ones.

    Args:
        results: The folder; None for the published results alone.
        models: Names or globs to keep.
        tasks: Those to keep, given as to `evaluate`.
        submissions: A folder of files that `submit` wrote, whose entries join the board.
        split: `"dev"` ranks your dev runs instead, among themselves.

    Returns:
        The board of today's tasks. Runs on their earlier versions are apart, in its `older`.
    """
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    return board_of(stored_results(results), results, split, models, tasks, submissions)


def stored_results(results: Path | str | None) -> pd.DataFrame:
    """All that a results folder holds, of any version and split; nothing for None."""
    return to_frame([]) if results is None else load_results(results, superseded=True)


def board_of(
    everything: pd.DataFrame,
    results: Path | str | None,
    split: str,
    models: str | Sequence[str] = (),
    tasks: TaskChoice | Sequence[TaskChoice] = (),
    submissions: Path | str | None = None,
) -> Leaderboard:
    """`build_leaderboard`, from the `stored_results` of its folder."""
    everything = everything[everything["split"] == split]
    local = current_versions(everything)
    gone = everything[~everything.index.isin(local.index)]
    superseded = sorted(map(public_text, gone["model"].unique()))
    published = published_results(superseded=True)
    entries = [] if submissions is None else accepted(submissions, published)
    others = [
        entry.runs[entry.runs["seed"] < SEEDS].assign(
            submission=mark, declared=entry.declared.to_json()
        )
        for entry, mark in entries
    ]
    theirs = pd.concat([published.assign(**ORIGIN), *others]).assign(published=True)
    theirs = theirs[theirs["split"] == split]
    ours = _set_apart(public_rows(local), theirs).assign(**ORIGIN)
    repeated = theirs.set_index(RUN_KEY).index.isin(ours.set_index(RUN_KEY).index)
    runs = pd.concat([ours, theirs[~repeated]], ignore_index=True)
    runs["saturated"] = is_saturated(runs, published) & (split == "test")

    if models:
        names = sorted(runs["model"].unique())
        kept = {
            name for pattern in listed(models) for name in _model_names(public_text(pattern), names)
        }
        runs = runs[runs["model"].isin(kept)]
    if tasks:
        names = list(dict.fromkeys([*TASKS, *runs["task"].unique()]))
        kept = {name for choice in listed(tasks) for name in _task_names(choice, names)}
        runs = runs[runs["task"].isin(kept)]
    if ranking.score_rows(runs).empty:
        raise UsageError(f"None of those models has a {split} run on any of those tasks.")
    folder, files = Path(results) if results else None, [entry.path for entry, _ in entries]
    stored = dict(zip(ours["model"].to_numpy(), local["model"].to_numpy(), strict=True))
    older = ranking.is_older(runs)
    board = Leaderboard(runs[~older].reset_index(drop=True), superseded, folder, files, stored)
    past = replace(board, runs=runs[older].reset_index(drop=True), superseded=())
    return replace(board, older=past if len(past.scores) else None)


def _task_names(choice: TaskChoice, names: list[str]) -> list[str]:
    if choice in names:
        return [str(choice)]
    return [task.name for task in own_tasks(choice)] or task_names(str(choice), names)


def _model_names(pattern: str, names: list[str]) -> list[str]:
    # Names hold their settings in square brackets, so those are not wildcards here.
    found = [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]
    if not found:
        raise unknown("model", pattern, names)
    return found


def _set_apart(local: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Rename each local model whose runs would change a published row of the same name."""
    ours, theirs = (ranking.score_rows(runs) for runs in (local, published))
    ours = ours[(ours["current"] | ours["public"]) & ours["model"].isin(theirs["model"])]
    found = ours.merge(theirs[[*RUN_KEY, "status", "value"]], "left", RUN_KEY, suffixes=("", "_"))
    repeats = np.isclose(found["value"], found["value_"], rtol=0, atol=1e-6)
    repeats &= found["status"] == found["status_"]
    rows, versions = (
        found.set_index(keys).index.isin(theirs.set_index(keys).index)
        for keys in (["model", *ranking.COLUMN], ["model", "model_fingerprint"])
    )
    apart = local["model"].isin(found["model"][~(repeats | (versions & ~rows))])
    return local.assign(model=local["model"].mask(apart & local["public"], local["model"] + LOCAL))
