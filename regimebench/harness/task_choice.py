"""From what a user gives as `tasks` to the tasks: names, suites, files, plugins and objects."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from regimebench.contract import UsageError, unknown
from regimebench.harness.models.own_code import execute_file
from regimebench.harness.plugins import installed
from regimebench.harness.progress import showing_progress
from regimebench.tasks import SUITES, TASKS, Task, task_names
from regimebench.tasks.built import BuiltTask
from regimebench.tasks.files import from_file
from regimebench.tasks.series import SUFFIXES

TaskChoice = str | Path | Task
_MEMBERS = "name", "family", "version", "methods", "score"

# The files being executed, one of which may itself ask for its own tasks.
_loading: set[Path] = set()


def listed(given: Any) -> list[Any]:
    """An argument that may be one thing, several, or left out."""
    if isinstance(given, Iterable) and not isinstance(given, str) and not callable(given):
        return list(given)
    return [given] if given else []


def own_tasks(choice: TaskChoice) -> list[Task]:
    """The tasks that an object or a file stands for; none if it is a name or a pattern."""
    if not isinstance(choice, str | Path):
        return _as_tasks(choice, "tasks")
    text = str(choice)
    file, _, attribute = text.rpartition(":")
    if text.endswith(".py"):
        raise UsageError(f"Say which name in {text} is the task, as in {text}:my_task.")
    if file.endswith(".py"):
        return _as_tasks(_defined_in(Path(file).expanduser().absolute(), attribute), text)
    is_file = isinstance(choice, Path) or text.lower().endswith((".toml", *SUFFIXES))
    if not is_file and "." in text and Path(text).is_file():
        raise UsageError(
            f"{text} is not a kind of file that makes a task. Save it as one of "
            f"{', '.join(SUFFIXES)}, or describe the task in a .toml file."
        )
    return [from_file(text)] if is_file else []


def _defined_in(file: Path, attribute: str) -> Any:
    if not file.is_file():
        raise UsageError(f"There is no task file {str(file)!r}.")
    if file in _loading:
        raise UsageError(f'{file} asks for its own task. Put that under if __name__ == "__main__".')
    _loading.add(file)
    try:
        names = vars(execute_file(file))
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"Loading {file} raised {type(error).__name__}: {error}") from error
    finally:
        _loading.discard(file)
    if attribute not in names:
        raise unknown(f"task in {file}", attribute, [k for k, v in names.items() if _is_task(v)])
    return names[attribute]


def _is_task(value: Any) -> bool:
    return not isinstance(value, type) and all(hasattr(value, name) for name in _MEMBERS)


def _as_tasks(value: Any, source: str) -> list[Task]:
    """A task, a list of them, or a function with no arguments that returns either."""
    if callable(value) and not isinstance(value, type) and not _is_task(value):
        value = value()
    tasks = listed(value)
    if not tasks or not all(map(_is_task, tasks)):
        kind = "a class" if isinstance(value, type) else type(value).__name__
        raise UsageError(f"{source} must be a task, such as from_ode returns; got {kind}.")
    return tasks


def _named(pattern: str, data: Path | str | None) -> list[Task]:
    plugins = {} if pattern in (*TASKS, *SUITES, "all") else installed("tasks")
    names = task_names(pattern, TASKS | plugins)
    added = [task for n in names if n not in TASKS for task in _as_tasks(plugins[n].load(), n)]
    shipped = [TASKS[name] for name in names if name in TASKS]
    if data is not None:
        present = [task for task in shipped if Path(data, task.path.name).exists()]
        shipped = [task.with_data(data) for task in present or shipped]
    return [*shipped, *added]


def choose_tasks(choices: Sequence[TaskChoice], data: Path | str | None) -> list[Task]:
    """The chosen tasks; by default all the package's. With `data`, those that have a file there."""
    if data is not None and not Path(data).is_dir():
        raise UsageError(f"There is no data folder {str(data)!r}.")
    chosen: dict[str, Task] = {}
    for choice in choices or ["all"]:
        for task in own_tasks(choice) or _named(str(choice), data):
            earlier = chosen.setdefault(task.name, task)
            if getattr(earlier, "protocol", id(earlier)) != getattr(task, "protocol", id(task)):
                raise UsageError(f"Two different tasks are both called {task.name!r}. Rename one.")
    for task in chosen.values():
        if not isinstance(task, BuiltTask) and task is not TASKS.get(task.name):
            task.fingerprint  # noqa: B018 - missing data should show now, not in every run
    return list(chosen.values())


def prepared(task: Task, results: Path | str, quiet: bool = False) -> Task:
    """A task with its data. That of a built one is made on first use, and kept with the results."""
    if not isinstance(task, BuiltTask):
        return task
    with nullcontext() if quiet else showing_progress(f"Making the data of {task.name}"):
        return task.prepared(Path(results, "data"))
