"""Workers share a launcher's start-up, and nothing else."""

import os
import sys
import time
from pathlib import Path

import psutil
import pytest

from regimebench.harness.execution import launchers, provenance
from regimebench.harness.execution.isolation import Isolation, WorkerLost


@pytest.fixture(params=["forked", "as on macOS"])
def isolation(request, project, monkeypatch):
    if request.param != "forked":
        monkeypatch.setattr(launchers, "_SHARES_IMPORTS", False)
    isolation, others = Isolation(), psutil.Process().children(recursive=True)
    with isolation.launchers:
        yield isolation
    assert psutil.Process().children(recursive=True) == others


def ends_soon(pid):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_a_worker_sees_nothing_of_the_one_before_it(isolation):
    def look_then_spoil():
        import tempfile

        import numpy as np

        seen = {
            "traces": ("SPOILT" in os.environ, hasattr(np, "spoilt"), Path.cwd() == Path("/")),
            "megabytes": provenance.peak_memory_mb(),
            "own": {os.getpid(), tempfile.gettempdir()},
            "launcher": os.getppid(),
        }
        os.environ["SPOILT"], np.spoilt = "1", np.ones(2**24)
        os.chdir("/")
        return seen | {"then": provenance.peak_memory_mb()}

    first, second = (isolation.call(look_then_spoil) for _ in range(2))
    assert first["launcher"] == second["launcher"]
    assert (second["traces"], first["own"] & second["own"]) == ((False, False, False), set())
    assert second["megabytes"] < first["then"] - 100


def test_a_worker_exits_as_a_script_does(isolation):
    def leave_things_open():
        import atexit
        import logging

        sys.modules["open_file"] = module = type(sys)("open_file")
        module.file = Path("global").open("w")  # noqa: SIM115
        module.file.write("kept")
        logging.getLogger().addHandler(logging.FileHandler("logged"))
        logging.error("kept")
        atexit.register(Path("handler").write_text, "kept")

    isolation.call(leave_things_open)
    assert {Path(name).read_text().strip() for name in ("global", "logged", "handler")} == {"kept"}


def test_a_workers_children_end_with_it_and_not_only_with_the_command(isolation):
    def leave_a_child():
        import subprocess

        return subprocess.Popen(["sleep", "600"]).pid

    assert ends_soon(isolation.call(leave_a_child))


def test_a_worker_ends_if_its_launcher_is_killed_and_the_next_one_starts(isolation):
    def kill_the_launcher():
        Path("pid").write_text(str(os.getpid()))
        os.kill(os.getppid(), 9)
        time.sleep(600)

    with pytest.raises(WorkerLost, match="SIGKILL"):
        isolation.call(kill_the_launcher)
    assert ends_soon(int(Path("pid").read_text()))
    assert isolation.call(lambda: 42) == 42


def test_bytecode_is_cached_for_libraries_but_not_for_the_users_code(project, monkeypatch):
    for name in "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX":
        monkeypatch.delenv(name, raising=False)
    project.write("own.py", "")
    project.write("site-packages/library.py", "")
    isolation = Isolation(import_path=[*sys.path, ".", "site-packages"])
    isolation.call(lambda: [__import__(name).__name__ for name in ("own", "library")])
    assert [path.name.split(".")[0] for path in Path().rglob("*.pyc")] == ["library"]
