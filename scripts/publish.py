"""Measure the published results: `make publish`.

It runs each model on each task whose file is missing or is of another version, and writes that
file as soon as its seeds are done. So it can be interrupted.
"""

import argparse
import os
from pathlib import Path

import regimebench
from regimebench.baselines import BASELINES
from regimebench.contract.support import NOT_APPLICABLE
from regimebench.harness import planning
from regimebench.harness.models.entries import Entry
from regimebench.harness.models.sources import source_of
from regimebench.harness.task_choice import choose_tasks
from regimebench.results.evidence import bundle
from regimebench.results.files import load_file
from regimebench.results.published import FOLDER, SEEDS, published_file, write_published
from regimebench.tasks import task_names

RESULTS = Path("published-runs")

# Models, tasks and settings: every baseline, and then the recipes and the papers' own settings.
ENTRIES = [
    *((model, "all", {}) for model in ("truth", *BASELINES)),
    ("reservoir", "logistic-clean", {"recipe": "paper"}),
    ("einn", "equilibrium-paper", {"recipe": "paper"}),
    ("lstm", "holstein-quench", {"recipe": "long"}),
    ("lstm", "holstein-quench", {"deterministic": True}),
    ("transformer", "holstein-quench", {"deterministic": True}),
]


def set_aside_older_versions():
    """Rename the files of task versions that have been superseded, so that they are kept."""
    for path in FOLDER.glob("*/*.parquet"):
        run = load_file(path).slice(0, 1).to_pylist()[0]
        path.rename(published_file(run["model"], run["task"], run["task_version"]))


def seeds_for(entry, task):
    """One run is enough to show that a model declines a task."""
    factory, description = entry.load()
    model = factory(**description.settings_for(task))
    return 1 if hasattr(model, "supports") and not model.supports(task.load_data()[0]) else SEEDS


def outdated(models, tasks):
    """Each `(model, settings, task, seeds)` that has to be run."""
    for model, pattern, settings in ENTRIES:
        if models not in ("all", model + "[]" * bool(settings)):
            continue
        entry = Entry(source_of(model), settings)
        plan = planning.plan(entry, entry.describe(), choose_tasks([pattern], None), None)
        for task in (task for task in plan.tasks if task.name in task_names(tasks)):
            path = published_file(plan.name, task.name)
            today = {(plan.description.fingerprint, task.fingerprint)}
            runs = regimebench.load_results(path) if path.exists() else None
            if runs is None or {*zip(runs.model_fingerprint, runs.task_fingerprint)} != today:  # noqa: B905
                yield model, settings, task.name, seeds_for(entry, task)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="all", help="lstm[] stands for its recipes")
    parser.add_argument("tasks", nargs="?", default="all", help="a name, a glob or a suite")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    set_aside_older_versions()
    for model, settings, task, seeds in list(outdated(options.model, options.tasks)):
        runs = regimebench.evaluate(
            model, task, seeds, settings, results=RESULTS, jobs=options.jobs
        )
        if set(runs["status"]) not in ({"ok"}, {NOT_APPLICABLE}):
            raise SystemExit(f"A run of {model} on {task} failed, so it was not published.")
        print(f"Wrote {write_published(bundle(runs, RESULTS))}")
