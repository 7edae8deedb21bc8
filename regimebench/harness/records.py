"""The result format: one run as rows of a table."""

import math
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from regimebench.harness.entries import Description, settings_text
from regimebench.harness.reports import Job, Report
from regimebench.harness.sources import TRUTH
from regimebench.tasks import TASKS, Outcome, Task
from regimebench.tasks.array_tables import ARRAY_ROW, pack

FORMAT_VERSION = 1

_TEXT, _NUMBER, _FLAG, _TIME = pa.string(), pa.float64(), pa.bool_(), pa.timestamp("us", "UTC")
SCHEMA = pa.schema(
    {
        "model": _TEXT,
        "task": _TEXT,
        "seed": pa.int64(),
        "status": _TEXT,
        "message": _TEXT,
        "metric": _TEXT,
        "value": _NUMBER,
        "points": _NUMBER,
        "case": _TEXT,
        "worst": _NUMBER,
        "best": _NUMBER,
        "weight": _NUMBER,
        "gate_passed": _FLAG,
        "replicates": pa.list_(_NUMBER),
        "format_version": pa.int64(),
        "family": _TEXT,
        "split": _TEXT,
        "task_version": pa.int64(),
        "task_fingerprint": _TEXT,
        "public": _FLAG,
        "model_fingerprint": _TEXT,
        "settings": _TEXT,
        "uses_equations": _FLAG,
        "pretrained": _FLAG,
        "reference": _FLAG,
        "fit_seconds": _NUMBER,
        "predict_seconds": _NUMBER,
        "peak_memory_mb": _NUMBER,
        "threads": pa.int64(),
        "versions": _TEXT,
        "machine": _TEXT,
        "finished_at": _TIME,
        "requested_at": _TIME,
    }
)
# Files hold one more column, filled in on the row of the score.
FILE_SCHEMA = SCHEMA.append(pa.field("evidence", pa.list_(ARRAY_ROW)))


def is_public(task: Task) -> bool:
    """Whether it is one of the package's tasks, on the package's data."""
    return task.name in TASKS and task.fingerprint == TASKS[task.name].fingerprint


def to_table(name: str, job: Job, description: Description, report: Report) -> pa.Table:
    """A run's rows: first its score, then one for each measurement."""
    now = datetime.now(UTC)
    shared = {
        "model": name,
        "task": job.task.name,
        "seed": job.seed,
        "status": report.status,
        "message": report.message.encode(errors="replace").decode(),
        "format_version": FORMAT_VERSION,
        "family": job.task.family,
        "split": job.split,
        "task_version": job.task.version,
        "task_fingerprint": job.task.fingerprint,
        "public": is_public(job.task),
        "model_fingerprint": description.fingerprint,
        "settings": settings_text(description.settings_for(job.task.name)),
        "uses_equations": description.uses_equations,
        "pretrained": description.pretrained,
        "reference": name == TRUTH,
        "fit_seconds": report.fit_seconds,
        "predict_seconds": report.predict_seconds,
        "peak_memory_mb": report.peak_memory_mb,
        "threads": job.threads,
        "versions": report.versions,
        "machine": report.machine,
        "finished_at": now,
        "requested_at": now,
    }
    return pa.Table.from_pylist([shared | row for row in _rows(report.outcome)], FILE_SCHEMA)


def _rows(outcome: Outcome | None) -> list[dict[str, Any]]:
    score = {"metric": "score", "case": "", "weight": 0.0}
    if outcome is None:
        return [score | {"value": 0.0, "gate_passed": False, "replicates": []}]
    ranked = [m for m in outcome.measurements if m.weight]
    blocks = max(len(m.replicates) for m in ranked)
    total = math.fsum(m.weight for m in ranked)
    score |= {
        "value": outcome.score(),
        "gate_passed": all(m.gate_passed for m in ranked),
        "replicates": [outcome.score(left_out) for left_out in range(blocks)],
        "evidence": pack(outcome.evidence),
    }
    return [score] + [
        {
            "metric": m.metric,
            "case": m.case,
            "value": float(m.value),
            "weight": m.weight / total,
            "gate_passed": bool(m.gate_passed),
            "replicates": list(m.replicates),
        }
        | ({"points": m.points(), "worst": m.worst, "best": m.best} if m.weight else {})
        for m in outcome.measurements
    ]
