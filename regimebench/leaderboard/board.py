"""The leaderboard: a user's runs beside the published ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from regimebench.contract import Array, UsageError, unknown
from regimebench.harness.evidence import evidence_by_run, run_key, stored_evidence, with_evidence
from regimebench.harness.planning import listed
from regimebench.harness.records import SCHEMA
from regimebench.harness.store import RUN_KEY, current_versions, load_results, to_frame
from regimebench.leaderboard import ranking
from regimebench.leaderboard.published import PUBLISHED, published_results
from regimebench.leaderboard.verification import accepted
from regimebench.tasks import TASKS, task_names
from regimebench.tasks.array_tables import write_parquet

_LOCAL = " (local)"
# The columns that say where a row came from, as they are for a user's own runs.
ORIGIN: dict[str, Any] = {"published": False, "submission": "", "declared": ""}


@dataclass(frozen=True)
class Leaderboard:
    """Standings, and the rows that they are computed from.

    Attributes:
        runs: The result columns, and those of `ORIGIN`.
        superseded: Models that also have runs of an earlier version, which are left out.
        results: The folder that the user's runs came from.
        submitted: The files that submitted runs came from.
    """

    runs: pd.DataFrame
    superseded: Sequence[str] = ()
    results: Path | None = None
    submitted: Sequence[Path] = ()

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """`score`, its 95% `margin` and `rank` of each model on each task."""
        return ranking.task_standings(self.runs)

    @cached_property
    def families(self) -> pd.DataFrame:
        """The same in each family, or the tasks that a model is `missing`."""
        return ranking.family_standings(self.runs)

    @cached_property
    def _bundled(self) -> dict[tuple[Any, ...], dict[str, Array]]:
        files = [PUBLISHED, *self.submitted]
        return {key: arrays for file in files for key, arrays in evidence_by_run(file).items()}

    def _evidence(self, run: Any) -> dict[str, Array] | None:
        if run.published:
            return self._bundled.get(run_key(run))
        stored = run._replace(model=run.model.removesuffix(_LOCAL))
        return stored_evidence(self.results or Path(), stored)

    def write(self, folder: Path | str, evidence: bool = False) -> Path:
        """Write `leaderboard.parquet`: the runs' rows, each with its model's scores and ranks.

        With `evidence` it also holds all that the figures are drawn from.
        """
        frame = self.runs
        current = self.families.assign(current=True)
        for level, standings, keys, extra in (
            ("task", self.tasks, [*ranking.COLUMN, "model"], ["current"]),
            ("family", current, ["family", "model", "current"], []),
        ):
            names = {name: f"{level}_{name}" for name in ("score", "margin", "rank")}
            frame = frame.merge(
                standings[[*keys, *extra, *names]].rename(columns=names), "left", keys
            )
        added = pa.schema(
            {
                "published": pa.bool_(),
                "submission": pa.string(),
                "declared": pa.string(),
                "task_score": pa.float64(),
                "task_margin": pa.float64(),
                "task_rank": pa.int64(),
                "family_score": pa.float64(),
                "family_margin": pa.float64(),
                "family_rank": pa.int64(),
            }
        )
        table = pa.Table.from_pandas(frame, pa.unify_schemas([SCHEMA, added]), preserve_index=False)
        if evidence:
            table = with_evidence(table, self.runs, self._evidence)
        path = Path(folder) / "leaderboard.parquet"
        write_parquet(table.replace_schema_metadata(), path)
        return path


def build_leaderboard(
    results: Path | str | None = "results",
    models: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
    submissions: Path | str | None = None,
) -> Leaderboard:
    """Rank the test runs in a results folder together with the published ones.

    Args:
        results: The folder; None for the published results alone.
        models: Names or globs to keep.
        tasks: Names, globs or suites to keep.
        submissions: A folder of files that `submit` wrote, whose entries join the board.
    """
    local, superseded = to_frame([]), []
    if results is not None:
        everything = load_results(results, superseded=True)
        everything = everything[everything["split"] == "test"]
        local = current_versions(everything)
        gone = everything[~everything.index.isin(local.index)]
        superseded = sorted(set(gone["model"]))
    published = published_results()
    entries = [] if submissions is None else accepted(submissions, published)
    others = [
        entry.runs.assign(submission=mark, declared=entry.declared.to_json())
        for entry, mark in entries
    ]
    runs = _combine(local, pd.concat([published.assign(**ORIGIN), *others]))

    if models:
        names = sorted(set(runs["model"]))
        kept = {name for pattern in listed(models) for name in _model_names(pattern, names)}
        runs = runs[runs["model"].isin(kept)]
    if tasks:
        names = list(dict.fromkeys([*TASKS, *runs["task"]]))
        kept = {name for pattern in listed(tasks) for name in task_names(pattern, names)}
        runs = runs[runs["task"].isin(kept)]
    if runs.empty:
        raise UsageError("None of those models has a test run on any of those tasks.")
    folder, files = Path(results) if results else None, [entry.path for entry, _ in entries]
    return Leaderboard(runs.reset_index(drop=True), superseded, folder, files)


def _model_names(pattern: str, names: list[str]) -> list[str]:
    # Names hold their settings in square brackets, so those are not wildcards here.
    found = [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]
    if not found:
        raise unknown("model", pattern, names)
    return found


def _combine(local: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """A local run joins the published row of its name, or stands apart if its code differs."""
    theirs = local["model"].map(published.groupby("model")["model_fingerprint"].first())
    differs = theirs.notna() & (theirs != local["model_fingerprint"]) & ranking.is_current(local)
    local = local.assign(model=local["model"].mask(differs, local["model"] + _LOCAL))
    rerun = published.set_index(RUN_KEY).index.isin(local.set_index(RUN_KEY).index)
    return pd.concat([local.assign(**ORIGIN), published[~rerun].assign(published=True)])
