"""From a request to a list of runs. Whatever is wrong with the request is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from regimebench.baselines import BASELINES
from regimebench.contract import UsageError
from regimebench.harness.execution import worker
from regimebench.harness.execution.isolation import LOADING_SECONDS, Isolation, WorkerLost
from regimebench.harness.models.entries import Description, Entry
from regimebench.harness.models.programs import External
from regimebench.harness.models.sources import TRUTH, BuiltIn
from regimebench.harness.task_choice import TaskChoice, prepared
from regimebench.results.privacy import public_text
from regimebench.tasks import Task


@dataclass(frozen=True)
class Plan:
    """An entry, what it is called, and the tasks that it will run on."""

    name: str
    entry: Entry
    description: Description
    tasks: Sequence[Task]

    @property
    def tuned_as(self) -> str:
        """What its trials are counted under, whatever their settings and its name."""
        return public_text(self.entry.source.text or self.description.name)


def with_data_made(plans: Sequence[Plan], results: Path, quiet: bool) -> list[Plan]:
    """The plans, with each task `prepared` once."""
    tasks = {task.name: task for plan in plans for task in plan.tasks}
    ready = {name: prepared(task, results, quiet) for name, task in tasks.items()}
    return [replace(plan, tasks=[ready[task.name] for task in plan.tasks]) for plan in plans]


def require_tasks(entries: Sequence[Entry], patterns: Sequence[TaskChoice]) -> None:
    """Another program has no methods to inspect, so its tasks cannot be left to the default."""
    if not patterns and any(isinstance(entry.source, External) for entry in entries):
        raise UsageError("Say with --tasks which tasks the program can do.")


def describe(entry: Entry, isolation: Isolation | None) -> Description:
    """Load a model, in a worker if there is to be isolation: even an import can crash or hang."""
    if isolation is None:
        return entry.describe()
    limit = isolation.timeout and max(isolation.timeout, LOADING_SECONDS)
    loading = replace(isolation.of(entry), timeout=limit)
    try:
        answer = loading.call(partial(worker.describe, entry))
    except WorkerLost as loss:
        answer = f"{entry.source.name or 'The model'} could not be loaded. {loss}"
    if isinstance(answer, str):
        raise UsageError(answer)
    assert isinstance(answer, Description)
    return answer


def plan(entry: Entry, description: Description, tasks: Sequence[Task], name: str | None) -> Plan:
    """Name an entry, and keep the tasks whose methods it has."""
    built_in = isinstance(entry.source, BuiltIn)
    default = entry.default_name(description)
    if built_in and entry.source.name == TRUTH:
        return Plan(TRUTH, entry, description, tasks)
    name = default if name is None else public_text(name)
    if not name.strip() or not name.isprintable():
        raise UsageError(f"A model's name must be printable text; got {name!r}.")
    if name.strip() in (*BASELINES, TRUTH) and not (built_in and name == default):
        raise UsageError(f"The name {name!r} is a baseline's. Choose another with --name.")

    able = [task for task in tasks if description.attributes.issuperset(task.methods)]
    if not able:
        needs = {" and ".join(task.methods): task.name for task in reversed(tasks)}
        listing = "; ".join(f"{task} needs {methods}" for methods, task in reversed(needs.items()))
        raise UsageError(f"{description.name} lacks the methods for these tasks: {listing}.")
    for task in able:
        description.settings_for(task)
    return Plan(name, entry, description, able)
