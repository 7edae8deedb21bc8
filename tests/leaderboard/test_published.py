"""If one of these fails after a change to a task or a baseline, run `make publish`."""

import pytest

from regimebench import build_leaderboard, evaluate, published_results
from regimebench.baselines import BASELINES
from regimebench.harness.entries import Entry
from regimebench.harness.sources import source_of
from regimebench.tasks import TASKS

SCORES = published_results().query("metric == 'score'")
RECIPES = {
    "reservoir[recipe=paper]": ({"recipe": "paper"}, "logistic-clean"),
    "einn[recipe=paper]": ({"recipe": "paper"}, "equilibrium-paper"),
    "lstm[deterministic=true]": ({"deterministic": True}, "holstein-quench"),
    "transformer[deterministic=true]": ({"deterministic": True}, "holstein-quench"),
}


@pytest.mark.parametrize("name", ["truth", *BASELINES, *RECIPES])
def test_each_row_has_five_seeds_of_todays_code_on_all_of_todays_tasks(name):
    settings, only = RECIPES.get(name, ({}, None))
    description = Entry(source_of(name.partition("[")[0]), settings).describe()
    tasks = [
        task
        for task in TASKS.values()
        if only in (None, task.name)
        and (name == "truth" or description.attributes.issuperset(task.methods))
    ]
    columns = ["task", "task_fingerprint", "model_fingerprint", "seed", "status"]
    assert sorted(SCORES.loc[SCORES["model"] == name, columns].itertuples(False, None)) == sorted(
        (task.name, task.fingerprint, description.fingerprint, seed, "ok")
        for task in tasks
        for seed in range(5)
    )


# Another processor rounds differently, and a chaotic rollout then differs as another seed's would.
@pytest.mark.parametrize(
    ("model", "task", "exact"),
    [
        ("autoregression", "holstein-quench", True),
        ("persistence", "holstein-transfer", True),
        ("parroting", "logistic-noisy", True),
        ("continuation", "equilibrium-paper", True),
        ("continuation", "equilibrium-catalogue", True),
        ("arclength-einn", "equilibrium-paper", False),
        ("reservoir", "logistic-clean", False),
        ("latent-map", "logistic-warped", False),
    ],
)
def test_a_rerun_gives_the_published_numbers_and_joins_their_row(model, task, exact, tmp_path):
    ours = evaluate(model, task, results=tmp_path, quiet=True)
    theirs = published_results().query("model == @model and task == @task and seed == 0")
    if exact:
        values, expected = (runs.query("weight > 0")["value"].tolist() for runs in (ours, theirs))
        assert values == pytest.approx(expected, rel=1e-6)
    assert ours["value"].iloc[0] == pytest.approx(theirs["value"].iloc[0], abs=3)
    standings = build_leaderboard(tmp_path, models=model, tasks=task).tasks
    assert standings[["model", "seeds", "published"]].to_numpy().tolist() == [[model, 5, False]]
