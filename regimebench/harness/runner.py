"""`evaluate`: run models, store each result as it ends, and return them all."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from regimebench.baselines.registry import QUICK
from regimebench.contract import UsageError, require_count, unknown
from regimebench.harness import planning
from regimebench.harness.batch import Backend, Batch
from regimebench.harness.execution import worker
from regimebench.harness.execution.isolation import Isolation, Watch, run_isolated
from regimebench.harness.execution.reports import Job, Report
from regimebench.harness.execution.run import execute
from regimebench.harness.models.entries import Description, Entry
from regimebench.harness.models.fingerprints import task_fingerprint
from regimebench.harness.models.sources import TRUTH, Factory, source_of
from regimebench.harness.planning import Plan
from regimebench.harness.progress import Display
from regimebench.harness.reuse import surroundings
from regimebench.harness.reuse.ledger import Ledger, Reuse
from regimebench.harness.task_choice import TaskChoice, choose_tasks, listed
from regimebench.tasks import SPLITS

Model = str | Factory
STARTERS = "baselines"


def evaluate(
    model: Model | Sequence[Model],
    tasks: TaskChoice | Sequence[TaskChoice] = (),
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
    reuse: bool = False,
    in_process: bool = False,
    scheduler: str | None = None,
    wait: float = 1800,
    quiet: bool = False,
) -> pd.DataFrame:
    """Score models. A run that fails is recorded with its reason, and the others go on.

    Args:
        model: A baseline's name, `"file.py:Class"`, `"package.module:Class"`, `"exec:COMMAND"`,
            `"files:DIR"`, a class or a factory; or a list of these. `"baselines"` stands for
            `truth` and the quick baselines that can do the tasks.
        tasks: Names, globs, suites, task objects, `"file.toml"`, `"file.py:name"` or data files.
            By default, all of the package's whose methods the model has.
        seeds: How many seeds to run, counting from 0.
        settings: Constructor keywords, which override the model's presets.
        name: What the board calls it; by default its own name and `settings`.
        split: `"test"`, or `"dev"` for tuning. Dev runs never reach a ranking.
        results: The folder that keeps the runs. None keeps nothing.
        data: A folder that `generate` wrote, in place of the public data.
        jobs: Runs at a time.
        threads: Threads for each run. More can change how a model's sums are rounded.
        timeout: Seconds after which a run is killed.
        force: Rerun even what is certainly unchanged.
        reuse: Keep the finished runs of the same code and settings. You vouch that nothing else
            that the model reads has changed.
        in_process: Run here and let exceptions through, for a debugger.
        scheduler: The address of a Dask scheduler, whose workers then do the runs.
        wait: Seconds for which that scheduler may be without workers.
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
    for option, seconds in ("timeout", timeout), ("wait", wait):
        if seconds is not None and not seconds > 0:
            raise UsageError(f"{option} must be a positive number of seconds; got {seconds!r}.")
    if force and reuse:
        raise UsageError("force reruns everything, so it cannot go with reuse.")
    if in_process and (jobs > 1 or timeout or scheduler):
        raise UsageError("In-process runs cannot have jobs, a timeout or a scheduler.")
    isolation = None if in_process else Isolation(threads, timeout)

    with ExitStack() as stack:
        if isolation:
            stack.enter_context(isolation.launchers)
        folder = Path(results or stack.enter_context(tempfile.TemporaryDirectory())).absolute()
        plans = _plans(listed(model), listed(tasks), settings or {}, name, data, isolation)
        plans = planning.with_data_made(plans, folder, quiet)
        backend = None
        if scheduler and isolation:
            from regimebench.harness.execution.cluster import Cluster

            backend = stack.enter_context(Cluster.connect(scheduler, isolation, wait)).run
        return run_plans(
            plans,
            folder,
            isolation,
            seeds=seeds,
            split=split,
            threads=threads,
            policy=Reuse.NOTHING if force else Reuse.SAME_CODE if reuse else Reuse.CERTAIN,
            at_once=0 if in_process else 256 if scheduler else jobs,
            backend=backend,
            lasting=bool(results),
            quiet=quiet,
        )


def run_plans(
    plans: Sequence[Plan],
    folder: Path,
    isolation: Isolation | None,
    *,
    seeds: int,
    split: str,
    policy: Reuse,
    threads: int = 1,
    at_once: int = 1,
    backend: Backend | None = None,
    lasting: bool = True,
    quiet: bool = True,
    cancelled: threading.Event | None = None,
) -> pd.DataFrame:
    """Do the runs of checked plans, by default here. `lasting` says whether `folder` is kept."""
    chosen = {task.name: task for plan in plans for task in plan.tasks}
    fingerprints = {name: task_fingerprint(task) for name, task in chosen.items()}
    # In this process anything may have been changed in memory, so nothing is certain.
    kept = lasting and isolation is not None
    software = f"{surroundings.software()}/{threads}" if kept else ""
    with Display(quiet) as display:
        ledgers = []
        for plan in plans:
            jobs = [
                Job(plan.entry, task, fingerprints[task.name], seed, split, threads)
                for task in plan.tasks
                for seed in range(seeds)
            ]
            ledgers.append(Ledger(folder, plan, jobs, software, policy, display.warn))
        backend = backend or partial(_run_here, isolation)
        return Batch(ledgers, backend, display, kept, cancelled).complete(at_once)


def _plans(
    models: list[Model],
    patterns: list[TaskChoice],
    settings: Mapping[str, Any],
    name: str | None,
    data: Path | str | None,
    isolation: Isolation | None,
) -> list[Plan]:
    if not models:
        raise UsageError("There is no model to run.")
    tasks = choose_tasks(patterns, data)
    if STARTERS in models:
        starters = (baseline for task in tasks for baseline in QUICK.get(task.methods[0], ()))
        others = (model for model in models if model != STARTERS)
        models = list(dict.fromkeys([TRUTH, *starters, *others]))
    if name is not None and len(models) > 1:
        raise UsageError("A name can be given to only one model at a time.")
    entries = [Entry(source_of(model, isolation is None), dict(settings)) for model in models]
    planning.require_tasks(entries, patterns)
    plans = [planning.plan(e, planning.describe(e, isolation), tasks, name) for e in entries]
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
