"""Calls a function in a worker process that cannot outlive its caller; `launcher` says how."""

import math
import os
import pickle
import select
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from io import FileIO
from pathlib import Path
from socket import socket
from typing import Any

import cloudpickle

from regimebench.contract import UsageError
from regimebench.harness.execution import provenance, worker
from regimebench.harness.execution.launchers import Launcher, Launchers
from regimebench.harness.execution.logs import Log, last_printed
from regimebench.harness.execution.reports import Job, Report
from regimebench.harness.models.entries import Entry
from regimebench.harness.models.own_code import pickle_with_own_code

Watch = Callable[[str], None]

_POLL_SECONDS, _EXIT_SECONDS = 0.02, 5
# The limit is on runs; loading gets at least long enough to import a large library.
LOADING_SECONDS = 30
_SIGNALS = {
    "SIGSEGV": "crashed with a segmentation fault",
    "SIGKILL": "was killed (SIGKILL), most likely for running out of memory",
}


class WorkerLost(Exception):
    """The worker ended without an answer."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Isolation:
    """How to start a worker.

    Attributes:
        timeout: Seconds from its start until it is killed.
        folder: Its working folder.
        import_path: Its `sys.path`, from when regimebench itself has been imported.
        secrets: What must not reach its log.
        libraries: Large ones that it is known to need, which its launcher may import for it.
        launchers: Enter it, so that the workers of one command share their start-up.
    """

    threads: int = 1
    timeout: float | None = None
    folder: Path = field(default_factory=Path.cwd)
    import_path: Sequence[str] = field(default_factory=lambda: [*sys.path, str(Path.cwd())])
    secrets: Sequence[str] = ()
    libraries: tuple[str, ...] = ()
    launchers: Launchers = field(default_factory=Launchers, compare=False)

    def of(self, entry: Entry) -> "Isolation":
        """The same, for the workers of this model."""
        return replace(self, secrets=entry.secrets, libraries=entry.libraries)

    def call(
        self, function: Callable[[], Any], log: Path | None = None, watch: Watch = lambda _: None
    ) -> Any:
        """The function's result. All that it prints goes to `log`.

        `watch` is called often with the worker's progress; if it raises, the worker is killed.
        """
        if os.name != "posix":
            raise UsageError("Worker processes need Linux, macOS or WSL. Use --in-process.")
        call = pickle.dumps(list(self.import_path))
        call += pickle_with_own_code(function, cloudpickle.dumps)
        try:
            with self.launchers.lend(self.folder, self.threads, self.libraries) as launcher:
                self._await(launcher, watch)
                with tempfile.TemporaryDirectory(
                    prefix="regimebench-", ignore_cleanup_errors=True
                ) as name:
                    scratch = Path(name)
                    (scratch / "call").write_bytes(call)
                    log = log or scratch / "log"
                    log.parent.mkdir(parents=True, exist_ok=True)
                    self._supervise(launcher, scratch, log, watch)
                    return pickle.loads((scratch / "result").read_bytes())
        except OSError as error:
            place = error.filename or f"the temporary folder {tempfile.gettempdir()}"
            raise UsageError(f"Cannot write to {place}: {error.strerror}.") from error

    def _await(self, launcher: Launcher, watch: Watch) -> None:
        limit = max(self.timeout or math.inf, LOADING_SECONDS)
        deadline = time.monotonic() + limit
        while not launcher.wait_until_ready(_POLL_SECONDS):
            watch("starting")
            if time.monotonic() > deadline:
                raise WorkerLost("timeout", f"No worker had started after {limit:g} s.")

    def _supervise(self, launcher: Launcher, scratch: Path, path: Path, watch: Watch) -> None:
        """See a worker to its end, and raise `WorkerLost` unless it has left a result."""
        with closing(Log(path, self.secrets)) as log, closing(_Output(log)) as output:
            with output.inlet:
                launcher.start_worker(scratch, output.inlet.fileno())
            in_time = False
            try:
                in_time = self._wait(launcher, scratch, output, watch)
            finally:
                if not in_time:
                    launcher.kill_worker()
                status, printed = launcher.worker_status()
                output.copy()
                log.write(printed)
        if (scratch / "result").exists():
            return
        if not in_time:
            cause = f"The time limit of {self.timeout:g} s ran out.{last_printed(path)}"
            raise WorkerLost("timeout", cause)
        raise WorkerLost("error", _cause_of_death(status, path))

    def _wait(self, launcher: Launcher, scratch: Path, output: "_Output", watch: Watch) -> bool:
        """Whether the worker ended within its time."""
        deadline, progress = time.monotonic() + (self.timeout or math.inf), scratch / "progress"
        answered = False
        while not output.copy(until=launcher.socket):
            if not answered and (answered := (scratch / "result").exists()):
                # Time to flush its files, but not to wait for a thread that never ends.
                deadline = time.monotonic() + _EXIT_SECONDS
            watch(progress.read_text(errors="replace") if progress.exists() else "starting")
            if time.monotonic() > deadline:
                return False
        return True


class _Output:
    """A pipe from `inlet` to a log."""

    def __init__(self, log: Log) -> None:
        outlet, inlet = os.pipe()
        self._log, self._outlet, self.inlet = log, FileIO(outlet), FileIO(inlet, "w")

    def copy(self, until: socket | None = None) -> bool:
        """Log what is printed for a moment. True, at once, if `until` can be read."""
        end = time.monotonic() + _POLL_SECONDS
        while sources := [s for s in (until, None if self._outlet.closed else self._outlet) if s]:
            readable = select.select(sources, [], [], max(0, end - time.monotonic()))[0]
            if until in readable:
                return True
            if readable:
                if printed := self._outlet.read(2**16):
                    self._log.write(printed)
                else:
                    self._outlet.close()
            if time.monotonic() >= end:
                break
        return False

    def close(self) -> None:
        self._outlet.close()


def run_isolated(isolation: Isolation, job: Job, log: Path, watch: Watch) -> Report:
    """Do a run in a worker. A crash or a time-out becomes a failed report."""
    try:
        report: Report = isolation.of(job.entry).call(partial(worker.run, job), log, watch)
    except WorkerLost as loss:
        return Report(loss.status, str(loss), machine=provenance.machine())
    report.message += last_printed(log) if report.cause_in_log else ""
    return report


def _cause_of_death(code: int, log: Path) -> str:
    if code >= 0:
        printed = last_printed(log)
        return f"The model's process exited with status {code} before it had finished.{printed}"
    name = {number.value: number.name for number in signal.Signals}.get(-code, f"signal {-code}")
    return f"The model's process {_SIGNALS.get(name, f'was ended by {name}')}."
