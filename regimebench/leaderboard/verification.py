"""Whether a submission is whole and consistent, and whether its model earns its scores again."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from regimebench.baselines import BASELINES
from regimebench.contract import UsageError
from regimebench.harness.evidence import evidence_by_run
from regimebench.harness.fingerprints import file_digest
from regimebench.leaderboard import ranking
from regimebench.leaderboard.published import published_results
from regimebench.leaderboard.submissions import Submission, write_submission
from regimebench.tasks import TASKS, Measurement, Outcome

_FILLED = [
    *("model", "task", "seed", "status", "message", "metric", "case", "weight", "gate_passed"),
    *("replicates", "family", "split", "task_version", "task_fingerprint", "public", "settings"),
    *("model_fingerprint", "uses_equations", "pretrained", "reference", "format_version"),
]
_ENTRY = ["model", "model_fingerprint", "uses_equations", "pretrained"]
_ANCHORS = ["worst", "best", "weight"]


@dataclass(frozen=True)
class Verdict:
    """A submission passes if it has no `problems`. `notes` say what it holds and what was done."""

    problems: list[str]
    notes: list[str]


def _same(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=1e-9, atol=1e-9)


def _ranked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["weight"] != 0].set_index(["metric", "case"]).sort_index()


def _run_problem(rows: pd.DataFrame, expected: pd.DataFrame) -> str:
    """What is wrong with one run's rows, given the ranked rows of a published run on its task."""
    scores, ranked = rows[rows["metric"] == "score"], _ranked(rows)
    if len(scores) != 1 or rows.duplicated(["metric", "case"]).any():
        return "it needs one score, and each metric once"
    score: Any = next(scores.itertuples())
    if score.status != "ok":
        failed = score.status in ("error", "timeout") and len(rows) == 1
        valid = failed and score.value == 0 and not len(score.replicates)
        return "" if valid else "a run that is not ok must be an error or a timeout, and score 0"
    if not ranked.index.equals(expected.index):
        return f"its ranked metrics must be {', '.join(expected.index.unique('metric'))}"
    if not _same(ranked[_ANCHORS], expected[_ANCHORS]):
        return "its anchors or weights are not the task's"
    if (ranked["value"] < 0).any():
        return "an error is negative"
    entries: Iterator[Any] = ranked.reset_index().itertuples()
    outcome = Outcome(
        [
            Measurement(
                m.metric, m.value, m.case, m.weight, m.worst, m.best, m.gate_passed, m.replicates
            )
            for m in entries
        ]
    )
    if not _same(ranked["points"], [m.points() for m in outcome.measurements]):
        return "its points do not follow from its values"
    if not _same(score.value, outcome.score()):
        return f"its score is {score.value:.2f}, but its values give {outcome.score():.2f}"
    blocks = ranked["replicates"].map(len)
    # Only a metric whose gate failed may lack the replicates that its task gives it.
    whole = (blocks == expected["replicates"].map(len)) | ((blocks == 0) & ~ranked["gate_passed"])
    if not whole.all() or not _same(
        score.replicates, [outcome.score(k) for k in range(blocks.max())]
    ):
        return "its replicates are incomplete, or do not give those of its score"
    return ""


def problems(submission: Submission, published: pd.DataFrame) -> Iterator[str]:
    """Whatever keeps a submission's rows off the board."""
    runs = submission.runs
    if empty := [name for name in _FILLED if runs[name].isna().any()]:
        yield f"These columns have gaps: {', '.join(empty)}."
        return
    if mixed := [name for name in _ENTRY if runs[name].nunique() > 1]:
        yield f"It must hold one version of one model, but differs in {', '.join(mixed)}."
    name = submission.name
    if not (name.strip() and name.isprintable()) or name in set(published["model"]):
        yield f"Its name must be printable, and no published entry's; got {name!r}."
    if runs["reference"].any() or not (runs["public"] & (runs["split"] == "test")).all():
        yield "It must hold only a model's test runs on the public data."

    for key, rows in runs.groupby("task"):
        if (task := TASKS.get(str(key))) is None:
            yield f"There is no task {key!r}."
            continue
        identity = rows[["family", "task_version", "task_fingerprint"]]
        if not (identity == [task.family, task.version, task.fingerprint]).all(axis=None):
            yield f"{key}: it was run on another version or other data. Run it again."
            continue
        seeds = sorted(rows["seed"].unique().tolist())
        if seeds != list(range(len(seeds))):
            yield f"{key}: the seeds must count from 0 with none left out; got {seeds}."
        examples = published[(published["task"] == key) & published["gate_passed"]]
        examples = examples[~examples["reference"]]
        expected = _ranked(examples).groupby(level=[0, 1]).head(1)
        for seed, run in rows.groupby("seed"):
            if problem := _run_problem(run, expected):
                yield f"{key}, seed {seed}: {problem}."


def _undrawable(submission: Submission) -> Iterator[str]:
    """The evidence that would stop the site from being built."""
    from regimebench.leaderboard.figures import evidence_figure, rendered

    try:
        for (_, task, *_), arrays in evidence_by_run(submission.path).items():
            if arrays:
                rendered(evidence_figure(task, arrays), "png")
    except Exception as error:
        yield f"Its evidence cannot be drawn: {type(error).__name__}: {error}"


def _summary(submission: Submission) -> Iterator[str]:
    runs = submission.runs.assign(published=True, submission="")
    entries: Iterator[Any] = ranking.task_standings(runs).itertuples()
    for entry in entries:
        seeds = f"{entry.seeds} seeds" if entry.seeds > 1 else "one seed, so no interval"
        failed = f", {entry.failed} failed" if entry.failed else ""
        yield f"{entry.task}: score {entry.score:.1f} on {seeds}{failed}"
    entries = ranking.family_standings(runs).query("missing != ''").itertuples()
    yield from (f"Not ranked in the family {e.family}: it lacks {e.missing}" for e in entries)


def _declared_model(submission: Submission) -> str:
    """A file must not choose what runs, beyond a baseline or a script that the verifier fetched."""
    text = submission.declared.model
    if not text:
        raise UsageError(f"{submission.path} does not say how to run its model. Give --model.")
    script = PurePosixPath(text.rpartition(":")[0])
    plain = not any(part.startswith((".", "/", "~")) or ":" in part for part in script.parts)
    if text not in BASELINES and not (plain and script.suffix == ".py"):
        raise UsageError(
            f"{submission.path} asks to run {text!r} with the settings "
            f"{submission.declared.settings}. If you trust that, repeat the model with --model."
        )
    return text


def _rerun(submission: Submission, model: str, jobs: int, results: Path) -> Verdict:
    from regimebench.harness.runner import evaluate

    claimed, settings = ranking.score_rows(submission.runs), submission.declared.settings
    counts = claimed.groupby("task").size()
    again = pd.concat(
        evaluate(
            model, tasks.index, seeds, settings, name=submission.name, results=results, jobs=jobs
        )
        for seeds, tasks in list[Any](counts.groupby(counts))
    )
    both = pd.concat(
        [claimed.assign(model="claim"), ranking.score_rows(again).assign(model="rerun")]
    )
    verdict = Verdict([], [])
    for task, rows in both.groupby("task"):
        found = ranking.paired(rows, "claim", "rerun")
        line = f"{task}: claimed {found['first']:.1f}, rerun {found['second']:.1f}"
        if found["real"]:
            verdict.problems.append(f"{line}, which differ by more than their interval.")
        else:
            verdict.notes.append(line)
    if set(again["model_fingerprint"]) != set(claimed["model_fingerprint"]):
        verdict.notes.append("The rerun's code or settings are not exactly those submitted.")
    if not verdict.problems:
        declared = replace(submission.declared, confirms=file_digest(submission.path))
        # The rerun cannot take back what the authors declared.
        marks = {name: again[name] | bool(claimed[name].any()) for name in _ENTRY[2:]}
        write_submission(again.assign(**marks), results, declared, submission.rerun_path)
        verdict.notes.append(f"Wrote the rerun to {submission.rerun_path}")
    return verdict


def verify(
    file: Path | str, rerun: bool = False, model: str | None = None, jobs: int = 1
) -> Verdict:
    """Check a submission's schema, fingerprints, completeness and arithmetic.

    Args:
        rerun: Also run its model afresh, which executes that model's code. If the scores agree,
            the new runs go to `rerun/` beside the file, and the board shows those.
        model: The MODEL to rerun, in place of the one that the file names.
    """
    if model and not rerun:
        raise UsageError("A model is needed only for a rerun. Add --rerun.")
    submission = Submission.read(file)
    if found := list(problems(submission, published_results())) or list(_undrawable(submission)):
        return Verdict(found, [])
    if not rerun:
        return Verdict([], list(_summary(submission)))
    with tempfile.TemporaryDirectory() as results:
        return _rerun(submission, model or _declared_model(submission), jobs, Path(results))


def accepted(folder: Path | str, published: pd.DataFrame) -> list[tuple[Submission, str]]:
    """A folder's entries: `"self-reported"`, or the `"rerun"` that confirmed that very file."""
    if not Path(folder).is_dir():
        raise UsageError(f"There is no submissions folder {str(folder)!r}.")
    entries: dict[str, tuple[Submission, str]] = {}
    for path in sorted(Path(folder).glob("[!.]*.parquet")):
        submission, mark = Submission.read(path), "self-reported"
        if submission.rerun_path.exists():
            again = Submission.read(submission.rerun_path)
            if again.declared.confirms == file_digest(path):
                submission, mark = again, "rerun"
        if problem := next(problems(submission, published), None):
            raise UsageError(f"{submission.path} does not pass verify. {problem}")
        if submission.name in entries:
            raise UsageError(f"{path} and another file there are both called {submission.name!r}.")
        entries[submission.name] = submission, mark
    return list(entries.values())
