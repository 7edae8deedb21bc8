"""Measure the published results: `make publish`. It resumes, and reruns only what has changed."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import regimebench
from regimebench.baselines import BASELINES
from regimebench.harness.store import RUN_KEY
from regimebench.leaderboard.board import PUBLISHED
from regimebench.tasks.array_tables import write_parquet

RESULTS = Path("published-runs")
PAPER_BASELINES = ["reservoir", "einn", "transformer", "lstm"]

# Models, tasks, seeds and settings.
ENTRIES = [
    (["truth", *BASELINES], "all", 1, {}),
    (["lstm", "transformer"], "holstein-quench", 1, {"deterministic": True}),
    (["einn"], "equilibrium-paper", 1, {"recipe": "paper"}),
    (PAPER_BASELINES, "paper", 5, {}),
]

if __name__ == "__main__":
    wanted = set()
    for models, tasks, seeds, settings in ENTRIES:
        runs = regimebench.evaluate(
            models, tasks, seeds, settings, results=RESULTS, jobs=os.cpu_count()
        )
        if (runs["status"] != "ok").any():
            raise SystemExit("A run failed, so nothing was published.")
        wanted |= set(runs[[*RUN_KEY, "model_fingerprint"]].itertuples(index=False, name=None))
    tables = [
        table.replace_schema_metadata()
        for table in map(pq.read_table, sorted(RESULTS.glob("runs/*/*.parquet")))
        if tuple(table[name][0].as_py() for name in [*RUN_KEY, "model_fingerprint"]) in wanted
    ]
    write_parquet(pa.concat_tables(tables), PUBLISHED)
    print(f"Wrote {len(tables)} runs to {PUBLISHED}")
