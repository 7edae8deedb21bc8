"""If one of these fails after a change to a task or a baseline, run `make publish`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regimebench
from regimebench import build_leaderboard, evaluate, load_results, published_results
from regimebench.baselines import BASELINES
from regimebench.harness.models.entries import Entry, settings_text
from regimebench.harness.models.sources import source_of
from regimebench.tasks import TASKS

SCORES = published_results().query("metric == 'score'")
RECIPES = {
    "reservoir[recipe=paper]": ({"recipe": "paper"}, "logistic-clean"),
    "einn[recipe=paper]": ({"recipe": "paper"}, "equilibrium-paper"),
    "lstm[recipe=long]": ({"recipe": "long"}, "holstein-quench"),
    "lstm[deterministic=true]": ({"deterministic": True}, "holstein-quench"),
    "transformer[deterministic=true]": ({"deterministic": True}, "holstein-quench"),
}


# Which baseline has been run on which task is in docs/baselines.md, which test_docs.py checks.
@pytest.mark.parametrize("name", ["truth", *BASELINES, *RECIPES])
def test_each_published_entry_has_five_seeds_of_todays_version_or_declines(name):
    if name in BASELINES and BASELINES[name].needs:
        pytest.importorskip(BASELINES[name].needs)
    settings, only = RECIPES.get(name, ({}, None))
    description = Entry(source_of(name.partition("[")[0]), settings).describe()
    scores = SCORES[SCORES["model"] == name]
    assert set(scores["model_fingerprint"]) == {description.fingerprint}
    assert only is None or set(scores["task"]) == {only}
    for task, runs in scores.groupby("task"):
        assert set(runs["task_fingerprint"]) == {TASKS[task].fingerprint}
        finished = sorted(runs[["seed", "status"]].itertuples(False, None))
        assert finished == [(k, "ok") for k in range(5)] or {*runs["status"]} == {"not_applicable"}
        # A preset may since have come to spell out what was then a default.
        (published,) = set(runs["settings"])
        todays = settings_text(description.settings_for(TASKS[task]))
        assert json.loads(published).items() <= json.loads(todays).items()


@pytest.mark.parametrize("task", TASKS)
def test_each_task_has_its_truth_and_baselines_to_compare_with(task):
    models = set(SCORES.query("task == @task and status == 'ok'")["model"])
    assert "truth" in models
    assert len(models - {"truth"}) >= (5 if "forecast" in TASKS[task].methods else 3)


def test_no_published_run_on_a_holstein_task_is_taken_for_a_replay():
    assert not published_results()["message"].str.contains("too similar to the training").any()


def test_the_runs_on_version_1_of_the_holstein_tasks_are_kept_apart():
    everything = published_results(superseded=True).query("metric == 'score'")
    older = everything.query("task == 'holstein-quench' and task_version == 1")
    assert older.groupby("model")["value"].mean()["lstm"] == pytest.approx(68.8, abs=0.05)
    assert set(SCORES.query("task == 'holstein-quench'")["task_version"]) == {2}


# Another processor rounds differently, and a chaotic rollout then differs as another seed's would.
@pytest.mark.parametrize(
    ("model", "task", "exact"),
    [
        ("autoregression", "holstein-quench", True),
        ("persistence", "holstein-transfer", True),
        ("parroting", "logistic-noisy", True),
        ("parroting", "chaos-ikeda", True),
        ("continuation", "equilibrium-paper", True),
        ("continuation", "equilibrium-catalogue", True),
        ("arclength-einn", "equilibrium-paper", False),
        ("reservoir", "logistic-clean", False),
        ("latent-map", "logistic-warped", False),
    ],
)
def test_a_rerun_gives_the_published_numbers_and_leaves_their_row_as_it_is(
    model, task, exact, tmp_path
):
    ours = evaluate(model, task, results=tmp_path, quiet=True)
    theirs = published_results().query("model == @model and task == @task and seed == 0")
    if exact:
        values, expected = (runs.query("weight > 0")["value"].tolist() for runs in (ours, theirs))
        assert values == pytest.approx(expected, rel=1e-6)
    assert ours["value"].iloc[0] == pytest.approx(theirs["value"].iloc[0], abs=3)
    standings, published = (
        build_leaderboard(folder, models=f"{model}*", tasks=task).tasks.set_index("model")
        for folder in (tmp_path, None)
    )
    assert standings.loc[model, "seeds"] == 5
    assert standings.loc[model, "score"] == pytest.approx(published.loc[model, "score"], abs=1e-6)
    assert not exact or f"{model} (local)" not in standings.index


def test_a_comment_changes_nothing_and_an_edit_of_the_code_is_never_reused(tmp_path):
    package = Path(regimebench.__file__).parent
    shutil.copytree(package, tmp_path / "regimebench")
    words = [
        "-B",
        "-m",
        "regimebench",
        "run",
        "persistence",
        "--tasks",
        "holstein-quench",
        "--split",
        "dev",
    ]

    def reused_after(file, addition):
        with (tmp_path / "regimebench" / file).open("a") as source:
            source.write(addition)
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, check=True
        )
        return b"reused" in done.stderr

    assert not reused_after("contract/forecasting.py", "")
    assert reused_after("contract/forecasting.py", "\n# A comment.\n")
    assert not reused_after("baselines/forecasters/persistence.py", "\nPersistence.window = 2\n")
    (version,) = set(load_results(tmp_path / "results", superseded=True)["model_fingerprint"])
    assert set(SCORES.query("model == 'persistence'")["model_fingerprint"]) == {version}
