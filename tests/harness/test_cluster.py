import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from regimebench import UsageError, generate, tasks


@pytest.fixture
def cluster(tmp_path_factory):
    """A loopback scheduler and two workers, which work in a folder of their own."""
    pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, folder = f"tcp://127.0.0.1:{port}", tmp_path_factory.mktemp("cluster")

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen([*command, *options], cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", str(port))]
    processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_serial_scores_though_a_worker_dies_and_no_disk_is_shared(
    project, evaluate, cluster, tmp_path_factory
):
    address, workers = cluster
    signals = tmp_path_factory.mktemp("signals")
    project.write("code/helper.py", "SCALE = 2")
    project.write("weights.txt", "0.7")
    model = project.model(
        "code/model.py",
        attributes="files = ['weights.txt']",
        fit="from helper import SCALE; self.spread = SCALE * np.loadtxt('weights.txt')\n"
        "        import psutil; above = psutil.Process().parent().ppid()\n"
        f"        Path({str(signals)!r}, str(above)).touch()\n"
        f"        while Path({str(signals)!r}, 'hold').exists(): time.sleep(0.05)",
    )
    settings = {
        "sites": 16,
        "coupling": 0.9,
        "train_runs": 12,
        "validation_runs": 8,
        "test_runs": 10,
    }
    generate("holstein-quench", 5, "private", settings)
    options = {"seeds": 3, "data": "private", "results": tmp_path_factory.mktemp("results")}
    serial = evaluate(model, **options | {"results": None})

    (signals / "hold").touch()
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(evaluate, model, scheduler=address, **options)
        deadline = time.monotonic() + 90
        while not (signals / str(workers[0].pid)).exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        # The runs that start from now on cannot find the user's files where they were.
        for name in ("code", "private"):
            shutil.rmtree(name)
        Path("weights.txt").unlink()
        workers[0].kill()
        (signals / "hold").unlink()
        remote = pending.result(timeout=120)
    assert (signals / str(workers[0].pid)).exists()
    assert remote["status"].tolist() == ["ok"] * 3
    assert remote["value"].tolist() == serial["value"].tolist()
    assert remote["model_fingerprint"].tolist() == serial["model_fingerprint"].tolist()


def test_a_scheduler_without_workers_is_given_up(evaluate):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=0, **options) as empty,
        pytest.raises(UsageError, match="no worker for 1 s"),
    ):
        evaluate("persistence", seeds=2, scheduler=empty.scheduler_address, wait=1)


def test_a_built_task_takes_its_data_along(project, evaluate, cluster):
    noise = np.random.default_rng(0).standard_normal(3000)
    task = tasks.from_series(lfilter([1], [1, -1.6, 0.9], noise))
    here = evaluate("autoregression", tasks=task, results=None)
    there = evaluate("autoregression", tasks=task, scheduler=cluster[0])
    assert there["value"].item() == here["value"].item() > 0
