"""The baselines' results, which ship with the package: a file for each model and task version."""

from functools import lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa

from regimebench.results.files import load_file, to_frame
from regimebench.results.names import slug
from regimebench.tasks import TASKS
from regimebench.tasks.array_tables import write_parquet

FOLDER = Path(__file__).parent
# Every published entry has seeds 0 to 4, and a submission is ranked on the same ones.
SEEDS = 5


def published_file(model: str, task: str, version: int | None = None) -> Path:
    """Where a model's runs on a version of a task are kept; by default on today's."""
    older = version is not None and task in TASKS and version != TASKS[task].version
    return FOLDER / slug(model) / f"{task}{f'.v{version}' * older}.parquet"


def write_published(runs: pa.Table) -> Path:
    """Store one model's runs on one task, in the smallest form that loses nothing."""
    path = published_file(*(runs[key][0].as_py() for key in ("model", "task", "task_version")))
    lean = dict.fromkeys(("use_dictionary", "write_statistics", "store_schema"), False)
    write_parquet(runs, path, compression_level=15, **lean)
    return path


def published_results(superseded: bool = False) -> pd.DataFrame:
    """The baselines' measured results, in the columns of `load_results`.

    Args:
        superseded: Include those on older versions of the tasks; `task_version` tells them apart.
    """
    files = [f for f in sorted(FOLDER.glob("*/*.parquet")) if superseded or f.stem in TASKS]
    return to_frame(_read(tuple((file, *_state(file)) for file in files)))


def _state(file: Path) -> tuple[int, int]:
    """What any write to a file changes, even that of another with the same size and date."""
    status = file.stat()
    return status.st_ino, status.st_ctime_ns


@lru_cache(2)
def _read(files: tuple[tuple[Path, int, int], ...]) -> list[pa.Table]:
    return [load_file(file) for file, *_ in files]
