"""A quick look at whether a model keeps the contract, before hours are spent on it."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from regimebench.contract import UsageError
from regimebench.harness import planning
from regimebench.harness.execution.examination import Finding as Finding
from regimebench.harness.execution.examination import examine
from regimebench.harness.execution.isolation import Isolation, WorkerLost
from regimebench.harness.execution.logs import last_printed
from regimebench.harness.models.entries import Entry
from regimebench.harness.models.programs import External
from regimebench.harness.models.sources import Factory, source_of
from regimebench.harness.task_choice import TaskChoice, choose_tasks, listed
from regimebench.tasks.trial import TRIAL_TASKS


def check(
    model: str | Factory,
    settings: Mapping[str, Any] | None = None,
    tasks: TaskChoice | Sequence[TaskChoice] | None = None,
    timeout: float | None = 120,
    in_process: bool = False,
    results: Path | str = "results",
) -> list[Finding]:
    """Try a model on a small sample of each kind of input that it has the methods for.

    It must answer in the right shapes, repeat itself given the same generator, and forecast each
    row without regard to the others.

    Args:
        in_process: Run here, with no worker and so with no `timeout`.
        results: Where a built task keeps its data.
    """
    entry = Entry(source_of(model, in_process), dict(settings or {}))
    isolation = None if in_process else Isolation(timeout=timeout).of(entry)
    patterns = listed(tasks)
    if isinstance(entry.source, External) and entry.source.root:
        raise UsageError("A files: model cannot answer a check. Use run, with --split dev.")
    planning.require_tasks([entry], patterns)
    chosen = choose_tasks(patterns or TRIAL_TASKS, None)
    with isolation.launchers if isolation else nullcontext():
        plan = planning.plan(entry, planning.describe(entry, isolation), chosen, None)
        (plan,) = planning.with_data_made([plan], Path(results), quiet=False)
        if others := [task.name for task in plan.tasks if not hasattr(task, "load_data")]:
            raise UsageError(f"{others[0]} has no load_data, so check has no sample of its input.")
        if isolation is None:
            return [finding for task in plan.tasks for finding in examine(entry, task)]
        return [finding for task in plan.tasks for finding in _in_worker(isolation, entry, task)]


def _in_worker(isolation: Isolation, entry: Entry, task: Any) -> list[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        try:
            findings: list[Finding] = isolation.call(partial(examine, entry, task), log)
        except WorkerLost as loss:
            hint = " Try settings that train less, or a longer --timeout."
            return [Finding(task.name, "finishes", f"{loss}{hint * (loss.status == 'timeout')}")]
        if isinstance(entry.source, External) and findings[0].problem:
            return [replace(findings[0], problem=findings[0].problem + last_printed(log))]
    return findings
