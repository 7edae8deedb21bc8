"""The results folder: one Parquet file a run, under `runs/<model>/`."""

import json
import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regimebench.contract import UsageError
from regimebench.harness.fingerprints import digest, file_digest
from regimebench.harness.records import FILE_SCHEMA, FORMAT_VERSION, SCHEMA
from regimebench.tasks.array_tables import write_parquet

# Besides the model's version, these say which run a row belongs to.
RUN_KEY = ["model", "task", "task_fingerprint", "split", "seed"]


def slug(text: str) -> str:
    """Any text as part of a file's name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:60] or "x"


def unique_slug(text: str) -> str:
    """The same, but different for different texts."""
    return f"{slug(text)}-{digest(text)[:6]}"


def read_file(path: Path, schema: pa.Schema, max_rows: float = math.inf) -> pa.Table | None:
    """A result file with the columns of `schema`, or None if it is damaged or too long."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            if file.metadata.num_rows > max_rows:
                return None
            table = file.read(schema.names, use_threads=False)
        newer = table["format_version"][0].as_py() > FORMAT_VERSION
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError):
        return None
    if newer:
        raise UsageError(f"{path} is in a newer result format. Upgrade regimebench to read it.")
    return table if table.schema.equals(schema) else None


def readable_files(folder: Path, schema: pa.Schema) -> Iterator[tuple[Path, pa.Table]]:
    """The result files under a folder. A warning names each damaged one."""
    paths = sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder)
        if ".saved" not in parent.removeprefix(str(folder))
        for name in names
        if name.endswith(".parquet") and not name.startswith(".")
    )
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        tables = list(pool.map(partial(read_file, schema=schema), paths))
    for path, table in zip(paths, tables, strict=True):
        if table is None:
            warnings.warn(f"Skipped {path}: it is damaged, or is not a result file.", stacklevel=2)
        else:
            yield path, table


def _with(table: pa.Table, column: str, value: Any) -> pa.Table:
    field = table.schema.field(column)
    values = pa.array([value] * len(table), field.type)
    return table.set_column(table.schema.get_field_index(column), field, values)


def first_row(table: pa.Table) -> dict[str, Any]:
    head: dict[str, Any] = table.select(SCHEMA.names).slice(0, 1).to_pylist()[0]
    return head


@dataclass(frozen=True)
class Shelf:
    """One model's part of a results folder. Runs of other versions stay, but are not current."""

    results: Path
    model: str

    @property
    def folder(self) -> Path:
        return self.results / "runs" / unique_slug(self.model)

    def path(self, task: str, task_fingerprint: str, split: str, seed: int, version: str) -> Path:
        key = digest(task, task_fingerprint, version)[:10]
        return self.folder / f"{slug(task)}-{split}-seed{seed}-{key}.parquet"

    def put(self, table: pa.Table, reads: dict[str, str] | None) -> Path:
        """Store a run. `reads` has the digests of the files it read; None means never reuse it."""
        head = first_row(table)
        path = self.path(*(head[name] for name in [*RUN_KEY[1:], "model_fingerprint"]))
        metadata = (table.schema.metadata or {}) | {b"reads": json.dumps(reads)}
        write_parquet(table.replace_schema_metadata(metadata), path)
        return path

    def reusable(self, version: str) -> dict[Path, pa.Table]:
        """Make `version` the current one, and return its finished runs that are still true.

        A run that read a file which has since changed is of another version after all, and is
        filed as such.
        """
        stored = [
            (path, table, first_row(table))
            for path, table in readable_files(self.folder, FILE_SCHEMA)
        ]
        latest_other = max(
            (head["requested_at"] for _, _, head in stored if head["model_fingerprint"] != version),
            default=None,
        )
        digests: dict[str, str] = {}
        found = {}
        for path, table, head in stored:
            if head["model_fingerprint"] != version:
                continue
            reads = json.loads((table.schema.metadata or {}).get(b"reads", "null"))
            digests |= {file: file_digest(file) for file in reads or () if file not in digests}
            if any(digests[file] != before for file, before in (reads or {}).items()):
                self.put(_with(table, "model_fingerprint", digest(version, reads)), None)
                path.unlink(missing_ok=True)
            elif head["status"] == "ok" and reads is not None:
                if latest_other and head["requested_at"] < latest_other:
                    table = _with(table, "requested_at", datetime.now(UTC))
                    self.put(table, reads)
                found[path] = table
        return found


def to_frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Runs as one frame with the public columns."""
    whole = pa.concat_tables(list(tables) or [SCHEMA.empty_table()]).select(SCHEMA.names)
    frame: pd.DataFrame = whole.combine_chunks().replace_schema_metadata().to_pandas()
    return frame


def runs_folder(results: Path | str) -> Path:
    if not Path(results).is_dir():
        raise UsageError(f"There is no results folder {str(results)!r}.")
    return Path(results) / "runs"


def load_results(results: Path | str = "results", superseded: bool = False) -> pd.DataFrame:
    """Every run in a results folder, or in one result file. Damaged files are named and skipped.

    Args:
        superseded: Also return the runs of models whose code or settings have since changed. They
            differ in `model_fingerprint`.
    """
    if Path(results).is_file():
        if (table := read_file(Path(results), SCHEMA)) is None:
            raise UsageError(f"{results} is damaged, or is not a result file.")
        return to_frame([table])
    frame = to_frame(table for _, table in readable_files(runs_folder(results), SCHEMA))
    # A copied file must not count twice.
    frame = frame.sort_values("requested_at", kind="stable").drop_duplicates(
        [*RUN_KEY, "model_fingerprint", "metric", "case"], keep="last"
    )
    frame = frame.sort_index()
    return (frame if superseded else current_versions(frame)).reset_index(drop=True)


def current_versions(runs: pd.DataFrame) -> pd.DataFrame:
    """Of each model, only the version that was asked for last. Dev and private runs count apart."""
    versions = runs.sort_values("requested_at").groupby(["model", "split", "public"])
    latest = versions["model_fingerprint"].transform("last").sort_index()
    return runs[runs["model_fingerprint"] == latest]


def run_file(results: Path, run: Any) -> Path:
    """Where the run of a row, as `itertuples` gives it, is stored."""
    key = run.task, run.task_fingerprint, run.split, run.seed
    return Shelf(results, run.model).path(*key, run.model_fingerprint)
