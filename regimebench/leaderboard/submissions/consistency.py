"""Recomputes what can be recomputed of a submission, and says where the file disagrees."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from regimebench.contract import Array
from regimebench.leaderboard.ranking import is_current
from regimebench.leaderboard.submissions.entry import Submission
from regimebench.leaderboard.submissions.naming import name_problem
from regimebench.results.evidence import evidence_by_run
from regimebench.results.files import each_row
from regimebench.results.schema import run_key
from regimebench.tasks import TASKS, Measurement, Outcome
from regimebench.tasks.auditing import same

_FILLED = [
    *("model", "task", "seed", "status", "message", "metric", "case", "weight", "gate_passed"),
    *("replicates", "family", "split", "task_version", "task_fingerprint", "public", "settings"),
    *("model_fingerprint", "uses_equations", "pretrained", "reference", "format_version"),
    "finished_at",
]
_IDENTITY = ["task", "family", "task_version", "task_fingerprint"]
_ENTRY = ["model", "model_fingerprint", "uses_equations", "pretrained"]
_RUN = ["status", "message", "settings", "finished_at", "fit_seconds", "predict_seconds"]
_ANCHORS = ["worst", "best", "weight"]
_METRIC = attrgetter("metric", "case")

_Evidence = dict[tuple[Any, ...], dict[str, Array]]


def problems(submission: Submission, published: pd.DataFrame) -> Iterator[str]:
    """Whatever keeps a submission's rows off the board.

    Runs on an older version of a task are held to the `published` runs on that version. Their
    gates and evidence are not audited, since that version's rules are no longer in the package.
    """
    runs = submission.runs
    if empty := [name for name in _FILLED if runs[name].isna().any()]:
        yield f"These columns have gaps: {', '.join(empty)}."
        return
    if mixed := [name for name in _ENTRY if runs[name].nunique() > 1]:
        yield f"It must hold one version of one model, but differs in {', '.join(mixed)}."
    taken = published["model"].unique()
    if problem := name_problem(submission.name, taken, submission.declared.model):
        yield problem
    if runs["reference"].any() or not (runs["public"] & (runs["split"] == "test")).all():
        yield "It must hold only a model's test runs on the public data."
    yield from _copies(runs, published)
    try:
        evidence = evidence_by_run(submission.path)
    except (TypeError, ValueError, BufferError):
        yield "Its evidence cannot be read."
        return

    examples = published[published["task"].isin(runs["task"].unique())]
    known = examples.groupby(_IDENTITY).indices
    rows = list(each_row(runs.assign(current=is_current(runs), attempt=_attempts(runs))))
    for identity, places in sorted(runs.groupby(_IDENTITY).indices.items()):
        key = rows[places[0]].task
        if key not in TASKS:
            yield f"There is no task {key!r}."
        elif identity not in known:
            yield f"{key}: it was run on another version or other data. Run it again."
        else:
            expected = _expected(examples.iloc[known[identity]])
            yield from _task_problems([rows[k] for k in places], expected, evidence)


def _attempts(runs: pd.DataFrame) -> "pd.Series[int]":
    """A number that the rows of one run share."""
    return runs.groupby(_RUN, dropna=False).ngroup()


def _expected(published: pd.DataFrame) -> list[Any]:
    """A task's ranked metrics, each as a row of a published run that passed its gate."""
    rows = published[published["gate_passed"] & (published["weight"] != 0)]
    rows = rows.sort_values("reference", kind="stable").drop_duplicates(["metric", "case"])
    return _ranked(each_row(rows[["metric", "case", "replicates", *_ANCHORS]]))


def _task_problems(rows: list[Any], expected: list[Any], evidence: _Evidence) -> Iterator[str]:
    key, seeds = rows[0].task, sorted({row.seed for row in rows})
    if seeds != list(range(len(seeds))):
        yield f"{key}: the seeds must count from 0 with none left out; got {seeds}."
    finished = _by_seed(row for row in rows if row.status == "ok")
    if rows[0].current and TASKS[key].repeats_itself([_outcome(run, {}) for run in finished]):
        yield f"{key}: two seeds have the same numbers, although their data differs."
    if finished and not evidence.get(run_key(finished[0][0])):
        yield f"{key}: its first finished seed must have its evidence."
    for run in _by_seed(rows):
        if problem := _run_problem(run, expected, evidence):
            yield f"{key}, seed {run[0].seed}: {problem}."


def _by_seed(rows: Iterable[Any]) -> list[list[Any]]:
    seed = attrgetter("seed")
    return [list(run) for _, run in groupby(sorted(rows, key=seed), seed)]


def _copies(runs: pd.DataFrame, published: pd.DataFrame) -> Iterator[str]:
    """A deterministic model may repeat its scores, but no run repeats another's clock readings."""
    ours, theirs = (
        rows[(rows["metric"] == "score") & (rows["status"] == "ok")].drop_duplicates(
            ["model", "task", "seed"]
        )
        for rows in (runs, published)
    )
    if not (ours["predict_seconds"] > 0).all():
        yield "A finished run must have the time that it took."
        return
    both = pd.concat([theirs, ours], ignore_index=True)
    copied = both.duplicated("finished_at") | both.duplicated(["fit_seconds", "predict_seconds"])
    for task, rows in ours[copied.to_numpy()[len(theirs) :]].groupby("task"):
        seeds = ", ".join(map(str, rows["seed"]))
        yield f"{task}: these seeds are copies of another run, down to its times: {seeds}."


def _ranked(rows: Iterable[Any]) -> list[Any]:
    return sorted((row for row in rows if row.weight != 0), key=_METRIC)


def _outcome(rows: list[Any], evidence: dict[str, Array]) -> Outcome:
    """The values, gates and replicates of a run, without the anchors."""
    measurements = [
        Measurement(m.metric, m.value, m.case, gate_passed=m.gate_passed, replicates=m.replicates)
        for m in rows
        if m.metric != "score"
    ]
    return Outcome(measurements, evidence=evidence)


def _run_problem(rows: list[Any], expected: list[Any], evidence: _Evidence) -> str:
    """What is wrong with one run's rows, given the ranked rows of a published run on its task."""
    scores = [row for row in rows if row.metric == "score"]
    if len(scores) != 1 or len(set(map(_METRIC, rows))) < len(rows):
        return "it needs one score, and each metric once"
    if len({row.attempt for row in rows}) > 1:
        return "its rows are not all of one run"
    (score,) = scores
    if score.status != "ok":
        failed = score.status in ("error", "timeout") and len(rows) == 1
        valid = failed and score.value == 0 and not len(score.replicates)
        return "" if valid else "a run that is not ok must be an error or a timeout, and score 0"
    if problem := _arithmetic_problem(score, _ranked(rows), expected):
        return problem
    if not score.current:
        return ""
    outcome = _outcome(rows, evidence.get(run_key(score), {}))
    try:
        with np.errstate(all="ignore"):
            return next(TASKS[score.task].audit(outcome), "")
    except (LookupError, ValueError) as error:
        return f"its diagnostics or its evidence are incomplete, and cannot be drawn on ({error})"


def _arithmetic_problem(score: Any, ranked: list[Any], expected: list[Any]) -> str:
    if list(map(_METRIC, ranked)) != list(map(_METRIC, expected)):
        return f"its ranked metrics must be {', '.join(dict.fromkeys(m.metric for m in expected))}"
    anchors = attrgetter(*_ANCHORS)
    if not same(list(map(anchors, ranked)), list(map(anchors, expected))):
        return "its anchors or weights are not the task's"
    if any(m.value < 0 or (m.replicates < 0).any() for m in ranked):
        return "an error is negative"
    outcome = Outcome(
        [
            Measurement(
                m.metric, m.value, m.case, m.weight, m.worst, m.best, m.gate_passed, m.replicates
            )
            for m in ranked
        ]
    )
    if not same([m.points for m in ranked], [m.points() for m in outcome.measurements]):
        return "its points do not follow from its values"
    if not same(score.value, outcome.score()):
        return f"its score is {score.value:.2f}, but its values give {outcome.score():.2f}"
    if score.gate_passed != all(m.gate_passed for m in ranked):
        return "the gate of its score is not that of its metrics"
    # Only a metric whose gate failed may lack the replicates that its task gives it.
    whole = all(
        len(m.replicates) == len(example.replicates) or not (len(m.replicates) or m.gate_passed)
        for m, example in zip(ranked, expected, strict=True)
    )
    blocks = max(len(m.replicates) for m in ranked)
    if not whole or not same(score.replicates, [outcome.score(k) for k in range(blocks)]):
        return "its replicates are incomplete, or do not give those of its score"
    return ""
