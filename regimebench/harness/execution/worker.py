"""What runs inside a worker process."""

import faulthandler
import logging
import os
import pickle
import sys
import tempfile
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

import cloudpickle

from regimebench.harness.execution import provenance
from regimebench.harness.execution.reports import Job, Report
from regimebench.harness.execution.run import execute, explain
from regimebench.harness.models.entries import Description, Entry
from regimebench.harness.models.own_code import is_own

# Set in a worker, where a call of `evaluate` would start workers without end.
ACTIVE = False


class _Progress(logging.Handler):
    """Logs each line of progress, and keeps the latest where the caller can read it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)
        self.path.write_text(record.getMessage(), errors="replace")


def _cache_no_own_bytecode() -> None:
    """Cached bytecode can hide an edit made within the same second. Libraries still need theirs."""
    write = SourceFileLoader.set_data

    def write_unless_own(loader: SourceFileLoader, *arguments: Any, **keywords: Any) -> None:
        if not is_own(loader.path):
            write(loader, *arguments, **keywords)

    SourceFileLoader.set_data = write_unless_own  # type: ignore[method-assign, assignment]


def main(folder: str) -> None:
    """Do the call that `Isolation` left in `folder`, and leave the result there."""
    global ACTIVE
    ACTIVE, scratch = True, Path(folder)
    os.environ["TMPDIR"], tempfile.tempdir = folder, None
    faulthandler.enable()
    logger = logging.getLogger("regimebench")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress(scratch / "progress"))
    _cache_no_own_bytecode()
    # Research code may parse argv.
    sys.argv = ["regimebench"]
    with (scratch / "call").open("rb") as file:
        sys.path[:] = pickle.load(file)
        function = pickle.load(file)
    (scratch / "partial").write_bytes(cloudpickle.dumps(function()))
    (scratch / "partial").replace(scratch / "result")


def describe(entry: Entry) -> Description | str:
    """The entry's description, or why it cannot be loaded."""
    try:
        return entry.describe()
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return explain(error, f"Loading {entry.source.name or 'the model'}")


def run(job: Job) -> Report:
    """`execute`, with what can only be measured in a process of one's own."""
    report = execute(job)
    report.peak_memory_mb = provenance.peak_memory_mb()
    return report
