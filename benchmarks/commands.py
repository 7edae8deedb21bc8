"""The command line, start-up included, and the leaderboard on many runs."""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import regimebench

COMMANDS = {
    "help": "--help",
    "list": "list",
    "check": "check autoregression",
    "run, one task": "run persistence --tasks holstein-quench --force",
    "run, paper suite": "run persistence continuation --tasks paper --force",
    "run, reused": "run persistence continuation --tasks paper",
    "check, trivial": "check trivial.py:Trivial",
    "run, trivial on paper": "run trivial.py:Trivial --tasks paper",
    "run, ten seeds": "run trivial.py:Trivial --tasks chaos-ikeda --seeds 10",
    "tune": "tune trivial.py:Trivial --tasks holstein-quench --try shift=0,1,2,3,4,5",
    "export": "export holstein-quench --out exported",
    "compare": "compare lstm reservoir",
    "submit and verify": "submit Trivial",
    "leaderboard": "leaderboard",
    "site": "leaderboard --out site",
    "generate": "generate equilibrium-paper --data-seed 1 --out data",
}
TRIVIAL = """
import numpy as np

class Trivial:
    def __init__(self, shift=0):
        self.shift = shift

    def fit(self, train, validation, rng):
        pass

    def forecast(self, query, rng):
        return np.repeat(query.context.values[:, -1:] + self.shift, query.steps, axis=1)
"""


def command(words, folder):
    subprocess.run(
        [sys.executable, "-m", "regimebench", *words.split()],
        cwd=folder,
        check=True,
        capture_output=True,
    )


def peak_of_children():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit


class Command:
    params, param_names = list(COMMANDS), ["command"]
    number, repeat, rounds, warmup_time = 1, 3, 1, 0

    def setup_cache(self):
        Path("trivial.py").write_text(TRIVIAL)
        for name in "run, reused", "run, trivial on paper":
            command(COMMANDS[name], ".")
        return Path("results").absolute()

    def setup(self, results, name):
        self.folder = tempfile.TemporaryDirectory()
        shutil.copytree(results, Path(self.folder.name, "results"))
        Path(self.folder.name, "trivial.py").write_text(TRIVIAL)

    def teardown(self, results, name):
        self.folder.cleanup()

    def time_command(self, results, name):
        command(COMMANDS[name], self.folder.name)

    def track_peak_memory(self, results, name):
        self.time_command(results, name)
        return peak_of_children()

    track_peak_memory.unit = "bytes"


class Functions:
    """Each in a new process, after its imports."""

    number, repeat, rounds, warmup_time = 1, 1, 3, 0

    def setup(self):
        self.evaluate, self.published = regimebench.evaluate, regimebench.published_results

    def time_evaluate(self):
        self.evaluate("persistence", "chaos-ikeda", results=None, quiet=True)

    def time_published_results(self):
        self.published()


class Leaderboard:
    params, param_names = [100, 10_000], ["runs"]
    number, repeat, rounds, warmup_time, timeout = 1, 2, 1, 0, 300

    def setup_cache(self):
        """Folders of one real run, copied under 200 names and many seeds."""
        regimebench.evaluate("parroting", "holstein-quench", results="one", quiet=True)
        table = pq.read_table(next(Path("one").rglob("*.parquet")))
        for count in self.params:
            for k in range(count):
                copy = table.set_column(0, "model", pa.array([f"model {k % 200}"] * len(table)))
                copy = copy.set_column(2, "seed", pa.array([k // 200] * len(table)))
                folder = Path(str(count), "runs", str(k % 200))
                folder.mkdir(parents=True, exist_ok=True)
                pq.write_table(copy, folder / f"{k}.parquet")
        return Path.cwd()

    def time_command(self, root, count):
        command(f"leaderboard --results {count}", root)

    def time_load_results(self, root, count):
        regimebench.load_results(root / str(count))

    def peakmem_build(self, root, count):
        regimebench.build_leaderboard(root / str(count)).write(root)
