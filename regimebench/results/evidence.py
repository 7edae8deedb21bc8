"""The small arrays that runs keep for their figures: finding them, and taking them along."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regimebench.contract import Array, UsageError
from regimebench.results.published import published_file
from regimebench.results.schema import FILE_SCHEMA, RUN_KEY, SCHEMA, run_key
from regimebench.results.store import Slot, runs_folder, stored_runs
from regimebench.tasks import TASKS
from regimebench.tasks.array_tables import pack, unpack


def evidence_by_run(file: Path) -> dict[tuple[Any, ...], dict[str, Array]]:
    """The evidence of each run in a file that has any, by `RUN_KEY`."""
    with pq.ParquetFile(file, pre_buffer=False) as opened:
        table = opened.read([*RUN_KEY, "evidence"], use_threads=False)
    evidence = table["evidence"]
    return {
        tuple(table[name][row].as_py() for name in RUN_KEY): unpack(evidence[row].values)
        for row in np.flatnonzero(evidence.is_valid()).tolist()
    }


def stored_evidence(results: Path, run: Any) -> dict[str, Array] | None:
    """The evidence of a row's run, if its file is where `evaluate` put it."""
    path = Slot.of(results, run._asdict()).finished
    return evidence_by_run(path).get(run_key(run)) if path.exists() else None


def with_evidence(
    table: pa.Table, runs: pd.DataFrame, find: Callable[[Any], dict[str, Array] | None]
) -> pa.Table:
    """The table of `runs`, with the evidence of each model's first finished seed on each task."""
    runs = runs.reset_index(drop=True)
    finished = runs[(runs["metric"] == "score") & (runs["status"] == "ok")]
    firsts = finished.sort_values("seed").drop_duplicates(RUN_KEY[:3]).itertuples()
    found: dict[Any, Any] = {run.Index: pack(arrays) for run in firsts if (arrays := find(run))}
    field = FILE_SCHEMA.field("evidence")
    return table.append_column(field, pa.array(map(found.get, runs.index), field.type))


def bundle(runs: pd.DataFrame, results: Path) -> pa.Table:
    """Runs from a results folder as one table, with the evidence that a leaderboard draws."""
    table = pa.Table.from_pandas(runs, SCHEMA, preserve_index=False).replace_schema_metadata()
    return with_evidence(table, runs, partial(stored_evidence, results))


def load_evidence(
    model: str,
    task: str,
    seed: int = 0,
    results: Path | str | None = "results",
    split: str = "test",
) -> dict[str, Array]:
    """The arrays that a run kept for figures, by name: your latest such run, or the published one.

    Args:
        results: None for the published one. Only seed 0 is published with its evidence.
    """
    matches = [
        run
        for run in (() if results is None else stored_runs(Path(results), model))
        if [run.head[key] for key in ("task", "seed", "split")] == [task, seed, split]
    ]
    if results is not None and matches:
        latest = max(matches, key=lambda run: run.head["requested_at"])
        finished = Slot.of(Path(results), latest.head).read() or latest
        return unpack(finished.table["evidence"][0].values or [])
    if results is not None and results != "results":
        runs_folder(results)
    file = published_file(model, task)
    published = evidence_by_run(file) if task in TASKS and file.exists() else {}
    for (name, *_, its_split, its_seed), arrays in published.items():
        if (name, its_split, its_seed) == (model, split, seed):
            return arrays
    raise UsageError(
        f"{results or 'The package'} has no {split} run of {model!r} on {task!r} with seed {seed}."
        + " Of the published runs, only seed 0 has evidence." * bool(published)
    )
