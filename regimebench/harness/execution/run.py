"""One run, in this process: build the model, have the task question it, and report."""

import logging
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from regimebench.contract import ModelError, UsageError
from regimebench.contract.support import NOT_APPLICABLE, NotApplicable, require_support
from regimebench.harness.execution import provenance
from regimebench.harness.execution.reports import Job, Report
from regimebench.harness.external.signals import ProgramFailed, Waiting
from regimebench.harness.models.own_code import is_own
from regimebench.harness.models.truth import Truth
from regimebench.tasks import generator

_log = logging.getLogger(__name__)

_MAX_MESSAGE = 1000


class _Timed:
    """A model that keeps the time spent in the task's methods, and which one was running."""

    def __init__(self, build: Callable[[], Any], methods: tuple[str, ...]) -> None:
        self._build, self._model, self._methods = build, build(), methods
        self._seconds: Counter[str] = Counter()
        self._running, self._first = "", self

    def __deepcopy__(self, memo: object) -> "_Timed":
        """For a task that fits twice: a newly built model, on the same clock.

        Not every model can be copied. Another program's adapter serves both fits in turn.
        """
        if hasattr(self._model, "_regimebench_run"):
            return self
        other = _Timed(self._build, self._methods)
        other._seconds, other._first = self._seconds, self._first
        return other

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._model)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._model, name)

        def timed(*arguments: Any, **keywords: Any) -> Any:
            if not self._seconds and arguments:
                self._first._running = "supports"
                require_support(self._model, arguments[0])
            self._first._running, start = name, time.perf_counter()
            if name == "fit":
                _log.info("fitting")
            try:
                answer = method(*arguments, **keywords)
            finally:
                self._seconds[name] += time.perf_counter() - start  # type: ignore[assignment]
            self._first._running = ""
            return answer

        return timed if name in self._methods else method


class _TorchSeeder:
    """An import hook, for a model that imports torch only once it is running."""

    def __init__(self, seed: int, threads: int) -> None:
        self.seed, self.threads = seed, threads

    def apply(self, torch: Any) -> None:
        torch.manual_seed(self.seed)
        torch.set_num_threads(self.threads)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                execute(module)
                self.apply(module)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


@contextmanager
def seeded(seed: int, threads: int) -> Iterator[None]:
    """Seed the global generators and fix the thread counts, which decide how sums are rounded."""
    with reseeded(seed, threads), threadpool_limits(threads):
        yield


@contextmanager
def reseeded(seed: int, threads: int) -> Iterator[None]:
    """The same inside `seeded`, without another search for the libraries that have threads."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    seeder, torch = _TorchSeeder(seed, threads), sys.modules.get("torch")
    before = torch.get_num_threads() if torch else 0
    if torch:
        seeder.apply(torch)
    sys.meta_path.insert(0, seeder)
    try:
        yield
    finally:
        sys.meta_path.remove(seeder)
        if torch:
            torch.set_num_threads(before)


def explain(error: BaseException, doing: str) -> str:
    """An exception in plain words, with the last line of the user's code that it passed through."""
    if isinstance(error, ModelError | ProgramFailed | UsageError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if is_own(f.filename) and f.filename.endswith(".py")]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    if isinstance(error, SystemExit):
        return f"{doing} called sys.exit({error.code!r}){place}."
    detail = f": {error}" if str(error) else ""
    return f"{doing} raised {type(error).__name__}{detail[:_MAX_MESSAGE]}{place}"


def execute(job: Job, reraise: bool = False) -> Report:
    """Do a run. What the model raises becomes a failed report, unless `reraise` is set."""
    report, model, doing = Report("ok"), None, "Loading the model"
    allocations = provenance.gpu_allocations()
    seed = int(generator(job.task.name, job.seed, "global").integers(2**32))
    try:
        with seeded(seed, job.threads):
            factory, report.description = job.entry.load()
        with seeded(seed, job.threads):
            doing = f"Building {report.description.name}"
            build = partial(factory, **report.description.settings_for(job.task))
            model = _Timed(build, job.task.methods)
            built, doing = model._model, f"Scoring on {job.task.name}"
            if isinstance(built, Truth):
                report.outcome = job.task.reference(job.seed, job.split)
            else:
                with running(built, job.label):
                    report.outcome = job.task.score(model, job.seed, job.split)
        report.outcome.verify()
        report.message = report.outcome.message
        _save(built, report)
    except Waiting as waiting:
        report.status, report.message, report.outcome = "waiting", str(waiting), None
    except NotApplicable as refusal:
        report.status, report.message, report.outcome = NOT_APPLICABLE, str(refusal), None
    except (Exception, SystemExit) as error:
        if reraise:
            raise
        report.cause_in_log = isinstance(error, ProgramFailed)
        if not report.cause_in_log:
            traceback.print_exc()
        if model is not None and model._running:
            doing = f"{model.__class__.__name__}.{model._running}"
        report.status, report.message, report.outcome = "error", explain(error, doing), None
    if model is not None:
        report.fit_seconds = model._seconds["fit"]
        report.predict_seconds = model._seconds.total() - report.fit_seconds
    report.machine, report.versions = provenance.machine(allocations), provenance.versions(model)
    return report


def running(model: Any, label: str) -> AbstractContextManager[Any]:
    """The span of a run, which the adapter for other programs has to know."""
    return getattr(model, "_regimebench_run", nullcontext)(label)


def _save(model: Any, report: Report) -> None:
    """Collect what the model's optional `save` writes. If that fails, the scores still stand."""
    if not callable(getattr(model, "save", None)):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            model.save(folder)
        except Exception as error:
            traceback.print_exc()
            report.message = f"{report.message} {explain(error, 'Its save method')}".strip()
        files = [path for path in folder.rglob("*") if path.is_file()]
        report.saved = {str(path.relative_to(folder)): path.read_bytes() for path in files}
