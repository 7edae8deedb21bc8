"""Reads result files, and passes over damaged ones."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from regimebench.contract import UsageError
from regimebench.results.schema import ADDED, FORMAT_VERSION, SCHEMA


def read_file(path: Path, schema: pa.Schema, max_rows: float = math.inf) -> pa.Table | None:
    """A result file of any format with the columns of `schema`, or None if damaged or too long."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            if file.metadata.num_rows > max_rows:
                return None
            table = file.read(schema.names, use_threads=False)
        version = table["format_version"][0].as_py()
        newer = version > FORMAT_VERSION
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError):
        return None
    if newer:
        raise UsageError(f"{path} is in a newer result format. Upgrade regimebench to read it.")
    for name in (name for name, since in ADDED.items() if version < since):
        if name not in table.column_names:
            field, place = schema.field(name), min(schema.get_field_index(name), table.num_columns)
            table = table.add_column(place, field, pa.nulls(len(table), field.type))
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


def to_frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Runs as one frame with the public columns."""
    whole = pa.concat_tables(list(tables) or [SCHEMA.empty_table()]).select(SCHEMA.names)
    frame: pd.DataFrame = whole.combine_chunks().replace_schema_metadata().to_pandas()
    return frame


def each_row(frame: pd.DataFrame) -> Iterator[Any]:
    """`itertuples`, which is several times slower on columns of Arrow's text."""
    return frame.astype(object).itertuples()


def load_file(path: Path) -> pa.Table:
    """A result file that must be whole, without its evidence."""
    if (table := read_file(path, SCHEMA)) is None:
        raise UsageError(f"{path} is damaged, or is not a result file.")
    return table
