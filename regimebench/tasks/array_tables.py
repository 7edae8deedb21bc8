"""Named arrays as Arrow rows of `name`, `shape` and row-major `values`, and atomic writes."""

import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError

ARRAY_ROW = pa.struct(
    [("name", pa.string()), ("shape", pa.list_(pa.int64())), ("values", pa.list_(pa.float64()))]
)


def pack(arrays: Mapping[str, ArrayLike]) -> list[dict[str, Any]]:
    """One `ARRAY_ROW` for each array."""
    return [
        {"name": name, "shape": np.shape(array), "values": np.asarray(array, float).ravel()}
        for name, array in arrays.items()
    ]


def unpack(rows: Iterable[pa.StructScalar]) -> dict[str, Array]:
    """The read-only arrays that `pack` stored."""
    arrays = {}
    for row in rows:
        # Arrow's own `to_numpy` would import pandas, a third of a second in every worker.
        values = np.from_dlpack(row["values"].values).reshape(row["shape"].as_py())
        values.flags.writeable = False
        arrays[row["name"].as_py()] = cast(Array, values)
    return arrays


def write_file(path: Path, content: bytes) -> None:
    """Write the whole file or nothing, whenever the process dies and whoever else is writing."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def write_parquet(table: pa.Table, path: Path, **options: Any) -> None:
    """A table, with checksums, through `write_file`."""
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream, compression="zstd", write_page_checksum=True, **options)
    write_file(path, stream.getvalue())
