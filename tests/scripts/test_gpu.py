"""The steps of `make gpu`, at the size of its rehearsal."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from regimebench import UsageError, load_results


@pytest.fixture(scope="module")
def gpu():
    pytest.importorskip("torch")
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "gpu.py")))


def test_work_stops_when_time_is_up_and_goes_on_from_a_copy_of_the_folder(gpu, tmp_path):
    def done_after(folder):
        gpu.work_through(gpu.REHEARSAL, folder, ["kernel", "probe"], minutes=0)
        return json.loads((folder / "state.json").read_text())["done"]

    first = done_after(tmp_path / "here")
    second = done_after(shutil.copytree(tmp_path / "here", tmp_path / "there"))
    assert (list(first), list(second)) == (["kernel"], ["kernel", "probe"])
    assert second["kernel"] == first["kernel"]
    other = replace(gpu.REHEARSAL, paper=gpu.REHEARSAL.paper | {"steps": 5})
    with pytest.raises(UsageError, match="another size"):
        gpu.work_through(other, tmp_path / "there", ["probe"], minutes=0)


def test_a_seed_is_trained_once_and_the_last_one_writes_the_file_to_publish(gpu, tmp_path, capsys):
    size = replace(gpu.REHEARSAL, isolation={"in_process": True})
    found = [gpu.train("deterministic", seed, size, tmp_path) for seed in range(2)]
    assert "".join(capsys.readouterr()).count("(reused") == 1
    runs = load_results(tmp_path / "deterministic.parquet")
    assert list(runs.query("metric == 'score'")["seed"]) == [0, 1]
    # Four steps of training leave a network at a fixed point.
    assert [step["keeps_climate"] for step in found] == [False, False]
    assert {file.name for file in tmp_path.iterdir()} == {"runs.zip", "deterministic.parquet"}


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        ([True] * 5, "The paper's climate claim holds at"),
        ([False] * 5, "The paper's climate claim does not hold"),
        ([True, False], "So far, the paper's climate claim depends on the seed"),
    ],
)
def test_the_verdict_follows_from_the_deterministic_seeds_alone(gpu, kept, words):
    done = {f"deterministic, seed {k}": {"keeps_climate": x} for k, x in enumerate(kept)}
    done["sampled, seed 0"] = {"keeps_climate": not kept[0]}
    assert gpu.verdict(done, gpu.FULL)[-1].startswith(words)
