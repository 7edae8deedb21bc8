"""The caller's side of `launcher`: starts such processes, and keeps them for the next worker."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from regimebench.harness.execution import launcher

# The system libraries of macOS, such as Metal, do not work in a process that was only forked.
_SHARES_IMPORTS = sys.platform == "linux"
_EVERY_RUN_NEEDS = launcher.WORKER, "regimebench.tasks.array_tables", "numpy.ma"
_THREAD_VARIABLES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")


def _environment(threads: int) -> dict[str, str]:
    limits = {f"{name}_THREADS": str(threads) for name in _THREAD_VARIABLES}
    # Dask sets this for its workers. It makes each large array cost system calls.
    inherited = {k: v for k, v in os.environ.items() if k != "MALLOC_TRIM_THRESHOLD_"}
    return inherited | limits | {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}


class Launcher:
    """A launcher process, whose workers have this working folder and these libraries imported."""

    def __init__(self, folder: Path, threads: int, libraries: Sequence[str]) -> None:
        modules = (*_EVERY_RUN_NEEDS, *libraries) if _SHARES_IMPORTS else ()
        self._ready, self._worker = False, 0
        self.socket, theirs = socket.socketpair()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self._process = subprocess.Popen(
                launcher.command(launcher.__name__, str(theirs.fileno()), *modules),
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env=_environment(threads),
                process_group=0,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _receive(self) -> int | None:
        """Its next number, or None if it has died."""
        with suppress(ConnectionError):
            if data := self.socket.recv(launcher.NUMBER.size, socket.MSG_WAITALL):
                return int(launcher.NUMBER.unpack(data)[0])
        return None

    def wait_until_ready(self, seconds: float) -> bool:
        """Whether its imports are over by then, if only because they crashed."""
        if not self._ready and select.select([self.socket], [], [], seconds)[0]:
            self._receive()
            self._ready = True
        return self._ready

    def start_worker(self, scratch: Path, output: int) -> None:
        """The worker prints to `output`. When it has ended, `socket` can be read."""
        with suppress(ConnectionError):
            socket.send_fds(self.socket, [bytes(scratch)], [output])
        self._worker = self._receive() or 0

    def kill_worker(self) -> None:
        if self._worker:
            launcher.kill_group(self._worker)

    def worker_status(self) -> tuple[int, bytes]:
        """Wait for its exit status. If the launcher died, that one's, with what it printed."""
        status = self._receive()
        if status is None:
            self.kill_worker()
            self._printed.seek(0)
        self._worker = 0
        return (self._process.wait(), self._printed.read()) if status is None else (status, b"")

    def close(self) -> None:
        """End it, and its worker if it has one."""
        self.kill_worker()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        if not self._ready:
            self._process.kill()
        self._process.wait()
        self.socket.close()
        self._printed.close()


class Launchers:
    """Inside its `with`, a launcher is kept between workers. Outside, each worker gets a new one.

    Keep them for one command only: they hold its environment, and the libraries as they were then.
    """

    def __init__(self) -> None:
        self._idle: dict[object, list[Launcher]] = defaultdict(list)
        self._lock, self._keeping = threading.Lock(), False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Launchers, ()

    def __enter__(self) -> None:
        self._keeping = True

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._keeping = False
            while self._idle:
                for idle in self._idle.popitem()[1]:
                    idle.close()

    @contextmanager
    def lend(self, folder: Path, threads: int, libraries: tuple[str, ...]) -> Iterator[Launcher]:
        """One that nobody else is using. If an exception passes, it is closed."""
        key = folder, threads, libraries
        with self._lock:
            lent = self._idle[key].pop() if self._idle[key] else None
        if lent and not lent.alive:
            lent.close()
            lent = None
        lent, kept = lent or Launcher(*key), False
        try:
            yield lent
            with self._lock:
                if kept := self._keeping:
                    self._idle[key].append(lent)
        finally:
            if not kept:
                lent.close()
