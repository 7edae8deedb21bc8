"""Measure the published results: `make publish`. It resumes, and reruns only what has changed."""

import os
from pathlib import Path

import pandas as pd

import regimebench
from regimebench.baselines import BASELINES
from regimebench.harness.evidence import bundle
from regimebench.leaderboard.published import PUBLISHED
from regimebench.tasks.array_tables import write_parquet

RESULTS, SEEDS = Path("published-runs"), 5

# Models, tasks and settings: every baseline, and then the papers' own recipes.
ENTRIES = [
    (["truth", *BASELINES], "all", {}),
    (["reservoir"], "logistic-clean", {"recipe": "paper"}),
    (["einn"], "equilibrium-paper", {"recipe": "paper"}),
    (["lstm", "transformer"], "holstein-quench", {"deterministic": True}),
]

if __name__ == "__main__":
    runs = pd.concat(
        regimebench.evaluate(models, tasks, SEEDS, settings, results=RESULTS, jobs=os.cpu_count())
        for models, tasks, settings in ENTRIES
    )
    if (runs["status"] != "ok").any():
        raise SystemExit("A run failed, so nothing was published.")
    write_parquet(bundle(runs, RESULTS), PUBLISHED)
    print(f"Wrote {(runs['metric'] == 'score').sum()} runs to {PUBLISHED}")
