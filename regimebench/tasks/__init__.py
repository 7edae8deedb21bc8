"""The table of tasks, and the ways to name them."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from regimebench.contract import UsageError, require_count, unknown
from regimebench.tasks.equilibrium import known, sampled
from regimebench.tasks.frozen import FrozenTask
from regimebench.tasks.holstein import task as holstein_tasks
from regimebench.tasks.interface import Measurement, Outcome, Task, generator
from regimebench.tasks.logistic import task as logistic_tasks
from regimebench.tasks.questions import ask

__all__ = [
    "SPLITS",
    "SUITES",
    "TASKS",
    "FrozenTask",
    "Measurement",
    "Outcome",
    "Task",
    "ask",
    "generate",
    "generator",
    "load_data",
    "task_names",
]

TASKS: dict[str, FrozenTask] = {
    task.name: task
    for task in (
        logistic_tasks.CLEAN,
        logistic_tasks.NOISY,
        logistic_tasks.WARPED,
        known.PAPER,
        known.CATALOGUE,
        sampled.SPARSE,
        sampled.NOISY,
        holstein_tasks.QUENCH,
        holstein_tasks.TRANSFER,
    )
}
SUITES = {"paper": ("logistic-clean", "equilibrium-paper", "holstein-quench"), "all": tuple(TASKS)}
SPLITS = ("test", "dev")


def task_names(pattern: str, among: Iterable[str] = TASKS) -> list[str]:
    """The tasks that a name, a glob or a suite stands for."""
    names = list(among)
    if pattern == "all":
        return names
    found = [n for n in names if n in SUITES.get(pattern, [pattern]) or fnmatchcase(n, pattern)]
    if not found:
        raise unknown("task", pattern, [*names, *SUITES])
    return found


def _named(task: str) -> FrozenTask:
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    return TASKS[task]


def load_data(task: str, seed: int = 0, split: str = "test", data: Path | str | None = None) -> Any:
    """What a model is given on a task.

    Args:
        data: A folder that `generate` wrote; by default the public data.

    Returns:
        `(train, validation)` for a forecasting task, a dictionary of `System` by name where the
        equations are given, and a list of `Samples` otherwise.
    """
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    chosen = _named(task) if data is None else _named(task).with_data(data)
    return chosen.load_data(seed, split)


def generate(
    task: str,
    data_seed: int,
    out: Path | str,
    settings: Mapping[str, Any] | None = None,
    device: str = "cpu",
) -> FrozenTask:
    """Write fresh data and anchors to the folder `out`, and return the task that uses them.

    Seed 0 is the public data's. Anyone who knows a seed can make its data, so keep a private one
    long and secret.
    """
    require_count("data_seed", data_seed, 0)
    if Path(out).is_file():
        raise UsageError(f"{out} is a file; generate needs a folder.")
    return _named(task).generate(out, int(data_seed), settings, device)
