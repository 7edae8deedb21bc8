"""`evaluate`: run what is missing, store each result as it ends, and return them all."""

import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from regimebench.contract import UsageError, require_count, unknown
from regimebench.harness import planning, worker
from regimebench.harness.entries import Description, Entry
from regimebench.harness.execution import execute
from regimebench.harness.isolation import Isolation, Watch, run_isolated
from regimebench.harness.planning import Plan
from regimebench.harness.progress import Display
from regimebench.harness.records import to_table
from regimebench.harness.reports import Job, Report
from regimebench.harness.sources import Factory, source_of
from regimebench.harness.store import Shelf, to_frame
from regimebench.tasks import SPLITS, Task
from regimebench.tasks.array_tables import write_file

Model = str | Factory
# Does a job somewhere, leaves its log at the path, and calls `Watch` meanwhile.
Backend = Callable[[Job, Description, Path, Watch], Report]


class AnswersPending(UsageError):
    """A `files:` model has queries to answer. Every other run is finished and stored."""


def evaluate(
    model: Model | Sequence[Model],
    tasks: str | Task | Sequence[str | Task] = (),
    seeds: int = 1,
    settings: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    split: str = "test",
    results: Path | str | None = "results",
    data: Path | str | None = None,
    jobs: int = 1,
    threads: int = 1,
    timeout: float | None = None,
    force: bool = False,
    in_process: bool = False,
    scheduler: str | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score models. A run that fails is recorded with its reason, and the others go on.

    Args:
        model: A baseline's name, `"file.py:Class"`, `"package.module:Class"`, `"exec:COMMAND"`,
            `"files:DIR"`, a class or a factory; or a list of these.
        tasks: Names, globs, suites or task objects. By default, all whose methods the model has.
        seeds: How many seeds to run, counting from 0.
        settings: Constructor keywords, which override the model's presets.
        name: What the board calls it; by default its own name and `settings`.
        split: `"test"`, or `"dev"` for tuning. Dev runs never reach a ranking.
        results: The folder that keeps the runs, from which unchanged ones are reused. None keeps
            nothing.
        data: A folder that `generate` wrote, in place of the public data.
        jobs: Runs at a time.
        threads: Threads for each run. More can change how a model's sums are rounded.
        timeout: Seconds after which a run is killed.
        force: Rerun even what could be reused.
        in_process: Run here and let exceptions through, for a debugger.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        quiet: Show no progress.

    Returns:
        One row for each metric of each run; the row `metric == "score"` has the task's score.
    """
    if worker.ACTIVE:
        raise UsageError(
            "The model's file calls evaluate when it is imported. Pass the class itself, or put "
            'that call under if __name__ == "__main__".'
        )
    for option, count in ("seeds", seeds), ("jobs", jobs), ("threads", threads):
        require_count(option, count)
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"timeout must be a positive number of seconds; got {timeout!r}.")
    if in_process and (jobs > 1 or timeout or scheduler):
        raise UsageError("In-process runs cannot have jobs, a timeout or a scheduler.")
    isolation = None if in_process else Isolation(threads, timeout)
    plans = _plans(
        planning.listed(model), planning.listed(tasks), settings or {}, name, data, isolation
    )

    with ExitStack() as stack:
        folder = Path(results or stack.enter_context(tempfile.TemporaryDirectory())).absolute()
        backend: Backend = partial(_run_here, isolation)
        if scheduler and isolation:
            from regimebench.harness.cluster import Cluster

            backend = stack.enter_context(Cluster.connect(scheduler, isolation)).run
        runs = [
            (plan, Job(plan.entry, task, seed, split, threads))
            for plan in plans
            for task in plan.tasks
            for seed in range(seeds)
        ]
        display = stack.enter_context(Display(len(runs), quiet))
        batch = _Batch(folder, backend, display, keeps_logs=bool(results) and not in_process)
        batch.take_stock(plans, reuse=not (force or in_process))
        return batch.complete(runs, 0 if in_process else min(len(runs), 256) if scheduler else jobs)


def _plans(
    models: list[Model],
    patterns: list[str | Task],
    settings: Mapping[str, Any],
    name: str | None,
    data: Path | str | None,
    isolation: Isolation | None,
) -> list[Plan]:
    if not models:
        raise UsageError("There is no model to run.")
    if name is not None and len(models) > 1:
        raise UsageError("A name can be given to only one model at a time.")
    entries = [Entry(source_of(model, isolation is None), dict(settings)) for model in models]
    planning.require_tasks(entries, patterns)
    tasks = planning.choose_tasks(patterns, data)
    # The limit is on runs; loading gets at least long enough to import a large library.
    loading = isolation and replace(
        isolation, timeout=isolation.timeout and max(isolation.timeout, 30)
    )
    plans = [
        planning.plan(entry, planning.describe(entry, loading), tasks, name) for entry in entries
    ]
    names = [plan.name for plan in plans]
    if len(set(names)) < len(names):
        raise UsageError(
            f"Two models are both called {max(names, key=names.count)!r}. "
            "Run them one at a time, each with its own --name."
        )
    return plans


def _run_here(
    isolation: Isolation | None, job: Job, _: Description, log: Path, watch: Watch
) -> Report:
    if isolation is None:
        return execute(job, reraise=True)
    return run_isolated(isolation, job, log, watch)


@dataclass
class _Batch:
    """The runs of one call."""

    folder: Path
    backend: Backend
    display: Display
    keeps_logs: bool
    _reusable: dict[Path, pa.Table] = field(default_factory=dict)
    _waiting: list[str] = field(default_factory=list)
    _stopped: threading.Event = field(default_factory=threading.Event)

    def take_stock(self, plans: list[Plan], reuse: bool) -> None:
        for plan in plans:
            found = Shelf(self.folder, plan.name).reusable(plan.description.fingerprint)
            self._reusable |= found if reuse and plan.description.reusable else {}

    def complete(self, runs: list[tuple[Plan, Job]], jobs: int) -> pd.DataFrame:
        """Do the runs, `jobs` at a time, or in this very thread if that is 0."""
        if jobs == 0:
            tables = [self._one(*run) for run in runs]
        else:
            with ThreadPoolExecutor(jobs) as pool:
                futures = [pool.submit(self._one, *run) for run in runs]
                try:
                    for future in as_completed(futures):
                        future.result()
                finally:
                    self._stopped.set()
                    pool.shutdown(cancel_futures=True)
            tables = [future.result() for future in futures]
        if self._waiting:
            raise AnswersPending("\n".join([*self._waiting, "Then run the same command again."]))
        return to_frame(table for table in tables if table is not None)

    def _one(self, plan: Plan, job: Job) -> pa.Table | None:
        shelf, task = Shelf(self.folder, plan.name), job.task
        path = shelf.path(
            task.name, task.fingerprint, job.split, job.seed, plan.description.fingerprint
        )
        label, log = f"{plan.name} on {task.name}, seed {job.seed}", path.with_suffix(".log")
        if (table := self._reusable.get(path)) is not None:
            self._announce(label, table, " (reused)", log)
            return table

        with self.display.running(label) as update:

            def watch(stage: str) -> None:
                if self._stopped.is_set():
                    raise CancelledError
                update(stage)

            report = self.backend(job, plan.description, log, watch)
        if report.status == "waiting":
            self._waiting.append(report.message)
            self.display.finished(label, "waiting for answers", "", failed=False)
            return None
        # If the code was edited since the plan was made, the run belongs to the new version.
        description = report.description or plan.description
        table = to_table(plan.name, job, description, report)
        table = table.replace_schema_metadata({"request": plan.entry.request})
        stored = shelf.put(table, report.reads if description.reusable else None)
        for name, content in report.saved.items():
            write_file(stored.with_suffix(".saved") / name, content)
        self._announce(label, table, "", log)
        return table

    def _announce(self, label: str, table: pa.Table, suffix: str, log: Path) -> None:
        status, message, score = (table[name][0].as_py() for name in ("status", "message", "value"))
        if status == "ok":
            self.display.finished(label, f"score {score:.1f}{suffix}", message, failed=False)
        else:
            where = f"\n    Log: {log}" if self.keeps_logs else ""
            self.display.finished(label, status, message + where, failed=True)
