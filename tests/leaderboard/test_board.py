import io

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from regimebench import (
    UsageError,
    build_leaderboard,
    evaluate,
    generate,
    load_results,
    published_results,
)
from regimebench.baselines import BASELINES
from regimebench.leaderboard.terminal import render
from regimebench.tasks import TASKS

NAME = "[red]=1+1 <b> ../x"


class Broken:
    def find_thresholds(self, system, rng):
        raise ValueError("\x1b[2J[bold]no luck")


def text(board):
    console = Console(file=io.StringIO(), width=200)
    console.print(*render(board, 200, everything=False))
    return console.file.getvalue()


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    options = {"results": folder, "quiet": True}
    evaluate("continuation", "equilibrium-paper", 2, name=NAME, **options)
    # A second seed that fails, as a time-out does.
    evaluate("continuation", "equilibrium-paper", 1, name="flaky", **options)
    evaluate("continuation", "equilibrium-paper", 2, name="flaky", timeout=0.01, **options)
    evaluate("continuation", "equilibrium-paper", name="tuning", split="dev", **options)
    generate("equilibrium-paper", 9, folder / "data")
    evaluate("continuation", name="flaky", data=folder / "data", **options)
    evaluate(Broken, "equilibrium-paper", **options)
    return folder


def test_a_failed_seed_counts_as_zero_and_private_and_dev_runs_stay_apart(results):
    board = build_leaderboard(results, tasks="equilibrium-paper")
    public, private = (
        board.tasks[board.tasks["current"] == flag].set_index("model") for flag in (True, False)
    )
    assert public.loc[[NAME, "flaky", "Broken"], "score"].tolist() == [100, 50, 0]
    assert public.loc[NAME, "rank"] == public.loc["continuation", "rank"] == 1
    assert pd.isna(public.loc["truth", "rank"])
    assert private["score"].to_dict() == {"flaky": 100}
    assert "tuning" not in set(board.runs["model"])


def test_a_model_without_all_of_a_familys_tasks_is_listed_with_its_gaps(results):
    families = build_leaderboard(results).families.set_index(["family", "model"]).loc["equilibrium"]
    assert families.loc[NAME, "missing"] == "equilibrium-catalogue"
    assert families.loc[NAME, ["score", "rank"]].isna().all()
    assert families.loc["continuation", ["score", "rank"]].tolist() == [100, 1]


def test_the_terminal_shows_names_and_reasons_as_plain_text(results):
    shown = text(build_leaderboard(results))
    assert f"> {NAME}" in shown
    assert "[2J[bold]no luck" in shown
    assert "\x1b" not in shown
    assert "time limit" in shown
    assert "on other data" in shown
    assert "holstein" not in shown
    flaky = next(line for line in shown.splitlines() if "flaky" in line and "50.0" in line)
    assert flaky.split()[-2:] == ["–", "(50)"]


def test_the_parquet_file_holds_every_score_and_all_that_it_comes_from(results, tmp_path):
    frame = pd.read_parquet(build_leaderboard(results).write(tmp_path))
    assert list(frame)[: len(load_results(results).columns)] == list(load_results(results))
    share = np.log(frame["worst"] / frame["value"]) / np.log(frame["worst"] / frame["best"])
    frame["earned"] = (100 * share.clip(0, 1) * frame["gate_passed"] * frame["weight"]).fillna(0)
    for _, rows in frame.groupby(["model", "task", "task_fingerprint"]):
        assert rows["task_score"].iloc[0] == pytest.approx(
            rows["earned"].sum() / rows["seed"].nunique()
        )
    for _, rows in frame.dropna(subset="family_score").groupby(["model", "family"]):
        assert rows["family_score"].iloc[0] == pytest.approx(
            rows.groupby("task")["task_score"].first().mean()
        )


def test_filters_take_names_with_brackets_and_refuse_unknown_ones(results):
    assert set(build_leaderboard(results, models=[NAME, "ei*"]).runs["model"]) == {
        NAME,
        "einn",
        "einn[recipe=paper]",
    }
    with pytest.raises(UsageError, match="Did you mean 'flaky'"):
        build_leaderboard(results, models="flakey")


def test_the_published_results_cover_every_baseline_on_todays_tasks():
    scores = published_results().query("metric == 'score' and seed == 0")
    assert (scores["status"] == "ok").all()
    assert set(zip(scores["task"], scores["task_fingerprint"], strict=True)) == {
        (name, task.fingerprint) for name, task in TASKS.items()
    }
    counts = scores["model"].value_counts()
    assert (counts["truth"], counts["einn"], counts["lstm"], counts["parroting"]) == (9, 4, 5, 5)
    assert set(BASELINES) < set(counts.index)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ("autoregression", "holstein-quench"),
        ("persistence", "holstein-transfer"),
        ("continuation", "equilibrium-paper"),
    ],
)
def test_a_rerun_gives_the_published_numbers_and_joins_their_row(model, task, tmp_path):
    ours = evaluate(model, task, results=tmp_path, quiet=True).query("weight > 0")
    theirs = published_results().query("weight > 0 and model == @model and task == @task")
    assert ours["value"].tolist() == pytest.approx(theirs["value"].tolist(), rel=1e-6)
    standings = build_leaderboard(tmp_path, models=f"{model}*", tasks=task).tasks
    assert standings[["model", "seeds"]].to_numpy().tolist() == [[model, 1]]
