"""Reads the answer files that other programs write. Whatever is unclear is refused, not guessed."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from regimebench.contract import Array, Diagram, ModelError, Threshold

# The longest public query has 1.5 million rows, about 45 MB as CSV.
MAX_BYTES = 256 * 2**20
_MAX_ROWS = 8_000_000
_KINDS = ("fold", "hopf", "branch_point")


@dataclass(frozen=True)
class _Answer:
    """The wanted columns of a file. `lines` has each row's line in a CSV file."""

    path: Path
    table: pa.Table
    lines: np.ndarray | None

    def refuse(self, row: int, cause: str) -> ModelError:
        place = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return ModelError(f"{self.path}, {place}: {cause}")

    def numbers(self, name: str) -> Array:
        column = self.table[name].combine_chunks()
        if column.null_count:
            row = pc.index(column.is_null(), True).as_py()
            raise self.refuse(row, f"{name} is missing. If the model diverged, write NaN.")
        try:
            return np.asarray(column.cast(pa.float64()))
        except pa.ArrowException:
            pass
        # Arrow does not say which row it could not read, so halve the rows until one is left.
        first, stop = 0, len(column)
        while stop - first > 1:
            middle = (first + stop) // 2
            try:
                column[first:middle].cast(pa.float64())
                first = middle
            except pa.ArrowException:
                stop = middle
        raise self.refuse(
            first,
            f"{name} is {column[first].as_py()!r}, which is not a number. Use a decimal point, "
            "no thousands separator, and NaN for a value that diverged.",
        )

    def indices(self, name: str, count: int) -> np.ndarray:
        values = self.numbers(name)
        wrong = np.flatnonzero(~((values >= 0) & (values < count) & (values == np.floor(values))))
        if len(wrong):
            raise self.refuse(
                wrong[0],
                f"{name} is {values[wrong[0]]:g}; expected a whole number from 0 to {count - 1}, "
                "as in the query.",
            )
        return values.astype(int)


def find_answer(folder: Path) -> Path | None:
    """The folder's `answer.csv` or `answer.parquet`, if there is one."""
    found = sorted(
        p for p in folder.iterdir() if p.name.lower() in ("answer.csv", "answer.parquet")
    )
    if len(found) > 1:
        raise ModelError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _key(name: str) -> str:
    """A header without its case, and with R's and spreadsheets' word separators made alike."""
    return re.sub(r"[\s._-]+", "_", name.strip().lower())


def _positions(path: Path, header: Sequence[str], wanted: Sequence[str]) -> list[int]:
    keys = [_key(name) for name in header]
    for name in wanted:
        if keys.count(name) != 1:
            problem = "has more than one column" if name in keys else "has no column"
            raise ModelError(
                f"{path}: the header {problem} {name!r}. It reads {', '.join(header)[:200]!r}; "
                f"the first line must name the columns {', '.join(wanted)}."
            )
    return [keys.index(name) for name in wanted]


def _with_decimal_points(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimal commas as points, unless the column's commas could all be separating thousands."""
    grouped = pc.match_substring_regex(column, r"^([^,]*|-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?)$")
    if pc.all(grouped).as_py() or pc.any(pc.match_substring(column, ".")).as_py():
        return column
    return pc.replace_substring(column, ",", ".")


def _read_csv(path: Path, wanted: Sequence[str]) -> _Answer:
    try:
        lines = pa.array(path.read_text(encoding="utf-8-sig").split("\n"), pa.large_string())
    except UnicodeDecodeError as error:
        raise ModelError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from error
    filled = pc.match_substring_regex(lines, r'[^\s,;"]')
    numbers, lines = np.flatnonzero(filled) + 1, lines.filter(filled)
    if not len(lines):
        raise ModelError(f"{path} is empty; it needs the header {','.join(wanted)}.")
    top = lines[0].as_py()
    delimiter = max(",;\t", key=top.count)
    header = next(csv.reader([top], delimiter=delimiter, skipinitialspace=True))
    positions = _positions(path, header, wanted)
    if len(lines) == 1:
        return _Answer(path, pa.table({name: pa.array([], pa.string()) for name in wanted}), None)

    ragged: list[pyarrow.csv.InvalidRow] = []

    def note(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    names = [str(k) for k in range(len(header))]
    table = pyarrow.csv.read_csv(
        io.BytesIO("\n".join([*lines[1:].to_pylist(), ""]).encode()),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=note),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    columns = {
        name: pc.utf8_trim(table[k], ' \t"') for name, k in zip(wanted, positions, strict=True)
    }
    if delimiter == ";":
        columns = {name: _with_decimal_points(column) for name, column in columns.items()}
    answer = _Answer(path, pa.table(columns), numbers[1:])
    if ragged:
        raise answer.refuse(
            ragged[0].number - 1,
            f"it has {ragged[0].actual_columns} fields, but the header has {len(header)}.",
        )
    return answer


def _read(path: Path, wanted: Sequence[str]) -> _Answer:
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit for an answer.")
    try:
        if path.suffix.lower() == ".csv":
            return _read_csv(path, wanted)
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > _MAX_ROWS:
                raise ModelError(f"{path} has over {_MAX_ROWS:,} rows, the limit for an answer.")
            table = file.read()
    except (pa.ArrowException, OSError, csv.Error) as error:
        raise ModelError(f"{path} cannot be read: {error}") from error
    positions = _positions(path, table.column_names, wanted)
    return _Answer(path, table.select(positions).rename_columns(wanted), None)


def read_forecast(path: Path, shape: tuple[int, int, int]) -> Array:
    """An answer with one row for each trajectory and step, as `[trajectory, steps, channel]`."""
    rows, steps, channels = shape
    names = [f"value_{k}" for k in range(channels)]
    answer = _read(path, ["trajectory", "step", *names])
    slots = answer.indices("trajectory", rows) * steps + answer.indices("step", steps)
    counts = np.bincount(slots, minlength=rows * steps)
    if counts.max() > 1:
        slot = int(np.argmax(counts > 1))
        cause = f"trajectory {slot // steps}, step {slot % steps} appears a second time."
        raise answer.refuse(np.flatnonzero(slots == slot)[1], cause)
    if counts.min() == 0:
        slot = int(counts.argmin())
        raise ModelError(
            f"{path} has {len(slots)} of the {rows * steps} rows asked for. The first one missing "
            f"is trajectory {slot // steps}, step {slot % steps}."
        )
    values = np.empty((rows * steps, channels))
    values[slots] = np.column_stack([answer.numbers(name) for name in names])
    return values.reshape(shape)


def read_diagram(path: Path, size: int) -> Diagram:
    """An answer with one row for each threshold of a system with `size` coordinates."""
    names = ["parameter", *(f"state_{k}" for k in range(size))]
    answer = _read(path, ["kind", *names])
    kinds = [_key(str(kind)) for kind in answer.table["kind"].to_pylist()]
    places = np.column_stack([answer.numbers(name) for name in names])
    seen = set()
    for row, (kind, place) in enumerate(zip(kinds, places, strict=True)):
        if kind not in _KINDS:
            raise answer.refuse(row, f"kind is {kind!r}; expected one of {', '.join(_KINDS)}.")
        if (kind, *place) in seen:
            raise answer.refuse(row, "this threshold appears a second time.")
        seen.add((kind, *place))
    return Diagram(
        [Threshold(k, place[0], place[1:]) for k, place in zip(kinds, places, strict=True)]
    )
