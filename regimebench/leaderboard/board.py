"""The leaderboard: a user's runs beside the published ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from regimebench.contract import UsageError, unknown
from regimebench.harness.planning import listed
from regimebench.harness.records import FILE_SCHEMA, SCHEMA
from regimebench.harness.store import (
    RUN_KEY,
    Shelf,
    current_versions,
    evidence_by_run,
    load_results,
    to_frame,
)
from regimebench.leaderboard import ranking
from regimebench.tasks import TASKS, task_names
from regimebench.tasks.array_tables import pack, write_parquet

PUBLISHED = Path(__file__).with_name("published.parquet")
_LOCAL = " (local)"


def published_results() -> pd.DataFrame:
    """The baselines' measured results, in the columns of `load_results`."""
    return load_results(PUBLISHED)


@dataclass(frozen=True)
class Leaderboard:
    """Standings, and the rows that they are computed from.

    Attributes:
        runs: The result columns, and `published`.
        superseded: Models that also have runs of an earlier version, which are left out.
        results: The folder that the user's runs came from.
    """

    runs: pd.DataFrame
    superseded: Sequence[str] = ()
    results: Path | None = None

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """`score`, its 95% `margin` and `rank` of each model on each task."""
        return ranking.task_standings(self.runs)

    @cached_property
    def families(self) -> pd.DataFrame:
        """The same in each family, or the tasks that a model is `missing`."""
        return ranking.family_standings(self.runs)

    def _evidence(self) -> list[Any]:
        """For each row: on the score of a model's first finished seed on a task, its evidence."""
        finished = self.runs[(self.runs["metric"] == "score") & (self.runs["status"] == "ok")]
        firsts: Iterator[Any] = (
            finished.sort_values("seed").drop_duplicates(RUN_KEY[:3]).itertuples()
        )
        published, column = evidence_by_run(PUBLISHED), dict[Any, Any]()
        for run in firsts:
            key = (run.model.removesuffix(_LOCAL), *(getattr(run, name) for name in RUN_KEY[1:]))
            path = Shelf(self.results or Path(), key[0]).path(*key[1:], run.model_fingerprint)  # type: ignore[call-arg]
            stored = published if run.published else evidence_by_run(path) if path.exists() else {}
            column[run.Index] = pack(stored[key]) if key in stored else None
        return [column.get(index) for index in self.runs.index]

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
            field = FILE_SCHEMA.field("evidence")
            table = table.append_column(field, pa.array(self._evidence(), field.type))
        path = Path(folder) / "leaderboard.parquet"
        write_parquet(table.replace_schema_metadata(), path)
        return path


def build_leaderboard(
    results: Path | str | None = "results",
    models: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
) -> Leaderboard:
    """Rank the test runs in a results folder together with the published ones.

    Args:
        results: The folder; None for the published results alone.
        models: Names or globs to keep.
        tasks: Names, globs or suites to keep.
    """
    local, superseded = to_frame([]), []
    if results is not None:
        everything = load_results(results, superseded=True)
        everything = everything[everything["split"] == "test"]
        local = current_versions(everything)
        gone = everything[~everything.index.isin(local.index)]
        superseded = sorted(set(gone["model"]))
    runs = _combine(local, published_results())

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
    return Leaderboard(runs.reset_index(drop=True), superseded, Path(results) if results else None)


def _model_names(pattern: str, names: list[str]) -> list[str]:
    # Names hold their settings in square brackets, so those are not wildcards here.
    found = [name for name in names if fnmatchcase(name, pattern.replace("[", "[[]"))]
    if not found:
        raise unknown("model", pattern, names)
    return found


def _combine(local: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """A rerun baseline joins the published row if its code is the same, or else stands apart."""
    theirs = local["model"].map(published.groupby("model")["model_fingerprint"].first())
    differs = theirs.notna() & (theirs != local["model_fingerprint"]) & ranking.is_current(local)
    local = local.assign(model=local["model"].mask(differs, local["model"] + _LOCAL))
    rerun = published.set_index(RUN_KEY).index.isin(local.set_index(RUN_KEY).index)
    return pd.concat([local.assign(published=False), published[~rerun].assign(published=True)])
