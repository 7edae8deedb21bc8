"""The process that starts workers, one at a time, and sees to it that none outlives its caller.

It imports what every run needs, and forks a worker for each. It never runs a model or a task
itself, so all workers begin alike. It kills a worker's process group when the worker ends, and when
the socket to the caller closes, as that also does if the caller dies, even by SIGKILL.

It sends numbers: 0 when it is ready, then for each worker its process id and its exit status.
"""

import os
import select
import shutil
import signal
import socket
import struct
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from regimebench.harness.lasting_imports import importing

NUMBER = struct.Struct("i")
WORKER = "regimebench.harness.execution.worker"


def command(module: str, *arguments: str) -> list[str]:
    """How a new Python, which finds this copy of the package if no other, calls a `main`."""
    root = str(Path(__file__).parents[3])
    code = f"import sys; sys.path.append({root!r}); from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-P", "-c", code, *arguments]


def kill_group(worker: int) -> None:
    """End a worker and its children."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(worker, signal.SIGKILL)


def main(descriptor: str, *modules: str) -> None:
    """Serve the caller on a socket. Unless `WORKER` is among `modules`, each is a new Python."""
    with importing():
        for module in modules:
            # A worker that needs it will fail in the same way, and can report that.
            with suppress(Exception):
                import_module(module)
    with socket.socket(fileno=int(descriptor)) as caller:
        scratch = _serve(caller)
    if scratch is None:
        os._exit(0)
    if WORKER in modules:
        import_module(WORKER).main(scratch)
    else:
        os.execv(sys.executable, command(WORKER, scratch))


def _serve(caller: socket.socket) -> str | None:
    """Returns in each worker with its scratch folder, and in the launcher at the end with None."""
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker.fileno())

    def tell(number: int) -> None:
        with suppress(OSError):
            caller.sendall(NUMBER.pack(number))

    tell(0)
    scratch = ""
    with woken, waker, suppress(ConnectionError):
        while (request := socket.recv_fds(caller, 2**16, 1))[0]:
            scratch, (output,) = os.fsdecode(request[0]), request[1]
            gate, opener = os.pipe()
            if not (worker := os.fork()):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.close(opener)
                # It waits until it has a group that both the launcher and the caller can kill.
                if not os.read(gate, 1):
                    os._exit(1)
                os.dup2(output, 1)
                os.dup2(output, 2)
                os.close(gate)
                os.close(output)
                return scratch
            os.setpgid(worker, worker)
            tell(worker)
            os.write(opener, b"x")
            for used in gate, opener, output:
                os.close(used)
            tell(_supervise(worker, caller, woken))
    # A caller that was killed has left it behind.
    shutil.rmtree(scratch, ignore_errors=True)
    return None


def _supervise(worker: int, caller: socket.socket, woken: socket.socket) -> int:
    """A worker's exit status. The caller says nothing meanwhile, but may hang up."""
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if caller in select.select([caller, woken], [], [])[0]:
            kill_group(worker)
        woken.recv(1024)
    kill_group(worker)
    return os.waitstatus_to_exitcode(ended[1])
